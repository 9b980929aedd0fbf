package debugfile

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/kprof/kprof/internal/objfile/elffile"
)

// Split finds the files of a binary that was compiled with -gsplit-dwarf. It is a dwarfline.SplitFiles.
type Split struct {
	finder *Finder
	binary *elffile.File
	root   *os.File
	warned bool
}

// SplitFor takes the same arguments as For.
func (f *Finder) SplitFor(binary *elffile.File, root *os.File) *Split {
	return &Split{finder: f, binary: binary, root: root}
}

// Package returns BINARY.dwp, from beside the binary or from a folder of debug files, or nil. Each unit in it has an ID to check.
func (s *Split) Package() *elffile.File {
	path := s.binary.Name + ".dwp"
	candidates := slices.Concat([]candidate{s.named(path)}, s.finder.underDirs(path, s.root), s.finder.underDirs(filepath.Base(path), s.root))
	return s.finder.first(candidates, "", func(*elffile.File) bool { return true })
}

// Object returns a .dwo file, from where it was compiled, from beside the binary or from a folder of debug files, or nil.
func (s *Split) Object(dir, name string, matches func(*elffile.File) bool) *elffile.File {
	path, home := name, filepath.Dir(s.binary.Name)
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(home, path)
	}
	candidates := slices.Compact([]candidate{s.named(path), s.named(filepath.Join(home, filepath.Base(name)))})
	object := s.finder.first(append(candidates, s.finder.underDirs(filepath.Base(name), s.root)...), "", matches)
	if object == nil && !s.warned {
		s.warned = true
		s.finder.Warn("%s needs %s, which is missing, so some inlined calls are left out; put its .dwo files or %s.dwp beside it",
			s.binary.Name, path, filepath.Base(s.binary.Name))
	}
	return object
}

func (s *Split) named(path string) candidate {
	return candidate{root: s.root, path: path, namedBy: s.binary}
}
