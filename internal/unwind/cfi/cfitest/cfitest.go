// Package cfitest loads a small program of each architecture, and its stacks as recorded at nearly every instruction.
package cfitest

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/kprof/kprof/internal/objfile/cursor"
	"github.com/kprof/kprof/internal/unwind"
)

// LoadAddress is where the programs' code, which starts at the file's start, was mapped.
const LoadAddress = 0x400000

// Recording is a program and its stacks, in the order of their leaves' addresses.
type Recording struct {
	Image  []byte
	Walker unwind.Walker
	Stacks []Stack
}

// Stack is the program's registers and stack bytes at one moment.
type Stack struct {
	Registers unwind.Registers
	Stack     unwind.Stack
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Load takes amd64 or arm64.
func Load(arch string) Recording {
	_, source, _, _ := runtime.Caller(0)
	path := filepath.Join(filepath.Dir(source), "..", "testdata", arch)
	r := Recording{Image: must(os.ReadFile(path + ".elf")), Walker: unwind.Walker{Arch: unwind.AMD64, AddressMask: ^uint64(0)}}
	// This is the order of struct sigcontext, in DWARF's numbers. The pc comes after.
	order := []uint8{8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7}
	if arch == "arm64" {
		r.Walker, order = unwind.Walker{Arch: unwind.ARM64, AddressMask: 1<<48 - 1}, nil
		for register := range uint8(32) {
			order = append(order, register)
		}
	}
	packed := must(os.ReadFile(path + ".stacks.gz"))
	for c := (cursor.Cursor{Data: must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(packed)))))}); len(c.Data) > 0; {
		var s Stack
		for _, register := range order {
			s.Registers.Set(register, c.Unsigned(8))
		}
		s.Registers.PC = c.Unsigned(8)
		s.Stack = unwind.Stack{Base: c.Unsigned(8), Bytes: c.Take(c.Unsigned(8))}
		r.Stacks = append(r.Stacks, s)
	}
	slices.SortFunc(r.Stacks, func(a, b Stack) int { return cmp.Compare(a.Registers.PC, b.Registers.PC) })
	return r
}
