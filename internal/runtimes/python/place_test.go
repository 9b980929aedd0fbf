package python

import (
	"slices"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/sampler/event"
)

func TestPlace(t *testing.T) {
	// Native frames, leaf first, are 100 bytes each: E is an evaluator with a symbol, n any other, and ? an evaluator with no
	// stack pointer. Of Python's frames f is a function, and a digit an entry in that native frame. A stack that ends in … was cut.
	for _, c := range []struct {
		name           string
		minor          uint16
		native, python string
		want           []Run
		placed         int
	}{
		{"by address alone", 13, "nnnnn", "ff1f3", []Run{{0, 2, 1}, {3, 4, 3}}, 5},
		{"an evaluator that has not begun", 11, "EnEn", "f2", []Run{{0, 1, 2}}, 2},
		{"the root's entry is on the heap", 15, "nEn", "f19", []Run{{0, 1, 1}}, 3},
		{"the native walk stopped", 12, "nEn…", "f1ff7", []Run{{0, 1, 1}}, 2},
		{"no stack pointers", 12, "n?n?n", "f1f3", []Run{{0, 1, 1}, {2, 3, 3}}, 4},
		{"an entry in no frame", 12, "nEn", "f9", nil, 0},
		{"frames with no entry", 12, "nEnEn", "f1f", []Run{{0, 1, 1}}, 2},
		{"torn", 12, "nEnEn", "f1ff…", []Run{{0, 1, 1}, {2, 4, 3}}, 4},
		{"torn at once", 12, "nEn", "…", []Run{{0, 0, 1}}, 0},
		{"counted off", 9, "nEnEn", "ff", []Run{{0, 1, 1}, {1, 2, 3}}, 2},
		{"a spare evaluator", 10, "EnEn", "f", []Run{{0, 1, 2}}, 1},
		{"a spare frame", 10, "nEnEn", "fff", []Run{{0, 2, 1}, {2, 3, 3}}, 3},
		{"counted off from the leaf", 9, "nEn…", "fff", []Run{{0, 1, 1}}, 1},
		{"torn, counted off", 9, "nEnEn", "f…", []Run{{0, 1, 1}, {1, 1, 3}}, 1},
	} {
		natives, nativeCut := strings.CutSuffix(c.native, "…")
		native := Native{Complete: !nativeCut, Evaluates: func(i int) bool { return natives[i] != 'n' }}
		// The low halves of the addresses wrap around.
		address := func(frame int) uint32 { return uint32(100*frame - 250) }
		for i, kind := range natives {
			if native.StackPointers = append(native.StackPointers, address(i)); kind == '?' {
				native.StackPointers[i] = 0
			}
		}
		frames, cut := strings.CutSuffix(c.python, "…")
		stack := event.PythonStack{Complete: !cut}
		for _, kind := range frames {
			if kind == 'f' {
				stack.Frames = append(stack.Frames, event.PythonFrame{Code: 1})
			} else {
				stack.Frames = append(stack.Frames, event.PythonFrame{Position: address(int(kind-'0')) + 40})
			}
		}
		if runs, placed := Place(nil, c.minor, &stack, &native); !slices.Equal(runs, c.want) || placed != c.placed {
			t.Errorf("%s: %v cover %d frames, want %v and %d", c.name, runs, placed, c.want, c.placed)
		}
	}
}
