package debuginfo

import (
	"debug/elf"
	"errors"
	"fmt"

	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
)

// OpenModule matches a .ko file to the functions of a loaded module, and fails if it is from another build.
// The kernel places each section by itself, and every function in a section must agree on where.
func OpenModule(file *elffile.File, functions kallsyms.Table) (*Source, error) {
	const repeated = 0
	addresses := map[string]uint64{}
	for _, f := range functions {
		if _, seen := addresses[f.Name]; seen {
			addresses[f.Name] = repeated
		} else {
			addresses[f.Name] = f.Addr
		}
	}
	s := &Source{file: file, bases: map[elf.SectionIndex]uint64{}}
	return s, file.Guard(func() error {
		table, err := file.Symbols(elf.SHT_SYMTAB)
		if err != nil {
			return err
		}
		// A name that is in the file twice may be loaded once, since init text is dropped.
		places := map[string][]elffile.Symbol{}
		for i := range table.Len() {
			symbol := table.At(i)
			name := table.Name(symbol, maxSymbolName)
			if _, loaded := addresses[string(name)]; loaded && isCode(file, symbol) {
				places[string(name)] = append(places[string(name)], symbol)
			}
		}
		if file.Type != elf.ET_REL || len(places) < len(addresses) {
			return errors.New("from another build: it lacks some of the module's functions")
		}
		for _, f := range functions {
			if addresses[f.Name] == repeated || len(places[f.Name]) > 1 {
				continue
			}
			symbol := places[f.Name][0]
			if base, known := s.bases[symbol.Section]; known && base != f.Addr-symbol.Value {
				return fmt.Errorf("from another build: %s is in another place", f.Name)
			}
			s.bases[symbol.Section] = f.Addr - symbol.Value
		}
		return nil
	})
}
