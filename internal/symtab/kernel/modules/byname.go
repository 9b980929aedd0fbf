package modules

import (
	"slices"

	"github.com/kprof/kprof/internal/symtab/kernel/srcindex"
)

// placeByName places the functions that are out of link order, whose neighbours say nothing about them.
// A function is placed only if all the linked files that define its name have the same modules and subsystem.
func (in *Inference) placeByName(e *evidence, linked []bool) {
	copies := in.countCopies(e)
	var candidates []srcindex.File
	for i, unordered := range in.unordered {
		if !unordered || in.files[i] != 0 {
			continue
		}
		candidates = in.appendCandidates(candidates[:0], e.of(i), linked)
		// With more copies than files, some copy comes from a header, a macro or a file that was not found.
		if len(candidates) == 0 || len(candidates) < copies[in.functions[i].Name] || !in.agree(candidates) {
			continue
		}
		inNewFile := in.units != nil && in.units[i] != ""
		in.place(i, i+1, candidates[0], len(candidates) > 1 || inNewFile)
	}
}

// countCopies returns how many of the kernel's functions have each indexed name that is out of link order.
func (in *Inference) countCopies(e *evidence) map[string]int {
	copies := map[string]int{}
	// Equal names have the same first definition, so its file rules out most functions without a map lookup.
	firstFiles := make([]bool, in.index.FileCount())
	for i, unordered := range in.unordered {
		if unordered && len(e.of(i)) > 0 {
			copies[in.functions[i].Name] = 0
			firstFiles[e.of(i)[0].File] = true
		}
	}
	for i, f := range in.functions {
		if definitions := e.of(i); len(definitions) == 0 || !firstFiles[definitions[0].File] {
			continue
		}
		if count, wanted := copies[f.Name]; wanted {
			copies[f.Name] = count + 1
		}
	}
	return copies
}

// appendCandidates appends the files of the definitions that are linked or that modules.builtin lists.
// It takes them from the nearest release that has any.
func (in *Inference) appendCandidates(candidates []srcindex.File, definitions []srcindex.Definition, linked []bool) []srcindex.File {
	for _, release := range in.linker.lineage.nearest {
		for _, d := range definitions {
			if d.Releases.Has(release) && (linked[d.File] || in.linker.listed(d.File) != nil) {
				candidates = append(candidates, d.File)
			}
		}
		if len(candidates) > 0 {
			break
		}
	}
	return candidates
}

// agree reports whether one or more files all have the same modules and the same subsystem.
func (in *Inference) agree(files []srcindex.File) bool {
	modules, subsystem := in.linker.modules(files[0]), subsystemOf(in.index.Dir(files[0]))
	return !slices.ContainsFunc(files[1:], func(f srcindex.File) bool {
		return subsystemOf(in.index.Dir(f)) != subsystem || !slices.Equal(in.linker.modules(f), modules)
	})
}
