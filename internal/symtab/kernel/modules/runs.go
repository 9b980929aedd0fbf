package modules

import (
	"math"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/symtab/kernel/srcindex"
)

// The linker keeps a file's functions together, and a folder's files. pinFiles uses this in a Viterbi search:
// the hidden state is a function's source file, and the observation is its name. A run is consecutive functions
// in one state. The costs below stand for negative log probabilities, so the cheapest path is the most likely.
const (
	// A transition starts a run. It costs more the farther the new file is from the last one.
	costSameFolder = 4
	costBackwards  = 5 // in the same folder, against the Makefile's order
	costNearFolder = 6
	costSameTop    = 8
	costFar        = 12
	costAbsentFile = 4 // added if nothing else shows that the kernel has the file

	// An emission is free if the run's file defines the name in the nearest release.
	costOtherRelease = 2  // for a name that the file has only in another release
	costStranger     = 14 // for a name that only other files have, or that the run has had already
)

// A run is a node in the tree of back pointers that the paths share.
type run struct {
	file     srcindex.File
	start    int32
	previous int32 // index of the run before
}

// A survivor is the cheapest path so far that ends in a given file. run and start describe its last run.
type survivor struct {
	file       srcindex.File
	cost       int
	run, start int32
}

// pinFiles gives each function the file of its run, if that file defines its name.
// The search skips the unordered functions, so a run continues across them.
func pinFiles(index *srcindex.Index, e *evidence, unordered []bool) []srcindex.File {
	files := make([]srcindex.File, len(e.starts)-1)
	runs := make([]run, 1, 1+len(files)/4) // A kernel needs about one for every five functions.
	survivors, next := []survivor{{}}, []survivor(nil)
	for i := range files {
		definitions := e.of(i)
		if len(definitions) == 0 || unordered[i] {
			continue
		}
		next = next[:0]
		cheapest := math.MaxInt
		for _, d := range definitions {
			from, cost := cheapestWayTo(index, e, survivors, d.File, e.repeats[i])
			if from.file != d.File {
				runs = append(runs, run{d.File, int32(i), from.run})
				from.run, from.start = int32(len(runs)-1), int32(i)
			}
			if !d.Releases.Has(e.lineage.nearest[0]) {
				cost += costOtherRelease
			}
			next, cheapest = append(next, survivor{d.File, cost, from.run, from.start}), min(cheapest, cost)
		}
		for _, r := range survivors {
			// Prune a path that costs more than starting its run anew, since it can never win.
			r.cost += costStranger
			if r.cost < cheapest+costFar+costAbsentFile && !e.allows(i, r.file) {
				next = append(next, r)
			}
		}
		survivors, next = next, survivors
	}
	// Trace the cheapest path back, one run at a time.
	end := len(files)
	for at := slices.MinFunc(survivors, func(a, b survivor) int { return a.cost - b.cost }).run; at != 0; at = runs[at].previous {
		for i := int(runs[at].start); i < end; i++ {
			if !unordered[i] && e.allows(i, runs[at].file) {
				files[i] = runs[at].file
			}
		}
		end = int(runs[at].start)
	}
	dropStrays(index, files)
	return files
}

// dropStrays unpins the only function of a file that lies far from both its neighbours. Its name matched by chance.
func dropStrays(index *srcindex.Index, files []srcindex.File) {
	counts := make([]uint8, index.FileCount())
	for _, file := range files {
		counts[file] = min(counts[file]+1, 2)
	}
	var before srcindex.File
	for i, file := range files {
		if file == 0 {
			continue
		}
		if counts[file] == 1 && costToFollow(index, 0, before, file) >= costSameTop {
			next := slices.IndexFunc(files[i+1:], func(f srcindex.File) bool { return f != 0 })
			if next >= 0 && costToFollow(index, 0, file, files[i+1+next]) >= costSameTop {
				files[i] = 0
			}
		}
		before = file
	}
}

// cheapestWayTo returns the survivor from which a file is cheapest to reach, and the total cost.
// repeats is the position of the last function with the same name, or -1.
func cheapestWayTo(index *srcindex.Index, e *evidence, survivors []survivor, file srcindex.File, repeats int32) (from survivor, cost int) {
	cost = math.MaxInt
	for _, r := range survivors {
		total := r.cost
		if r.file == file && repeats >= r.start {
			total += costStranger
		} else if r.file != file && total < cost {
			total += costToFollow(index, e.lineage.nearest[0], r.file, file)
			if !e.present[file] {
				total += costAbsentFile
			}
		}
		if total < cost {
			from, cost = r, total
		}
	}
	return from, cost
}

// costToFollow returns the cost of the transition from one file to another.
func costToFollow(index *srcindex.Index, release int, before, after srcindex.File) int {
	a, b := index.Dir(before), index.Dir(after)
	if a == b || before == 0 {
		if index.LinkOrder(before, release) > index.LinkOrder(after, release) {
			return costBackwards
		}
		return costSameFolder
	}
	for _, cost := range [...]int{costFar, costSameTop} {
		var aTop, bTop string
		aTop, a, _ = strings.Cut(a, "/")
		bTop, b, _ = strings.Cut(b, "/")
		if aTop != bTop {
			return cost
		}
	}
	return costNearFolder
}
