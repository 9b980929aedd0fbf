package sampler

import (
	"slices"
	"testing"

	"github.com/cilium/ebpf/asm"
)

func TestUnusedFunctionsAreDroppedWithTheirCallees(t *testing.T) {
	spec, err := loadClock()
	if err != nil {
		t.Fatal(err)
	}
	whole := spec.Programs[bpfProgTakeSample].Instructions
	unused := new(Sampler).unusedFunctions(true)
	for _, name := range unused {
		if !slices.Contains(whole.FunctionReferences(), name) {
			t.Errorf("the program has no call to %s", name)
		}
	}
	kept := withoutFunctions(whole, unused)
	defined, err := kept.SymbolOffsets()
	if err != nil {
		t.Fatal(err)
	}
	for _, called := range kept.FunctionReferences() {
		if _, ok := defined[called]; !ok || slices.Contains(unused, called) {
			t.Errorf("%s is still called", called)
		}
	}
	isFrameWalker := func(i asm.Instruction) bool { return i.Symbol() == "python_frame" }
	if kept[0].Symbol() != bpfProgTakeSample || !slices.ContainsFunc(whole, isFrameWalker) || slices.ContainsFunc(kept, isFrameWalker) {
		t.Errorf("it starts with %s, and has %v", kept[0].Symbol(), defined)
	}
}
