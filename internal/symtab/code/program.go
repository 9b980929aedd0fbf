package code

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/objfile/disasm"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/objfile/gopcln"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab"
	"github.com/kprof/kprof/internal/symtab/user"
	"github.com/kprof/kprof/internal/unwind/cfi"
)

// program is a program or a library.
type program struct {
	*names
	built time.Time
}

func (f *Finder) inProgram(function *Function) (*Code, error) {
	m := function.Mapping
	opened, known := f.programs[m]
	if !known {
		opened.value, opened.err = f.openProgram(function)
		f.programs[m] = opened
	}
	if opened.err != nil {
		return nil, opened.err
	}
	p, file := opened.value, opened.value.file

	// kprof's addresses are the file's own, and other tools' are the process's. The file offset suits both.
	address, ok := file.Address(function.Start - m.Start + m.Offset)
	if !ok {
		return nil, fmt.Errorf("%s has no code at the function's address", file.Name)
	}
	slide, size, symbol := function.Start-address, function.Size, p.functions.Lookup(address)
	if m.BuildID == "" && (slide != 0 || symbol.Start != address || symbol.Size != size || text.Printable(symbol.Name) != function.Symbol) {
		return nil, fmt.Errorf("%s has no build ID, and its symbols are not the recorded ones; record again", file.Name)
	}
	if size == 0 {
		address, size = symbol.Start, symbol.Size
		if size == 0 {
			return nil, fmt.Errorf("neither the profile nor %s says where the function begins; give its debug file with --debug-dir", file.Name)
		}
	}
	bytes, err := copyOut(file, size, func() []byte { return file.Memory(address) })
	if err != nil {
		return nil, err
	}
	return &Code{
		Machine: file.Machine, Start: address + slide, Bytes: bytes, From: file.Name, Built: p.built,
		Lines:  func(at uint64) []symtab.Line { return p.functions.Lookup(at - slide).Lines },
		Target: func(in *disasm.Instruction) Target { return p.target(in, slide) },
	}, nil
}

func (f *Finder) openProgram(function *Function) (*program, error) {
	m := function.Mapping
	path := strings.TrimSuffix(m.File, " (deleted)")
	b := new(build)
	switch {
	case m.BuildID != "" && path == "[vdso]":
		if b = f.search(m.BuildID, schema.KindUser, "vdso.so", nil); b.code == nil {
			if own := ownVDSO(); own != nil && own.BuildID == m.BuildID {
				b.code = own
			}
		}
		if err := b.check("the vDSO", "annotate under the recorded kernel, or give its vdso.so with --binary"); err != nil {
			return nil, err
		}
	case m.BuildID != "":
		paths := []string{path}
		for _, pid := range function.PIDs {
			// These reach a file that is in a container or has been deleted.
			paths = append(paths, fmt.Sprintf("/proc/%d/root/%s", pid, path), fmt.Sprintf("/proc/%d/exe", pid))
		}
		b = f.search(m.BuildID, schema.KindUser, filepath.Base(path), paths)
		if err := b.check(filepath.Base(path), "give the recorded build with --binary"); err != nil {
			return nil, err
		}
	case !filepath.IsAbs(path):
		return nil, errors.New("the code is in no file, and a profile does not keep code that was made at run time")
	default:
		var err error
		if b.code, err = f.openUnchanged(path, function); err != nil {
			return nil, err
		}
	}

	file, options := b.code, user.BinaryOptions{Warn: f.options.Warn}
	options.Supplement = func(debug *elffile.File) *elffile.File { return f.debug.SupplementFor(debug, nil) }
	err := file.Guard(func() error {
		if link, _ := file.DebugLink(); b.debug == nil && link != "" {
			b.debug = f.debug.For(file, nil)
		}
		options.Go = gopcln.New(file)
		options.Function = cfi.NewTable(file, options.Go, func() *elffile.File { return b.debug }).Function
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name, err)
	}
	options.DebugFile = func() *elffile.File { return b.debug }
	return &program{newNames(file, b.debug, options), modified(cmp.Or(b.debug, file))}, nil
}

// openUnchanged opens a file that has no build ID. It must be on the recorded machine, in the recorded boot,
// and its inode must not have changed since the recording began. No program can set that time back.
func (f *Finder) openUnchanged(path string, function *Function) (*elffile.File, error) {
	const fix = "link it with -Wl,--build-id, and record again"
	if !f.isThisBoot(function.Recording) {
		return nil, fmt.Errorf("%s has no build ID and was not recorded in this boot, so no file can be shown to be it; %s", path, fix)
	}
	opened, err := elffile.OpenRegular(unix.AT_FDCWD, path, 0)
	if err != nil {
		return nil, fmt.Errorf("%s: %w, and with no build ID no copy can be shown to be it; %s", path, withoutPath(err), fix)
	}
	defer opened.Close()
	// A link or a folder that was put in place later may lead to an older file. Only links can be told by their time.
	var stat, link unix.Stat_t
	isLater := func(stat *unix.Stat_t) bool { return !time.Unix(stat.Ctim.Unix()).Before(function.Recording.Start) }
	if unix.Fstat(int(opened.Fd()), &stat) != nil || unix.Lstat(path, &link) != nil || isLater(&stat) || isLater(&link) {
		return nil, fmt.Errorf("%s has no build ID and has changed since the recording began, so it may be another build; %s", path, fix)
	}
	file, err := elffile.Map(opened, path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	m := function.Mapping
	isMapped := func(s elf.ProgHeader) bool {
		// A return address just past the end makes a mapping one byte longer.
		return s.Type == elf.PT_LOAD && s.Vaddr == m.Start && s.Off == m.Offset && m.Limit-(s.Vaddr+s.Filesz) <= 1
	}
	if file.BuildID != "" || !slices.ContainsFunc(file.Segments, isMapped) {
		return nil, fmt.Errorf("the recorded %s had no build ID, and the file there now is another build; %s", path, fix)
	}
	return file, checkMachine(file)
}

// ownVDSO returns the vDSO that the running kernel gives every process, or nil.
func ownVDSO() *elffile.File {
	maps, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(maps)) {
		var start, end uintptr
		if _, err := fmt.Sscanf(line, "%x-%x", &start, &end); err != nil || !strings.HasSuffix(line, " [vdso]\n") {
			continue
		}
		image := make([]byte, end-start)
		local, remote := []unix.Iovec{{Base: &image[0], Len: uint64(len(image))}}, []unix.RemoteIovec{{Base: start, Len: len(image)}}
		if _, err := unix.ProcessVMReadv(os.Getpid(), local, remote, 0); err == nil {
			file, _ := elffile.Parse("[vdso]", image)
			return file
		}
	}
	return nil
}
