package debuginfo

import (
	"debug/elf"
	"errors"
	"fmt"
	"math"
	"path"
	"strings"

	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
)

const maxSymbolName = 511

// Vmlinux is the debug file of a kernel image.
type Vmlinux struct {
	Source
	// Release is what uname -r prints on that kernel, or "".
	Release string
	symbols *kallsyms.List // its code, at the addresses it was linked at
}

// OpenVmlinux matches a debug file to a kernel's symbols, and fails if it is from another build.
// buildID is that kernel's, or "" if it is unknown.
func OpenVmlinux(file *elffile.File, list *kallsyms.List, buildID string) (*Vmlinux, error) {
	if buildID != "" && file.BuildID != "" && file.BuildID != buildID {
		return nil, fmt.Errorf("from another build: its build ID is %s, and the kernel's is %s", file.BuildID, buildID)
	}
	v := &Vmlinux{Source: Source{file: file}}
	if err := file.Guard(v.readSymbols); err != nil {
		return nil, err
	}
	back, err := list.Slide(v.symbols)
	if err != nil {
		return nil, fmt.Errorf("from another build than the kernel's symbols: %w", err)
	}
	v.slide = -back
	return v, nil
}

// ListVmlinux returns the functions of a kernel's file, at the addresses that it was linked at.
func ListVmlinux(file *elffile.File) (*kallsyms.List, error) {
	v := &Vmlinux{Source: Source{file: file}}
	err := file.Guard(v.readSymbols)
	return v.symbols, err
}

func (v *Vmlinux) readSymbols() error {
	table, err := v.file.Symbols(elf.SHT_SYMTAB)
	if err != nil {
		return err
	}
	if table.Len() == 0 {
		return errors.New("no symbols in it")
	}
	if table.Len() > kallsyms.MaxSymbols {
		return fmt.Errorf("more than %d symbols, which no kernel has", kallsyms.MaxSymbols)
	}
	var symbols []kallsyms.Symbol
	for i := range table.Len() {
		s := table.At(i)
		switch name := table.Name(s, maxSymbolName); {
		case isCode(v.file, s) && len(name) > 0 && name[0] != '$' || string(name) == "_stext":
			symbols = append(symbols, kallsyms.Symbol{Name: string(name), Addr: s.Value, Size: uint32(min(s.Size, math.MaxUint32)), Type: 't'})
		case string(name) == "_text" || string(name) == "_etext" || string(name) == "_edata":
			symbols = append(symbols, kallsyms.Symbol{Name: string(name), Addr: s.Value, Type: 'd'})
		case string(name) == "linux_banner":
			if words := strings.Fields(string(elffile.CString(v.file.Memory(s.Value), 0, 128))); len(words) > 2 && !strings.Contains(words[2], "/") {
				v.Release = words[2]
			}
		}
	}
	v.symbols = kallsyms.NewList(symbols)
	return nil
}

func isCode(file *elffile.File, s elffile.Symbol) bool {
	return s.Type != elf.STT_SECTION && int(s.Section) < len(file.Sections) && file.Sections[s.Section].Flags&elf.SHF_EXECINSTR != 0
}

// Trim ends each function at its true size, so that what follows it is seen to be a hole.
func (v *Vmlinux) Trim(functions kallsyms.Table) {
	for i := range functions {
		f := &functions[i]
		var size uint32
		for _, alias := range v.symbols.At(f.Addr - v.slide) {
			if alias.Name == f.Name {
				size = max(size, alias.Size)
			}
		}
		if size > 0 {
			f.End = f.Addr + min(uint64(size), f.End-f.Addr)
		}
	}
}

// Units returns the file of the source tree that each function was compiled from, or "".
func (v *Vmlinux) Units(functions kallsyms.Table) ([]string, error) {
	units := make([]string, len(functions))
	return units, v.read(func() error {
		next := 0
		for unit := range v.table.Units() {
			name, _, _ := strings.Cut(unit.Name, "/@/") // rustc adds the name of its own unit
			name = v.inTree(name)
			if path.IsAbs(name) || strings.HasPrefix(name, "../") {
				continue
			}
			for ; next < len(functions) && functions[next].Addr-v.slide < unit.End; next++ {
				if functions[next].Addr-v.slide >= unit.Start {
					units[next] = name
				}
			}
		}
		return nil
	})
}
