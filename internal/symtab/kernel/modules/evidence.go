package modules

import (
	"cmp"
	"slices"

	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
	"github.com/kprof/kprof/internal/symtab/kernel/srcindex"
)

// evidence is what the index knows about each function's name.
type evidence struct {
	definitions []srcindex.Definition
	starts      []int32 // of each function's definitions
	lineage     lineage
	present     []bool          // for each file: it alone defines some name in this kernel, or modules.builtin lists it
	anchors     []srcindex.File // for each function: the only file that defines it, if that file has another such function
	repeats     []int32         // for each function that several files define: the last one before it of that name, or -1
}

// lineage places a kernel among the index's releases.
type lineage struct {
	nearest []int // all releases, the most alike first
	between bool  // it lies between the first two, and is neither
}

func gatherEvidence(index *srcindex.Index, functions kallsyms.Table) *evidence {
	e := &evidence{
		definitions: make([]srcindex.Definition, 0, len(functions)*3/2),
		starts:      make([]int32, len(functions)+1),
		repeats:     make([]int32, len(functions)),
		anchors:     make([]srcindex.File, len(functions)),
		present:     make([]bool, index.FileCount()),
	}
	var names [1 << srcindex.MaxReleases]int // by the set of releases that know them
	for i, f := range functions {
		e.definitions = index.AppendDefinitions(e.definitions, f.Name)
		e.starts[i+1] = int32(len(e.definitions))
		var known srcindex.ReleaseSet
		for _, d := range e.of(i) {
			known |= d.Releases
		}
		names[known]++
	}
	e.dropOtherArchitecture(index)
	e.lineage = findLineage(len(index.Releases()), names[:])
	last := map[string]int32{}
	twice := make([]bool, index.FileCount())
	for i, f := range functions {
		e.repeats[i] = -1
		if file, ok := e.onlyFile(i); ok {
			e.anchors[i] = file
			twice[file] = e.present[file]
			e.present[file] = true
		} else if file != 0 {
			e.repeats[i], last[f.Name] = last[f.Name]-1, int32(i+1)
		}
	}
	for i, file := range e.anchors {
		if !twice[file] {
			e.anchors[i] = 0 // A single name may match by chance.
		}
	}
	return e
}

// dropOtherArchitecture forgets the definitions under arch/ for the machine that fewer names belong to.
func (e *evidence) dropOtherArchitecture(index *srcindex.Index) {
	architectures := [...]srcindex.FileRange{index.Under("arch/x86"), index.Under("arch/arm64")}
	var counts [len(architectures)]int
	for _, d := range e.definitions {
		for i, files := range architectures {
			if files.Has(d.File) {
				counts[i]++
			}
		}
	}
	other := architectures[1]
	if counts[0] < counts[1] {
		other = architectures[0]
	}
	kept := e.definitions[:0]
	for i := range len(e.starts) - 1 {
		definitions := e.of(i)
		e.starts[i] = int32(len(kept))
		for _, d := range definitions {
			if !other.Has(d.File) {
				kept = append(kept, d)
			}
		}
	}
	e.definitions, e.starts[len(e.starts)-1] = kept, int32(len(kept))
}

func (e *evidence) of(function int) []srcindex.Definition {
	return e.definitions[e.starts[function]:e.starts[function+1]]
}

func (e *evidence) allows(function int, file srcindex.File) bool {
	return slices.ContainsFunc(e.of(function), func(d srcindex.Definition) bool { return d.File == file })
}

// onlyFile returns the file that defines a function, if there is just one in the nearest release that has any.
func (e *evidence) onlyFile(function int) (file srcindex.File, ok bool) {
	for _, release := range e.lineage.nearest {
		count := 0
		for _, d := range e.of(function) {
			if d.Releases.Has(release) {
				file, count = d.File, count+1
			}
		}
		if count > 0 {
			return file, count == 1
		}
	}
	return 0, false
}

func findLineage(releases int, names []int) lineage {
	// onlyIn counts the kernel's names that release a has and release b lacks.
	onlyIn := func(a, b int) (count int) {
		for set, n := range names {
			if srcindex.ReleaseSet(set).Has(a) && !srcindex.ReleaseSet(set).Has(b) {
				count += n
			}
		}
		return count
	}
	var l lineage
	for release := range releases {
		l.nearest = append(l.nearest, releases-1-release) // a tie goes to the newer
	}
	slices.SortStableFunc(l.nearest, func(a, b int) int { return cmp.Compare(onlyIn(b, a), onlyIn(a, b)) })
	l.between = releases > 1 && onlyIn(l.nearest[1], l.nearest[0])*4 > onlyIn(l.nearest[0], l.nearest[1])
	return l
}
