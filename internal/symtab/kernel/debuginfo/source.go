// Package debuginfo reads the debug files of a kernel and of its loadable modules, at the addresses where they run.
package debuginfo

import (
	"debug/elf"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/objfile/dwarfline"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/symtab/kernel/srcindex"
)

const (
	// A trace asks for addresses in any order, but most of them lie in few units.
	keptUnits = 128
	// The DWARF of vmlinux is hundreds of megabytes, of which little is read twice.
	readsPerEviction = 256
)

// Source is the DWARF of vmlinux or of a module, read when it is first needed. Use it from one goroutine at a time.
type Source struct {
	file  *elffile.File
	slide uint64                      // of vmlinux
	bases map[elf.SectionIndex]uint64 // of a module's sections

	table *dwarfline.Table
	err   error
	reads int
	roots []string // the ways that its paths spell the top of the source tree, longest first
}

// Name returns the path of the debug file.
func (s *Source) Name() string { return s.file.Name }

// read calls use with the DWARF open, and names the file in any error.
func (s *Source) read(use func() error) error {
	if s.table == nil && s.err == nil {
		s.err = s.file.Guard(s.open)
	}
	if s.reads%readsPerEviction == 0 {
		defer s.file.Evict()
	}
	s.reads++
	err := s.err
	if err == nil {
		err = s.file.Guard(use)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.file.Name, err)
	}
	return nil
}

func (s *Source) open() (err error) {
	if !dwarfline.Has(s.file) {
		return errors.New("no DWARF in it; use the file from the kernel's debug package")
	}
	if s.table, err = dwarfline.NewLinked(s.file, nil, s.bases); err != nil {
		return err
	}
	s.table.KeepUnits = keptUnits
	s.findRoots()
	return nil
}

// findRoots finds the folders in which the kernel was built: the commonest prefixes of the paths that the index knows.
func (s *Source) findRoots() {
	const sample = 200
	type spelling struct{ dir, root string }
	var best spelling
	index, votes, units := srcindex.Embedded(), map[spelling]int{}, 0
	for unit := range s.table.Units() {
		units++
		if units > sample {
			break
		}
		name := path.Clean(unit.Name)
		for rest, more := name, true; more; _, rest, more = strings.Cut(rest, "/") {
			if index.FindFile(rest) != 0 {
				this := spelling{unit.Dir, strings.TrimSuffix(name, rest)}
				votes[this]++
				if votes[this] > votes[best] {
					best = this
				}
				break
			}
		}
	}
	if len(votes) == 0 {
		return
	}
	s.roots = []string{best.root, path.Clean(best.dir) + "/"}
	if !path.IsAbs(best.root) {
		s.roots = append(s.roots, path.Join(best.dir, best.root)+"/")
	}
	slices.SortFunc(s.roots, func(a, b string) int { return len(b) - len(a) })
}

// inTree makes a path relative to the top of the source tree, if it lies there.
func (s *Source) inTree(name string) string {
	if name == "" {
		return ""
	}
	name = path.Clean(name)
	// A relative build folder is joined twice to the files in it.
	for range 2 {
		for _, root := range s.roots {
			if rest, ok := strings.CutPrefix(name, root); ok {
				name = rest
				break
			}
		}
	}
	return name
}

// Lines returns the source lines of a running address, innermost first, or nil.
func (s *Source) Lines(addr uint64) (lines []dwarfline.Line, err error) {
	err = s.read(func() (err error) {
		lines, err = s.table.Lookup(addr - s.slide)
		return err
	})
	for i := range lines {
		lines[i].File = s.inTree(lines[i].File)
	}
	return lines, err
}
