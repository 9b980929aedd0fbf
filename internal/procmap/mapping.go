package procmap

import (
	"slices"
	"sort"
	"strings"

	"github.com/kprof/kprof/internal/event"
)

// Mapping is a range of a process's code.
type Mapping struct {
	Start, End, Offset uint64
	*Source
}

// Source is what a mapping shows. The pieces of a split mapping, and its copies in child processes, share one.
type Source struct {
	Path          string
	device, inode uint64
	mappedAt      uint64

	tries   int
	triedIn uint32
	file    *File
	err     error
}

const vdsoPath = "[vdso]"

func newMapping(region event.Region, path string, at uint64) Mapping {
	source := &Source{Path: strings.TrimSuffix(path, " (deleted)"), device: region.Device, inode: region.Inode, mappedAt: at}
	return Mapping{region.Start, region.End, region.Offset, source}
}

// IsAnonymous reports whether the code was made at run time, and not loaded from a file.
func (s *Source) IsAnonymous() bool {
	if s.inode == 0 {
		return s.Path != vdsoPath
	}
	// Shared and huge anonymous memory lies in files that the kernel makes up.
	return s.Path == "/dev/zero" || s.Path == "/anon_hugepage" || strings.HasPrefix(s.Path, "/SYSV")
}

// mappings are in address order and do not overlap.
type mappings []Mapping

func (list mappings) firstEndingAfter(address uint64) int {
	return sort.Search(len(list), func(i int) bool { return list[i].End > address })
}

func (list mappings) find(address uint64) *Mapping {
	if i := list.firstEndingAfter(address); i < len(list) && list[i].Start <= address {
		return &list[i]
	}
	return nil
}

func (list mappings) overlapping(start, end uint64) (first, last int) {
	first = list.firstEndingAfter(start)
	for last = first; last < len(list) && list[last].Start < end; {
		last++
	}
	return first, last
}

// replace clears a range, in place, and puts with there if it is given.
func (list mappings) replace(start, end uint64, with ...Mapping) mappings {
	first, last := list.overlapping(start, end)
	pieces := make([]Mapping, 0, 3)
	if first < last && list[first].Start < start {
		before := list[first]
		before.End = start
		pieces = append(pieces, before)
	}
	pieces = append(pieces, with...)
	if first < last && list[last-1].End > end {
		after := list[last-1]
		after.Start, after.Offset = end, after.Offset+end-after.Start
		pieces = append(pieces, after)
	}
	return slices.Replace(list, first, last, pieces...)
}
