package kmod

import (
	"math"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/kindex"
)

// The linker keeps a file's functions together, and a folder's files. So the functions are cut
// into runs of one file each, in the way that these costs make cheapest.
const (
	costSameFolder   = 4 // to start a run, by how far its file is from the last
	costBackwards    = 5 // in the same folder, against the Makefile's order
	costNearFolder   = 6
	costSameTop      = 8
	costFar          = 12
	costAbsentFile   = 4  // more, if nothing else shows that the kernel has the file
	costOtherRelease = 2  // for a name that the file has only in another release
	costStranger     = 14 // for a name that only other files have, or that the run has had already
)

type run struct {
	file     kindex.File
	start    int32
	previous int32 // index of the run before
}

// reading is a way to cut the functions so far. It ends in run.
type reading struct {
	file       kindex.File
	cost       int
	run, start int32
}

// pinFiles gives each function the file of its run, if that file defines its name.
func pinFiles(index *kindex.Index, e *evidence) []kindex.File {
	files := make([]kindex.File, len(e.starts)-1)
	runs := []run{{}}
	readings, next := []reading{{}}, []reading(nil)
	for i := range files {
		definitions := e.of(i)
		if len(definitions) == 0 {
			continue
		}
		next = next[:0]
		cheapest := math.MaxInt
		for _, d := range definitions {
			from, cost := cheapestWayTo(index, e, readings, d.File, e.repeats[i])
			if from.file != d.File {
				runs = append(runs, run{d.File, int32(i), from.run})
				from.run, from.start = int32(len(runs)-1), int32(i)
			}
			if !d.Releases.Has(e.lineage.nearest[0]) {
				cost += costOtherRelease
			}
			next, cheapest = append(next, reading{d.File, cost, from.run, from.start}), min(cheapest, cost)
		}
		for _, r := range readings {
			// A reading that is dearer than starting its run anew can never win.
			if r.cost += costStranger; r.cost < cheapest+costFar+costAbsentFile && !e.allows(i, r.file) {
				next = append(next, r)
			}
		}
		readings, next = next, readings
	}
	end := len(files)
	for at := slices.MinFunc(readings, func(a, b reading) int { return a.cost - b.cost }).run; at != 0; at = runs[at].previous {
		for i := int(runs[at].start); i < end; i++ {
			if e.allows(i, runs[at].file) {
				files[i] = runs[at].file
			}
		}
		end = int(runs[at].start)
	}
	dropStrays(index, files)
	return files
}

// dropStrays unpins the only function of a file that lies far from both its neighbours. Its name matched by chance.
func dropStrays(index *kindex.Index, files []kindex.File) {
	counts := make([]uint8, index.FileCount())
	for _, file := range files {
		counts[file] = min(counts[file]+1, 2)
	}
	var before kindex.File
	for i, file := range files {
		if file == 0 {
			continue
		}
		if counts[file] == 1 && costToFollow(index, 0, before, file) >= costSameTop {
			next := slices.IndexFunc(files[i+1:], func(f kindex.File) bool { return f != 0 })
			if next >= 0 && costToFollow(index, 0, file, files[i+1+next]) >= costSameTop {
				files[i] = 0
			}
		}
		before = file
	}
}

func cheapestWayTo(index *kindex.Index, e *evidence, readings []reading, file kindex.File, repeats int32) (from reading, cost int) {
	cost = math.MaxInt
	for _, r := range readings {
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

func costToFollow(index *kindex.Index, release int, before, after kindex.File) int {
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
