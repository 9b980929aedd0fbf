package resolve

import (
	"slices"

	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/unwind"
)

// withCall makes sure that the stack of a traced call begins with the function and its call site.
// At a function's entry some of the kernel's unwinders miss the one or the other.
func (k *kernelCode) withCall(frames []kernelFrame, sample *event.Sample) []kernelFrame {
	function := sample.Source.Function
	if function == 0 || len(frames) == 0 {
		return frames
	}
	if leaf := frames[0].kernel; leaf != nil && leaf.Start == function {
		frames = frames[1:]
	}
	if caller := sample.Caller; caller != 0 && (len(frames) == 0 || frames[0].address != caller) {
		// A return that another tracer has hooked leads to its trampoline, which the kernel's unwinder sees through.
		if site := k.frame(unwind.Frame{Address: caller, IsReturn: true}); !site.tracing {
			frames = slices.Insert(frames, 0, site)
		}
	}
	return slices.Insert(frames, 0, k.frame(unwind.Frame{Address: function}))
}

// withLink adds the caller of a leaf that has made no frame record, such as memcpy. arm64's unwinder skips that caller,
// whose address is only in the link register. Once a function has a record, that register repeats the next frame,
// points into the function itself, or holds any other value.
func (k *kernelCode) withLink(frames []kernelFrame, link uint64) []kernelFrame {
	// Pointer authentication leaves bit 55 alone, so that still says whether an address is the kernel's.
	// The kernel, its modules and its BPF programs all lie within 4 GiB of each other.
	const kernelHalf, reach = 1 << 55, 4 << 30
	if link&kernelHalf == 0 || len(frames) == 0 || frames[0].kernel == nil {
		return frames
	}
	link |= ^k.addressMask
	// Allocators and locks pass their own return address down, so it may be that of any outer frame.
	if link-frames[0].address+reach > 2*reach || slices.ContainsFunc(frames, func(f kernelFrame) bool { return f.address == link }) {
		return frames
	}
	site := k.frame(unwind.Frame{Address: link, IsReturn: true})
	// A pointer to a function lies at the start of one, which is the end of another.
	caller := site.kernel
	if caller == nil || link <= caller.Start || link >= caller.End || caller.Start == frames[0].kernel.Start || isProbe(caller.Name) {
		return frames
	}
	return slices.Insert(frames, 1, site)
}
