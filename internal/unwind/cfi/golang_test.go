package cfi

import (
	"debug/elf"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/objfile/gopcln"
	"github.com/kprof/kprof/internal/unwind"
)

func TestMorestackLeadsToTheGoroutine(t *testing.T) {
	dir := t.TempDir()
	source, program := filepath.Join(dir, "main.go"), filepath.Join(dir, "main")
	must(0, os.WriteFile(source, []byte("package main\nfunc main() {}\n"), 0o644))
	var found []unwind.SimpleRule
	for _, arch := range []string{"amd64", "arm64"} {
		testenv.Run(t, "env", "GOARCH="+arch, "CGO_ENABLED=0", "go", "build", "-o", program+arch, source)
		file := must(elffile.Open(program + arch))
		table, symbols := NewTable(file, gopcln.New(file), nil), must(must(elf.Open(program+arch)).Symbols())
		morestack := symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == "runtime.morestack.abi0" })]
		rules := make([]unwind.SimpleRule, morestack.Size)
		table.SimpleRules(morestack.Value, rules)
		at := slices.IndexFunc(rules, func(r unwind.SimpleRule) bool { return r.Kind == unwind.Goroutine })
		if at < 0 || slices.ContainsFunc(rules, func(r unwind.SimpleRule) bool { return r.Kind == unwind.FrameRecord }) {
			t.Fatalf("on %s, morestack has the rules %+v", arch, slices.Compact(rules))
		}
		found = append(found, rules[at])
	}
	// The runtime's structures are laid out alike on both, and their offsets were read from different code.
	if found[0] != found[1] {
		t.Errorf("the rules differ: %+v", found)
	}
}

// A signal has stopped a function that has no frame, and made it call one whose frame has 32 bytes.
func TestInjectedCallLeadsToTheInterruptedCode(t *testing.T) {
	const sp, injected, stopped, caller = 0x1000, 0x100, 0x200, 0x300
	for arch, words := range map[string][]uint64{"amd64": {4: stopped, 5: caller}, "arm64": {0: stopped, 4: caller}} {
		walker, stack := load(arch).walker, unwind.Stack{Base: sp - 8, Bytes: make([]byte, 8)}
		for _, word := range words {
			stack.Bytes = little.AppendUint64(stack.Bytes, word)
		}
		regs := unwind.Registers{PC: injected}
		regs.Set(walker.Arch.SP, sp)
		rules := map[unwind.Frame]*unwind.Rule{
			{Address: injected}: injectedRule(walker.Arch, 32), {Address: stopped}: unwind.EntryRule(walker.Arch), {Address: caller, IsReturn: true}: unwind.StartRule,
		}
		frames, outcome := walker.Walk(regs, stack, func(frame unwind.Frame) (unwind.Site, bool) {
			return unwind.Site{Rule: rules[frame]}, rules[frame] != nil
		}, unwind.MaxFrames)
		if frames != 3 || outcome != unwind.Complete {
			t.Errorf("on %s, the walk ends after %d frames: %v", arch, frames, outcome)
		}
	}
}
