package resolve

import (
	"path/filepath"
	"slices"

	"github.com/kprof/kprof/internal/unwind"
)

// Beside V8, these runtimes keep a frame pointer in the code that they generate: .NET and SpiderMonkey in Firefox.
// Chromium exports none of V8's symbols, so it too is known by name.
var keepFramePointers = []string{"libcoreclr.so", "libxul.so", "chrome", "chromium"}

// noteRuntime learns from a binary of a process whether the frame pointers of its generated code can be trusted.
func (p *processState) noteRuntime(b *binary) {
	if b != nil && b.keepsFramePointers {
		p.keepsFramePointers = true
	}
}

func (b *binary) isRuntimeWithFramePointers() bool {
	return b.table.HasV8() || slices.Contains(keepFramePointers, filepath.Base(b.file.Name))
}

// checkedRule makes each frame of generated code show that it keeps a frame pointer, unless its runtime always does.
func (p *processState) checkedRule(rule *unwind.Rule) *unwind.Rule {
	if rule == unwind.FramePointerRule && !p.keepsFramePointers {
		return unwind.UnprovenRule
	}
	return rule
}

// mayBeReturn reports whether a word of the stack points into code, and after a call if that code can be read.
func (w *userWalk) mayBeReturn(word uint64) bool {
	mapping, job := w.user.tracker.Find(w.view, word-1)
	var held contents
	if mapping != nil {
		held, job = w.user.contentsOf(w.process.Process, mapping)
	}
	if job != nil {
		w.waitFor = job
		return true
	}
	if held.binary == nil {
		return mapping != nil
	}
	w.process.noteRuntime(held.binary)
	at := unwind.Frame{Address: word - mapping.Start + mapping.Offset, IsReturn: true}
	frame, ok := held.binary.frame(w.user.locations, at)
	return ok && !frame.site.IsJunk(at) && !w.process.keepsFramePointers
}
