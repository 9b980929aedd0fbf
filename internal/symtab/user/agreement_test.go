package user

import (
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/objfile/source/sourcetest"
	"github.com/kprof/kprof/internal/symtab"
)

// BenchmarkUserLinesAgree needs a large program or library with DWARF.
func BenchmarkUserLinesAgree(b *testing.B) {
	file, err := elffile.Open(os.Getenv("KPROF_BINARY"))
	if err != nil {
		b.Skip("set KPROF_BINARY")
	}
	text, random := file.Section(".text"), rand.New(rand.NewPCG(1, 1))
	addresses := make([]uint64, 10000)
	for i := range addresses {
		addresses[i] = text.Addr + random.Uint64N(text.Size)
	}
	slices.Sort(addresses)
	binary := NewBinary(file, BinaryOptions{Warn: b.Errorf})
	sourcetest.ReportAgreement(b, file.Name, addresses, func(address uint64) []symtab.Line { return binary.Lookup(address).Lines })
}
