package modules

import (
	"slices"
	"sort"
	"strings"

	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
	"github.com/kprof/kprof/internal/symtab/kernel/srcindex"
)

// Inference is the source file and the built-in modules of each function, as told by names and their order.
type Inference struct {
	index     *srcindex.Index
	functions kallsyms.Table
	files     []srcindex.File // for each function; zero if unknown
	beside    []bool          // its file is unknown, but shares the modules and subsystem of the one in files
	unordered []bool          // it is out of link order, so its neighbours say nothing about it
	linker    *linker
	units     []string // the file that the debug file gives for each function; nil without one
}

// Infer places the functions of a kernel image. builtin is the paths in modules.builtin, or nil.
func Infer(index *srcindex.Index, functions kallsyms.Table, builtin []string) *Inference {
	e := gatherEvidence(index, functions)
	return newInference(index, functions, e, builtin).complete(e)
}

// newInference places the functions that are in link order and whose names the index has.
func newInference(index *srcindex.Index, functions kallsyms.Table, e *evidence, builtin []string) *Inference {
	linker := newLinker(index, e.lineage, builtin)
	linker.confirm(e)
	unordered := findUnordered(classifySteps(index, e))
	files := pinFiles(index, e, unordered)
	dropDuplicates(e, files, unordered)
	return &Inference{
		index: index, functions: functions, linker: linker,
		files: files, beside: make([]bool, len(functions)), unordered: unordered,
	}
}

// complete places the functions that have no file yet.
func (in *Inference) complete(e *evidence) *Inference {
	linked := in.linkedFiles(e)
	in.linker.link(linked)
	in.placeByName(e, linked)
	orphans := in.coldOrphans()
	in.fillGaps()
	in.followParents(orphans)
	return in
}

// linkedFiles marks the files that the kernel is known to have: those of the placed functions and of the unordered anchors.
func (in *Inference) linkedFiles(e *evidence) []bool {
	linked := make([]bool, in.index.FileCount())
	for i, file := range in.files {
		if file == 0 && in.unordered[i] {
			file = e.anchors[i]
		}
		linked[file] = true
	}
	return linked
}

// Map returns the built-in modules.
func (in *Inference) Map() Map {
	return mapFunctions(in.functions, func(i int) []string {
		if in.units != nil && in.units[i] != "" && (in.files[i] == 0 || in.beside[i]) {
			return in.modulesOfNewFile(i)
		}
		return in.linker.modules(in.files[i])
	})
}

// Origin returns where the function that starts at an address comes from.
func (in *Inference) Origin(start uint64) Origin {
	i := sort.Search(len(in.functions), func(i int) bool { return in.functions[i].Addr >= start })
	if i == len(in.functions) || in.functions[i].Addr != start {
		return Origin{}
	}
	if in.units != nil && in.units[i] != "" {
		return OriginOf(in.units[i])
	}
	if in.files[i] == 0 {
		return Origin{}
	}
	origin := OriginOf(in.index.Path(in.files[i]))
	if in.beside[i] {
		origin.File = ""
	}
	return origin
}

// coldOrphans returns the split-off parts, such as foo.cold, that have no file yet, keyed by the name of their function.
func (in *Inference) coldOrphans() map[string][]int {
	orphans := map[string][]int{}
	for i, f := range in.functions {
		if in.files[i] != 0 {
			continue
		}
		if parent, _, ok := strings.Cut(f.Name, ".cold"); ok {
			orphans[parent] = append(orphans[parent], i)
		}
	}
	return orphans
}

// followParents gives each cold part its function's file. Functions of the same name are paired
// with their cold parts by position, which needs all of them to be in link order.
func (in *Inference) followParents(orphans map[string][]int) {
	parents := map[string][]int{}
	for i, f := range in.functions {
		if orphans[f.Name] != nil {
			parents[f.Name] = append(parents[f.Name], i)
		}
	}
	for name, hot := range parents {
		cold := orphans[name]
		if len(hot) != len(cold) || len(hot) > 1 && (in.anyUnordered(hot) || in.anyUnordered(cold)) {
			continue
		}
		for i := range hot {
			if in.files[hot[i]] != 0 {
				in.place(cold[i], cold[i]+1, in.files[hot[i]], in.beside[hot[i]])
			}
		}
	}
}

func (in *Inference) anyUnordered(functions []int) bool {
	return slices.ContainsFunc(functions, func(i int) bool { return in.unordered[i] })
}
