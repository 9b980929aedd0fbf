package kernel

import (
	"cmp"
	"debug/elf"
	"fmt"
	"path/filepath"
	"slices"
	"sort"
	"strings"

	"github.com/kprof/kprof/internal/objfile/debugfile"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
	"github.com/kprof/kprof/internal/symtab/kernel/modules"
)

// RecordedModule is a loadable module as a recording saw it.
type RecordedModule struct {
	Name, Path, BuildID string
	Start, End          uint64
	// IsSampled says that the recording has an address in it, and IsUnchanged that the file at Path is older than the recording.
	IsSampled, IsUnchanged bool
}

// placeModules gives each sampled module its functions, at the recorded addresses, if those of its build are at hand.
func (k *Table) placeModules(listed loadedCode, origin listOrigin) loadedCode {
	placed := loadedCode{modules: map[string]*loadedModule{}}
	var unnamed []string
	for _, m := range k.recorded.Modules {
		if !m.IsSampled {
			continue
		}
		var functions kallsyms.Table
		if module := listed.modules[m.Name]; module != nil {
			if module.read != nil {
				module.functions = module.read()
			}
			if base, ok := k.listedBase(&m, module.functions, origin); ok {
				functions = m.place(module.functions, base)
			}
		}
		if len(functions) == 0 {
			functions = m.place(k.functionsInFile(&m), 0)
		}
		if len(functions) == 0 {
			unnamed = append(unnamed, m.Name)
			continue
		}
		placed.modules[m.Name] = &loadedModule{names: []string{m.Name}, bounds: kallsyms.Range{Start: m.Start, End: m.End}, functions: functions}
	}
	if len(unnamed) > 0 && k.list != nil {
		slices.Sort(unnamed)
		k.options.Warn("frames in the modules %s have no names, because their recorded builds were not found; give the recorded machine's /proc/kallsyms with --kallsyms",
			strings.Join(unnamed[:min(len(unnamed), 16)], ", "))
	}
	return placed
}

// listedBase returns where a module begins in a list, unless that may have another build of it.
func (k *Table) listedBase(m *RecordedModule, functions kallsyms.Table, origin listOrigin) (base uint64, ok bool) {
	const pageSize = 4096
	if len(functions) == 0 {
		return 0, false
	} else if origin == fromUser {
		// A module's code begins on a page, and nearly always with a symbol.
		first := functions[0].From
		if first-m.Start < pageSize {
			return m.Start, true
		}
		return first, first%pageSize == 0
	}
	var size uint64
	for line := range strings.Lines(k.host.read("proc/modules")) {
		if fields := strings.Fields(line); len(fields) >= 6 && fields[0] == m.Name {
			_, _ = fmt.Sscan(fields[1]+" "+fields[5], &size, &base)
		}
	}
	if m.BuildID != "" {
		return base, base != 0 && k.host.moduleBuildID(m.Name) == m.BuildID
	}
	// Older releases of perf end a module where the next one begins.
	return base, k.host.bootID != "" && m.IsUnchanged && base == m.Start && m.End-m.Start >= size-min(size, 1)
}

// place returns copies of the functions of a module that began at base, moved to where the recording had them.
func (m *RecordedModule) place(functions kallsyms.Table, base uint64) (placed kallsyms.Table) {
	for _, f := range functions {
		if f.From < base || f.Addr-base >= m.End-m.Start {
			continue
		}
		slide, symbol := m.Start-base, f.Clone()
		symbol.Addr += slide
		placed = append(placed, kallsyms.Function{Symbol: symbol, From: f.From + slide, End: min(f.End+slide, m.End)})
	}
	return placed
}

// functionsInFile returns the functions in the .text of a file with a module's build ID, by their offsets from the module's start.
func (k *Table) functionsInFile(m *RecordedModule) (functions kallsyms.Table) {
	if m.BuildID == "" {
		return nil
	}
	for _, path := range append(debugfile.InPerfCache(k.options.DebugDirs, m.BuildID, "elf"), m.Path) {
		if file, err := elffile.OpenPackedAs(path, filepath.Ext(m.Path)); err == nil && file.BuildID == m.BuildID {
			if functions = textFunctions(file); len(functions) > 0 {
				return functions
			}
		}
	}
	finder := debugfile.Finder{Dirs: k.options.DebugDirs, Servers: k.options.Servers, Warn: k.options.Warn, UsesPerfCache: true}
	if file := finder.ByBuildID(m.BuildID, k.modulePaths()[m.Name]...); file != nil {
		return textFunctions(file)
	}
	return nil
}

// textFunctions reads only a module's first section of code. The kernel puts that at its start, and may resize those after it.
func textFunctions(file *elffile.File) (functions kallsyms.Table) {
	const maxName, code = 511, elf.SHF_ALLOC | elf.SHF_EXECINSTR
	first := slices.IndexFunc(file.Sections, func(s elf.SectionHeader) bool {
		return s.Flags&code == code && (s.Size > 0 || strings.Contains(s.Name, "plt")) && !strings.HasPrefix(s.Name, ".init")
	})
	if file.Type != elf.ET_REL || first < 0 || file.Sections[first].Name != ".text" {
		return nil
	}
	// A file that cannot be read has no functions.
	_ = file.Guard(func() error {
		symbols, err := file.Symbols(elf.SHT_SYMTAB)
		for i := range min(symbols.Len(), kallsyms.MaxSymbols) {
			if s := symbols.At(i); int(s.Section) == first && s.Type == elf.STT_FUNC && s.Value+s.Size > s.Value {
				symbol := &kallsyms.Symbol{Name: string(symbols.Name(s, maxName)), Addr: s.Value, Type: 't'}
				functions = append(functions, kallsyms.Function{Symbol: symbol, From: s.Value, End: s.Value + s.Size})
			}
		}
		return err
	})
	slices.SortStableFunc(functions, func(a, b kallsyms.Function) int { return cmp.Compare(a.Addr, b.Addr) })
	var end uint64
	return slices.DeleteFunc(functions, func(f kallsyms.Function) bool {
		overlaps := f.Addr < end
		end = max(end, f.End)
		return overlaps || !f.IsFunction()
	})
}

// unlisted says what the recording itself knows of an address that no symbol holds.
func (k *Table) unlisted(addr uint64, hole Symbol) Symbol {
	r := k.recorded
	after := sort.Search(len(r.Modules), func(i int) bool { return r.Modules[i].Start > addr })
	if after > 0 && addr < r.Modules[after-1].End {
		m := &r.Modules[after-1]
		return Symbol{Start: m.Start, Modules: []string{m.Name}, Kind: modules.Loadable, Unlisted: true, loadable: &moduleBuild{name: m.Name, buildID: m.BuildID}}
	}
	if r.isUnlisted && addr >= r.Start && (r.End == 0 || addr < r.End) {
		return Symbol{Start: r.Start, Unlisted: true}
	}
	return hole
}

func (k *Table) moduleBuildID(name string) string {
	if k.recorded != nil {
		at := slices.IndexFunc(k.recorded.Modules, func(m RecordedModule) bool { return m.Name == name })
		if at >= 0 && k.recorded.Modules[at].BuildID != "" {
			return k.recorded.Modules[at].BuildID
		} else if k.host.bootID == "" {
			return ""
		}
	}
	return k.host.moduleBuildID(name)
}
