package code

import (
	"debug/elf"
	"fmt"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/objfile/debugfile"
	"github.com/kprof/kprof/internal/objfile/disasm"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab"
	"github.com/kprof/kprof/internal/symtab/kernel/debuginfo"
	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
	"github.com/kprof/kprof/internal/symtab/user"
)

// image is a kernel's vmlinux.
type image struct {
	*names
	slide uint64            // how far above its linked addresses the kernel ran
	lines *debuginfo.Source // at its linked addresses; nil without DWARF
}

func (f *Finder) inVmlinux(function *Function) (*Code, error) {
	opened, known := f.images[function.Mapping]
	if !known {
		opened.value, opened.err = f.openVmlinux(function)
		f.images[function.Mapping] = opened
	}
	if opened.err != nil {
		return nil, opened.err
	}
	v, file := opened.value, opened.value.file
	address := function.Start - v.slide
	if at := v.at(address); at.Offset != 0 {
		return nil, fmt.Errorf("%s has no function that begins where %s did", file.Name, function.Symbol)
	}
	bytes, err := copyOut(file, function.Size, func() []byte { return file.Memory(address) })
	if err != nil {
		return nil, err
	}
	return &Code{
		Machine: file.Machine, Start: function.Start, Bytes: bytes, From: file.Name, Unpatched: true,
		Lines:  f.linesFrom(v.lines, v.slide),
		Target: func(in *disasm.Instruction) Target { return v.target(in, v.slide) },
	}, nil
}

func (f *Finder) openVmlinux(function *Function) (*image, error) {
	m := function.Mapping
	var paths []string
	if release := function.Recording.Release; isPlainName(release) {
		paths = debuginfo.VmlinuxPaths(f.debugDirs(), release)
	}
	b := f.search(m.BuildID, schema.KindCore, "vmlinux", paths)
	if err := b.check("vmlinux", "install the kernel's debug package, or give the file with --vmlinux"); err != nil {
		return nil, err
	}
	v := &image{names: newNames(b.code, b.debug, user.BinaryOptions{NoLines: true, Warn: f.options.Warn, DebugFile: func() *elffile.File { return b.debug }})}

	list := linkedText(b.code, b.debug)
	anchor, ok := list.Address(strings.TrimPrefix(m.File, schema.CoreMapping))
	if text := b.code.Section(".text"); !ok && text != nil && b.code.Machine == elf.EM_X86_64 {
		anchor, ok = text.Addr, true // a kernel that was unpacked from its bzImage has no symbols
	}
	if !ok {
		return nil, fmt.Errorf("%s has no symbol to line it up with the profile by; give --vmlinux the kernel's debug file", b.code.Name)
	}
	v.slide = m.Start - anchor
	if b.debug != nil {
		if debug, err := debuginfo.OpenVmlinux(b.debug, list, ""); err != nil {
			f.options.Warn("%s gives no source lines: %v", b.debug.Name, err)
		} else {
			v.lines = &debug.Source
		}
	}
	return v, nil
}

// linkedText lists the functions of the first of the files that has any, and the marks at the ends of the text.
func linkedText(files ...*elffile.File) *kallsyms.List {
	var listed []kallsyms.Symbol
	for _, file := range files {
		if file == nil || len(listed) > 0 {
			continue
		}
		// The error is ignored, since a file that cannot be read leaves the list empty, which the caller checks.
		_ = file.Guard(func() error {
			symbols, err := file.Symbols(elf.SHT_SYMTAB)
			for i := range min(symbols.Len(), kallsyms.MaxSymbols) {
				s := symbols.At(i)
				if name := string(symbols.Name(s, maxName)); s.Type == elf.STT_FUNC || name == "_text" || name == "_stext" || name == "_etext" {
					listed = append(listed, kallsyms.Symbol{Name: name, Addr: s.Value, Type: 't'})
				}
			}
			return err
		})
	}
	return kallsyms.NewList(listed)
}

// linesFrom makes Code.Lines of a source that may be nil. It warns of the first failure.
func (f *Finder) linesFrom(source *debuginfo.Source, slide uint64) func(uint64) []symtab.Line {
	return func(address uint64) []symtab.Line {
		if source == nil {
			return nil
		}
		lines, err := source.Lines(address - slide)
		if err != nil {
			f.options.Warn("some source lines are missing: %v", err)
			source = nil
		}
		return lines
	}
}

func (f *Finder) debugDirs() []string {
	return append(slices.Clip(f.options.DebugDirs), debugfile.SystemDir)
}

// isPlainName reports whether a profile's text is safe to use as one part of a path.
func isPlainName(name string) bool {
	return name != "" && name[0] != '.' && !strings.Contains(name, "/")
}
