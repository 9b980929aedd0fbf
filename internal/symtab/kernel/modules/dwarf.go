package modules

import (
	"path"

	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
	"github.com/kprof/kprof/internal/symtab/kernel/srcindex"
)

// FromDWARF is Infer with each function's file known: units has its path in the source tree, or ""
// where the debug file gives none. The index still says which module a file belongs to.
func FromDWARF(index *srcindex.Index, functions kallsyms.Table, units, builtin []string) *Inference {
	e := gatherEvidence(index, functions)
	in := newInference(index, functions, e, builtin)
	in.units = units
	for i, unit := range units {
		if i > 0 && unit != "" && unit == units[i-1] {
			in.files[i] = in.files[i-1]
		} else if unit != "" {
			in.files[i] = index.FindFile(unit)
		}
	}
	return in.complete(e)
}

// modulesOfNewFile places a function whose file is in none of the index's releases.
func (in *Inference) modulesOfNewFile(i int) []string {
	if alone := in.linker.listedAlone(in.units[i]); alone != nil {
		return alone
	}
	if in.files[i] == 0 || subsystemOf(path.Dir(in.units[i])) != subsystemOf(in.index.Dir(in.files[i])) {
		return nil
	}
	return in.linker.modules(in.files[i])
}
