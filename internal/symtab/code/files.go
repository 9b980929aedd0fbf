package code

import (
	"debug/elf"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kprof/kprof/internal/objfile/debugfile"
	"github.com/kprof/kprof/internal/objfile/disasm"
	"github.com/kprof/kprof/internal/objfile/dwarfline"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/schema"
)

// build is the files of one build ID: one with the code, and one with DWARF. They may be the same file, and either may be nil.
type build struct {
	id          string
	code, debug *elffile.File
	// refused says why files that might have been it are not.
	refused []string
}

// search looks for the files of a build among those that were given, at some paths, and where debug files are kept.
// kind is as kindOf returns, and name is the file's usual one.
func (f *Finder) search(id, kind, name string, paths []string) *build {
	b := &build{id: id}
	if _, err := hex.DecodeString(id); err != nil || len(id) < 4 {
		return b // it is the profile's text, and is about to become part of paths and URLs
	}
	for _, file := range f.given {
		if file.BuildID == id || kindOf(file) == kind {
			b.consider(file)
		}
	}
	for _, dir := range append(slices.Clip(f.options.DebugDirs), debugfile.SystemDir, "/usr/lib") {
		paths = append(paths, filepath.Join(dir, ".build-id", id[:2], id[2:]))
	}
	paths = append(paths, debugfile.InPerfCache(f.options.DebugDirs, id, "elf", "vdso", "debug")...)
	for _, dir := range f.options.DebugDirs {
		paths = append(paths, filepath.Join(dir, name))
	}
	for _, path := range paths {
		if b.code == nil || b.debug == nil {
			b.open(path)
		}
	}
	if b.code == nil || b.debug == nil {
		if file := f.debug.ByBuildID(id); file != nil {
			b.consider(file)
		}
	}
	if b.code == nil && f.options.Servers != nil {
		path, err := f.options.Servers.FetchExecutable(id)
		if err != nil {
			f.options.Warn("%v", err)
		} else if path != "" {
			b.open(path)
		}
	}
	return b
}

// kindOf tells a module's file, a kernel's and user code's apart.
func kindOf(file *elffile.File) string {
	switch text := slices.IndexFunc(file.Sections, func(s elf.SectionHeader) bool { return s.Name == ".text" }); {
	case file.Type == elf.ET_REL:
		return schema.KindLoadable
	case text >= 0 && file.Sections[text].Addr >= schema.KernelSpace:
		return schema.KindCore
	}
	return schema.KindUser
}

func (b *build) open(path string) {
	file, err := elffile.OpenPacked(path)
	switch {
	case err == nil:
		b.consider(file)
	case !errors.Is(err, fs.ErrNotExist) && !strings.HasPrefix(path, "/proc/"):
		b.refused = append(b.refused, fmt.Sprintf("%s: %v", path, withoutPath(err)))
	}
}

func (b *build) consider(file *elffile.File) {
	if file.BuildID != b.id {
		if !strings.HasPrefix(file.Name, "/proc/") {
			b.refused = append(b.refused, file.Name+" is of another build")
		}
		return
	}
	if b.code == nil && file.HasCode() {
		b.code = file
	}
	if b.debug == nil && dwarfline.Has(file) {
		b.debug = file
	}
}

// check says why the build has no code that can be shown, if so. what is the kind of file, and fix how to supply it.
func (b *build) check(what, fix string) error {
	switch {
	case b.id == "":
		return fmt.Errorf("the profile has no build ID for %s, so no file can be shown to be it", what)
	case b.code == nil && len(b.refused) > 0:
		return fmt.Errorf("%s with build ID %s was not found (%s); %s", what, b.id, strings.Join(b.refused, ", "), fix)
	case b.code == nil && b.debug != nil:
		return fmt.Errorf("%s has debug information but no code; %s", b.debug.Name, fix)
	case b.code == nil:
		return fmt.Errorf("%s with build ID %s was not found; %s", what, b.id, fix)
	}
	return checkMachine(b.code)
}

func checkMachine(file *elffile.File) error {
	if !disasm.Supports(file.Class, file.Machine) {
		return fmt.Errorf("%s is for %v, and only x86-64 and arm64 can be disassembled", file.Name, file.Machine)
	}
	return nil
}

// copyOut returns a copy of the first size bytes of what read returns.
func copyOut(file *elffile.File, size uint64, read func() []byte) (code []byte, err error) {
	if size > MaxSize {
		return nil, errTooLong
	}
	err = file.Guard(func() error {
		rest := read()
		if len(rest) == 0 {
			return errors.New("it has no code at the function's address")
		}
		// The profile's size may reach to the end of a page, past the last function.
		code = slices.Clone(rest[:min(size, uint64(len(rest)))])
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name, err)
	}
	return code, nil
}

func modified(file *elffile.File) time.Time {
	if file != nil {
		if info, err := os.Stat(file.Name); err == nil {
			return info.ModTime()
		}
	}
	return time.Time{}
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
