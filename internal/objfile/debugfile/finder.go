// Package debugfile finds separate debug files, on disk or from debuginfod, and checks each before it is used.
package debugfile

import (
	"cmp"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/base/deadline"
	"github.com/kprof/kprof/internal/objfile/elffile"
)

// SystemDir is where distributions install debug files.
const SystemDir = "/usr/lib/debug"

// A file that is known only by its CRC has to be read whole.
const maxChecksummed = 2 << 30

// Finder searches for debug files. It is for one goroutine at a time.
type Finder struct {
	Dirs    []string // searched before SystemDir
	Servers *Client  // nil for none
	Warn    func(format string, args ...any)
	Mapper  *elffile.Mapper // nil for one of its own
	// UsesPerfCache has perf's caches searched too.
	UsesPerfCache bool

	// MayRecover is set once a file could not be opened for a reason that may pass.
	MayRecover bool
}

// candidate is a path, inside root if that is set.
type candidate struct {
	root *os.File
	path string
	// namedBy is the file that chose the path, where that may lie in a folder that others can write to.
	namedBy *elffile.File
	// under is the folder of debug files that the path lies in, if any.
	under string
}

// isPlanted keeps one user from naming another's frames, or from showing a file that they could not read.
func (c candidate) isPlanted(debug *elffile.File) bool {
	return c.namedBy != nil && debug.Owner != c.namedBy.Owner && (debug.Owner != 0 || !debug.Public)
}

func (c candidate) open(mapper *elffile.Mapper) (*elffile.File, error) {
	subject := deadline.Subject{Folder: cmp.Or(c.under, filepath.Dir(c.path))}
	if c.namedBy != nil {
		subject = deadline.Subject{Device: c.namedBy.Device}
	}
	file, err := deadline.Run(&mapper.Guard, subject, func() (*os.File, error) {
		if c.root == nil {
			return elffile.OpenRegular(unix.AT_FDCWD, c.path, 0)
		}
		return elffile.OpenRegular(int(c.root.Fd()), c.path, unix.RESOLVE_IN_ROOT|unix.RESOLVE_NO_MAGICLINKS)
	})
	if err != nil {
		return nil, err
	}
	return mapper.Load(file, c.path, subject)
}

func (f *Finder) mapper() *elffile.Mapper {
	if f.Mapper == nil {
		f.Mapper = new(elffile.Mapper)
	}
	return f.Mapper
}

// For returns the debug file of a binary, or nil. root is the root folder of the process that ran it,
// or nil if that is kprof's own; binary.Name is its path there. Call it inside the binary's Guard.
func (f *Finder) For(binary *elffile.File, root *os.File) *elffile.File {
	candidates := f.byBuildID(binary.BuildID, root)
	link, crc := binary.DebugLink()
	if link != "" && link == filepath.Base(link) {
		dir := filepath.Dir(binary.Name)
		if link != filepath.Base(binary.Name) {
			candidates = append(candidates, candidate{root: root, path: filepath.Join(dir, link), namedBy: binary})
		}
		candidates = append(candidates, candidate{root: root, path: filepath.Join(dir, ".debug", link), namedBy: binary})
		candidates = append(candidates, f.underDirs(filepath.Join(dir, link), root)...)
		candidates = append(candidates, f.underDirs(link, root)...)
	}
	return f.first(candidates, binary.BuildID, func(debug *elffile.File) bool {
		if binary.BuildID != "" && debug.BuildID != "" {
			return debug.BuildID == binary.BuildID
		}
		return link != "" && hasChecksum(debug, crc)
	})
}

// ByBuildID returns the debug file with that build ID, or nil. It tries the given paths after the usual ones.
func (f *Finder) ByBuildID(id string, paths ...string) *elffile.File {
	candidates := f.byBuildID(id, nil)
	for _, path := range paths {
		candidates = append(candidates, candidate{path: path})
	}
	return f.first(candidates, id, hasBuildID(id))
}

// SupplementFor returns the file that dwz moved part of a debug file to, or nil. Call it inside that file's Guard.
func (f *Finder) SupplementFor(debug *elffile.File, root *os.File) *elffile.File {
	path, id := debug.Supplement()
	if id == "" {
		return nil
	}
	if !filepath.IsAbs(path) {
		from := debug.Name
		resolved, err := deadline.Run(&f.mapper().Guard, deadline.Subject{Device: debug.Device}, func() (string, error) { return filepath.EvalSymlinks(debug.Name) })
		if err == nil && root == nil {
			from = resolved
		}
		path = filepath.Join(filepath.Dir(from), path)
	}
	candidates := append(f.byBuildID(id, root), candidate{root: root, path: path, namedBy: debug})
	if inside, err := filepath.Rel(SystemDir, path); err == nil && filepath.IsLocal(inside) {
		candidates = append(candidates, f.underDirs(inside, nil)...)
	}
	supplement := f.first(candidates, id, hasBuildID(id))
	if supplement == nil {
		f.Warn("%s needs %s, which is missing, so some inlined calls are left out; install the whole debug package", debug.Name, path)
	}
	return supplement
}

func (f *Finder) byBuildID(id string, root *os.File) []candidate {
	if len(id) < 4 {
		return nil
	}
	candidates := f.underDirs(filepath.Join(".build-id", id[:2], id[2:]+".debug"), root)
	if f.UsesPerfCache {
		for _, path := range InPerfCache(f.Dirs, id, "debug") {
			candidates = append(candidates, candidate{path: path})
		}
	}
	return candidates
}

func (f *Finder) underDirs(path string, root *os.File) []candidate {
	var candidates []candidate
	for _, dir := range append(slices.Clip(f.Dirs), SystemDir) {
		candidates = append(candidates, candidate{path: filepath.Join(dir, path), under: dir})
	}
	if root != nil {
		candidates = append(candidates, candidate{root: root, path: filepath.Join(SystemDir, path), under: root.Name()})
	}
	return candidates
}

func (f *Finder) first(candidates []candidate, id string, matches func(*elffile.File) bool) *elffile.File {
	try := func(c candidate) *elffile.File {
		debug, err := c.open(f.mapper())
		f.MayRecover = f.MayRecover || deadline.MayPass(err)
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ENOTDIR):
		case err != nil:
			f.Warn("the debug file %s is not used: %v", c.path, err)
		case c.isPlanted(debug):
			f.Warn("the debug file %s has another owner than %s, and is not used; put it under a --debug-dir", c.path, c.namedBy.Name)
		case !matches(debug):
			f.Warn("the debug file %s is of another build, and is not used; install the one that matches", c.path)
		default:
			return debug
		}
		return nil
	}
	for _, c := range candidates {
		if debug := try(c); debug != nil {
			return debug
		}
	}
	if f.Servers == nil || id == "" {
		return nil
	}
	path, err := f.Servers.Fetch(id)
	if err != nil {
		f.Warn("%v", err)
	}
	if path == "" {
		return nil
	}
	return try(candidate{path: path})
}

func hasBuildID(id string) func(*elffile.File) bool {
	return func(debug *elffile.File) bool { return id != "" && debug.BuildID == id }
}

func hasChecksum(debug *elffile.File, crc uint32) (matches bool) {
	_ = debug.Guard(func() error {
		var sum uint32
		for part := range slices.Chunk(debug.Bytes()[:min(len(debug.Bytes()), maxChecksummed)], 16<<20) {
			sum = crc32.Update(sum, crc32.IEEETable, part)
			debug.Evict()
		}
		matches = sum == crc
		return nil
	})
	return matches
}
