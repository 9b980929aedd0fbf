package annotate

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab/code"
)

// profileInfo is what one profile says of its code.
type profileInfo struct {
	recording code.Recording
	extents   map[string][]schema.Function // by symbol
	kinds     map[string]string            // by module
	cores     []*profile.Mapping
}

func newProfileInfo(p *profile.Profile) *profileInfo {
	notes, start := schema.ParseComments(p.Comments), time.Unix(0, p.TimeNanos)
	in := &profileInfo{
		recording: code.Recording{Release: notes.Value(schema.KeyKernel), Start: start, End: start.Add(time.Duration(p.DurationNanos))},
		extents:   map[string][]schema.Function{}, kinds: map[string]string{},
	}
	for _, entry := range notes.Metadata {
		if entry.Key == schema.KeyBootID && !slices.Contains(in.recording.BootIDs, entry.Value) {
			in.recording.BootIDs = append(in.recording.BootIDs, entry.Value)
		}
	}
	for _, extent := range notes.Functions {
		in.extents[extent.SystemName] = append(in.extents[extent.SystemName], extent)
	}
	for _, module := range notes.Modules {
		in.kinds[module.Name] = module.Kind
	}
	for _, m := range p.Mapping {
		if m.Start > schema.KernelSpace && strings.HasPrefix(m.File, schema.CoreMapping) {
			in.cores = append(in.cores, m)
		}
	}
	return in
}

// describe says which function's code a location is in.
func (in *profileInfo) describe(location *profile.Location) code.Function {
	m, outer := location.Mapping, outermost(location)
	function := code.Function{Symbol: cmp.Or(outer.SystemName, outer.Name), Start: location.Address, Kind: schema.KindUser}
	if m.Start >= schema.KernelSpace {
		function.Kind = schema.KindCore
		if modules := schema.MappingModules(m.File); len(modules) > 0 {
			function.Kind = cmp.Or(in.kinds[modules[0]], schema.KindLoadable)
		}
		if function.Kind == schema.KindBuiltin {
			m = in.coreOf(m)
		}
	}
	function.Mapping = code.Mapping{File: m.File, BuildID: m.BuildID, Start: m.Start, Limit: m.Limit, Offset: m.Offset}
	if extent, ok := in.extentOf(function.Symbol, location); ok {
		function.Start, function.Size = extent.Start, extent.Size
	}
	return function
}

// coreOf returns the mapping of the kernel that a built-in module is part of, which has the build ID.
func (in *profileInfo) coreOf(module *profile.Mapping) *profile.Mapping {
	found := module
	for _, core := range in.cores {
		if core.Start != module.Start {
			continue
		}
		if found != module && found.BuildID != core.BuildID {
			return module // a merged profile, of two kernels that lay at one address
		}
		found = core
	}
	return found
}

// maxPadding is how far before its start a kernel function may have code, such as a check of the caller's type.
const maxPadding = 64

// extentOf fails if several functions of that name may hold the location, as in two programs that were linked alike.
func (in *profileInfo) extentOf(symbol string, location *profile.Location) (found schema.Function, ok bool) {
	for _, padding := range []uint64{0, maxPadding} {
		for _, extent := range in.extents[symbol] {
			if location.Address+padding < extent.Start || location.Address > extent.Start+extent.Size || extent == found {
				continue
			}
			if ok {
				return schema.Function{}, false
			}
			found, ok = extent, true
		}
		if ok || location.Address < schema.KernelSpace {
			break
		}
	}
	return found, ok
}

// outermost returns the function that was compiled, into which any others were inlined. It may be nil.
func outermost(location *profile.Location) *profile.Function {
	if len(location.Line) == 0 {
		return nil
	}
	return location.Line[len(location.Line)-1].Function
}

func nameOf(location *profile.Location) string {
	if function := outermost(location); function != nil {
		return function.Name
	}
	return ""
}

func inKernel(location *profile.Location) bool {
	return location.Mapping != nil && location.Mapping.Start >= schema.KernelSpace
}

// homeOf names the module of kernel code and the binary of user code.
func homeOf(m *profile.Mapping) string {
	if m.Start < schema.KernelSpace {
		return text.Printable(path.Base(m.File))
	}
	return text.Printable(cmp.Or(schema.ModuleLabel(schema.MappingModules(m.File)), schema.ModuleCore))
}

// followsCall reports whether a caller's address is a return address, given the frames on its leaf side.
// If not, it is the very instruction that an interrupt, a fault or a signal stopped.
func followsCall(sample *profile.Sample, callees []*profile.Location, caller *profile.Location) bool {
	callee := callees[len(callees)-1]
	switch name := nameOf(callee); {
	case callee.Mapping == nil:
		return inKernel(caller) // work is handed over by a call in the kernel
	case inKernel(caller):
		return !schema.IsEntryStub(name)
	case !inKernel(callee):
		return name != "__restore_rt" && name != "__kernel_rt_sigreturn"
	}
	// The thread's way into the kernel is within its outermost few frames. A kernel that hides them still gives the label.
	for _, frame := range callees[max(len(callees)-4, 0):] {
		if name := nameOf(frame); strings.HasPrefix(name, "entry_SYSCALL") || name == "do_syscall_64" || name == "el0_svc" {
			return true
		}
	}
	return len(sample.Label[schema.LabelSyscall]) > 0 && len(sample.Label[schema.LabelCause]) == 0
}
