package pprofout

import (
	"strings"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab"
)

// charge is whose time a sample is.
type charge struct{ module, kind, subsystem string }

func chargeOf(frames []*Frame, waiting bool) charge {
	if len(frames) == 0 || !frames[0].inKernel() {
		return charge{module: schema.ModuleUser, kind: schema.KindUser}
	}
	frames = ownKernelFrames(frames)
	c := charge{schema.ModuleCore, schema.KindCore, subsystemOf(frames, waiting)}
	for _, frame := range frames {
		if mapping := frame.Mapping; mapping.Kind != schema.KindCore {
			c.module, c.kind = schema.ModuleLabel(schema.MappingModules(mapping.File)), mapping.Kind
			break
		}
	}
	return c
}

// ownKernelFrames stops at an interrupt's entry, since what it interrupted did not ask for the work.
func ownKernelFrames(frames []*Frame) []*Frame {
	for i, frame := range frames {
		if !frame.inKernel() {
			return frames[:i]
		}
		if schema.IsInterruptEntry(symtab.FunctionName(frame.Name)) {
			return frames[:i+1]
		}
	}
	return frames
}

func subsystemOf(frames []*Frame, waiting bool) string {
	for _, frame := range frames {
		inScheduler := frame.Subsystem == "kernel/sched" || schema.IsScheduler(symtab.FunctionName(frame.Name))
		if skipped := frame.Helper || waiting && inScheduler; !skipped {
			return frame.Subsystem
		}
	}
	return frames[0].Subsystem
}

// Tracepoints run inside the scheduler, so a wait's stack starts with the frames that took it.
func withoutTracing(frames []*Frame) []*Frame {
	for i, frame := range frames {
		name := frame.Name
		tracing := frame.Mapping != nil && frame.Mapping.Kind == schema.KindBPF || strings.HasPrefix(name, "bpf_") ||
			strings.HasPrefix(name, "__bpf_") || strings.HasPrefix(name, "__traceiter_") || strings.HasPrefix(name, "__switch_to")
		if !tracing {
			return frames[i:]
		}
	}
	return frames
}
