// Package user names the addresses of programs, libraries and generated code.
package user

import (
	"github.com/kprof/kprof/internal/objfile/dwarfline"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/objfile/gopcln"
	"github.com/kprof/kprof/internal/symtab"
)

// BinaryOptions gives a Binary what it may draw on beside its own file. Only Warn is required.
type BinaryOptions struct {
	Go *gopcln.Table
	// Function gives a function's bounds from the unwind table.
	Function func(address uint64) (start, end uint64, ok bool)
	// DebugFile finds the separate debug file, and Supplement a debug file's dwz supplement. Either may return nil.
	DebugFile  func() *elffile.File
	Supplement func(*elffile.File) *elffile.File
	// Split finds the .dwo and .dwp files.
	Split   dwarfline.SplitFiles
	NoLines bool
	Warn    func(format string, args ...any)
}

// Binary names the virtual addresses of a program or library. It is for one goroutine at a time.
type Binary struct {
	file    *elffile.File
	options BinaryOptions

	loaded    bool
	functions functionIndex
	stubs     stubNames
	lines     *dwarfline.Table
	debugFile *elffile.File
}

// NewBinary reads nothing until the first lookup.
func NewBinary(file *elffile.File, options BinaryOptions) *Binary {
	return &Binary{file: file, options: options}
}

// Lookup names an address. It never fails: a damaged part of the file loses only the names that it held.
// Looking addresses up in ascending order is fastest.
func (b *Binary) Lookup(address uint64) symtab.Symbol {
	var symbol symtab.Symbol
	b.attempt(b.file, "its functions have no names", func() error {
		symbol = b.lookup(address)
		return nil
	})
	if symbol.Size == 0 {
		symbol.Start = address
	}
	if symbol.Name == "" {
		symbol.Name, symbol.Verbatim = symtab.Unnamed(b.file.Name, symbol.Start), true
	}
	return symbol
}

func (b *Binary) lookup(address uint64) symtab.Symbol {
	if b.options.Go != nil {
		if f, ok := b.options.Go.Find(address); ok {
			symbol := symtab.Symbol{Name: f.Name(), Start: f.Start, Size: f.End - f.Start, Verbatim: true}
			if !b.options.NoLines {
				symbol.Lines = f.Lines(address)
			}
			return symbol
		}
	}
	if !b.loaded {
		b.loaded = true
		b.load()
	}

	symbol, sized := b.functions.find(address)
	if symbol.Name == "" {
		symbol, sized = b.stubs.find(b.file, &b.functions, address), true
	}
	if (symbol.Name == "" || !sized) && b.options.Function != nil {
		// A symbol with no size must not lend its name to the functions after it.
		if start, end, ok := b.options.Function(address); ok && (symbol.Name == "" || start > symbol.Start) {
			symbol = symtab.Symbol{Start: start, Size: end - start}
		}
	}
	if b.lines != nil {
		b.attempt(b.debugFile, "some of its lines are missing", func() (err error) {
			symbol.Lines, err = b.lines.Lookup(address)
			return err
		})
	}
	if symbol.Name == "" && symbol.Lines != nil {
		symbol.Name = symbol.Lines[len(symbol.Lines)-1].Function
	}
	return symbol
}

func (b *Binary) load() {
	if b.file.Damage != nil {
		b.options.Warn("%s: %v; only its exported functions have names", b.file.Name, b.file.Damage)
	}
	b.debugFile = b.file
	if !dwarfline.Has(b.file) && b.options.DebugFile != nil {
		if separate := b.options.DebugFile(); separate != nil {
			b.debugFile = separate
		}
	}
	b.loadFunctions()
	if b.options.NoLines || !dwarfline.Has(b.debugFile) {
		return
	}
	b.attempt(b.debugFile, "its frames have no lines", func() (err error) {
		var supplement *elffile.File
		if b.options.Supplement != nil {
			supplement = b.options.Supplement(b.debugFile)
		}
		if b.lines, err = dwarfline.New(b.debugFile, supplement); err == nil {
			b.lines.Split = b.options.Split
		}
		return err
	})
}

func (b *Binary) loadFunctions() {
	const consequence = "some of its functions have no names"
	b.attempt(b.file, consequence, func() error { return b.functions.addDynamic(b.file) })
	b.attempt(b.file, consequence, func() error { return b.functions.addStatic(b.file) })
	if b.debugFile != b.file && b.file.Section(".symtab") == nil {
		b.attempt(b.debugFile, consequence, func() error { return b.functions.addStatic(b.debugFile) })
	}
	if b.debugFile.Section(".symtab") == nil {
		b.attempt(b.file, consequence, func() error {
			inner, err := b.file.MiniDebugInfo()
			if inner == nil {
				return err
			}
			return b.functions.addStatic(inner)
		})
	}
	b.functions.sort()
}

func (b *Binary) attempt(file *elffile.File, consequence string, read func() error) {
	if err := file.Guard(read); err != nil {
		b.options.Warn("%s: %v; %s", file.Name, err, consequence)
	}
}
