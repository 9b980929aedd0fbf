package code

import (
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/objfile/debugfile"
	"github.com/kprof/kprof/internal/objfile/disasm"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab/kernel/debuginfo"
	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
)

// module is one function of a .ko file, which is not linked: its targets are in its relocations.
type module struct {
	file     *elffile.File
	symbols  elffile.Symbols
	function elffile.Symbol
	start    uint64 // the function's address in the profile
	// named has the functions and variables of each section.
	named map[elf.SectionIndex][]elffile.Symbol
	// relocations are by their address in the profile.
	relocations map[uint64]relocation
}

func (f *Finder) inModuleFile(function *Function) (*Code, error) {
	name := schema.ModuleLabel(schema.MappingModules(function.Mapping.File))
	b := f.search(function.Mapping.BuildID, schema.KindLoadable, filepath.Base(name+".ko"), f.modulePaths(name, function.Recording.Release))
	if err := b.check(name+".ko", "give the file with --binary, or its folder with --modules-dir"); err != nil {
		return nil, err
	}
	file := b.code
	m := &module{file: file, start: function.Start, named: map[elf.SectionIndex][]elffile.Symbol{}, relocations: map[uint64]relocation{}}
	if err := file.Guard(func() error { return m.read(function) }); err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name, err)
	}
	size := function.Size
	if m.function.Size != 0 {
		size = m.function.Size
	}
	bytes, err := copyOut(file, size, func() []byte { return file.Raw(&file.Sections[m.function.Section])[m.function.Value:] })
	if err != nil {
		return nil, err
	}
	var source *debuginfo.Source
	if b.debug != nil {
		only := kallsyms.Table{{Symbol: &kallsyms.Symbol{Name: function.Symbol, Addr: function.Start}}}
		if source, err = debuginfo.OpenModule(b.debug, only); err != nil {
			f.options.Warn("%s gives no source lines: %v", b.debug.Name, err)
			source = nil
		}
	}
	return &Code{
		Machine: file.Machine, Start: function.Start, Bytes: bytes, From: file.Name, Unpatched: true, Built: modified(b.debug),
		Lines: f.linesFrom(source, 0),
		Target: func(in *disasm.Instruction) (target Target) {
			_ = file.Guard(func() error { // a damaged table loses only a name
				target = m.target(in)
				return nil
			})
			return target
		},
	}, nil
}

// modulePaths lists the files that are named after a module, packed or not.
func (f *Finder) modulePaths(name, release string) (paths []string) {
	dirs := slices.Clone(f.options.DebugDirs)
	if f.options.ModulesDir != "" {
		dirs = append(dirs, f.options.ModulesDir)
	}
	if isPlainName(release) {
		roots := []string{"/", debugfile.SystemDir}
		for _, file := range f.given {
			// An unpacked debug package has the modules beside vmlinux, or above its folder.
			if dir := filepath.Dir(file.Name); kindOf(file) == schema.KindCore {
				roots, dirs = append(roots, dir, filepath.Dir(dir)), append(dirs, filepath.Join(filepath.Dir(dir), release))
			}
		}
		dirs = append(dirs, debuginfo.ModuleDirs(roots, release)...)
	}
	for _, dir := range dirs {
		// A folder that is missing or unreadable just has none.
		_ = filepath.WalkDir(dir+"/", func(path string, _ fs.DirEntry, _ error) error {
			base, ending, isModule := strings.Cut(filepath.Base(path), ".ko")
			if isModule && kallsyms.ModuleName(base) == name && slices.Contains([]string{"", ".debug", ".xz", ".zst", ".gz"}, ending) {
				paths = append(paths, path)
			}
			return nil
		})
	}
	return paths
}

func (m *module) read(function *Function) (err error) {
	if m.symbols, err = m.file.Symbols(elf.SHT_SYMTAB); err != nil {
		return err
	}
	var candidates []elffile.Symbol
	for i := range m.symbols.Len() {
		s := m.symbols.At(i)
		if s.Section == elf.SHN_UNDEF || int(s.Section) >= len(m.file.Sections) {
			continue
		}
		if s.Type == elf.STT_FUNC || s.Type == elf.STT_OBJECT {
			m.named[s.Section] = append(m.named[s.Section], s)
		}
		isCode := m.file.Sections[s.Section].Flags&elf.SHF_EXECINSTR != 0
		if isCode && s.Size <= function.Size && string(m.symbols.Name(s, maxName)) == function.Symbol {
			candidates = append(candidates, s)
		}
	}
	switch {
	case m.file.Type != elf.ET_REL || len(candidates) == 0:
		return fmt.Errorf("it has no function %s of the recorded size", function.Symbol)
	case len(candidates) > 1:
		return errors.New("it has several functions of that name, and the profile does not say which ran")
	}
	m.function = candidates[0]
	for i := range m.file.Sections {
		if section := &m.file.Sections[i]; section.Type == elf.SHT_RELA && section.Info == uint32(m.function.Section) { //nolint:misspell // ELF spells it so
			for entries := m.file.Raw(section); len(entries) >= relocationSize; entries = entries[relocationSize:] {
				if r := readRelocation(entries); r.offset-m.function.Value < function.Size && r.symbol < m.symbols.Len() {
					m.relocations[m.start+r.offset-m.function.Value] = r
				}
			}
		}
	}
	return nil
}

func (m *module) target(in *disasm.Instruction) Target {
	for at := in.Address; at < in.End(); at++ {
		r, ok := m.relocations[at]
		if !ok {
			continue
		}
		symbol, offset := m.symbols.At(r.symbol), r.addend
		if kind := elf.R_X86_64(r.kind); m.file.Machine == elf.EM_X86_64 && (kind == elf.R_X86_64_PC32 || kind == elf.R_X86_64_PLT32) {
			offset += in.End() - at // the CPU counts from the end of the instruction
		}
		target := Target{Symbol: string(m.symbols.Name(symbol, maxName)), Offset: offset}
		if symbol.Type == elf.STT_SECTION {
			target = m.at(symbol.Section, offset)
		}
		target.Unlinked = true
		return target
	}
	if !in.Direct {
		return Target{}
	}
	return m.at(m.function.Section, in.Target-m.start+m.function.Value)
}

// at names a place in a section, by the section itself if no symbol holds it.
func (m *module) at(section elf.SectionIndex, offset uint64) Target {
	for _, s := range m.named[section] {
		if offset-s.Value < s.Size {
			return Target{Symbol: string(m.symbols.Name(s, maxName)), Offset: offset - s.Value}
		}
	}
	return Target{Symbol: m.file.Sections[section].Name, Offset: offset}
}
