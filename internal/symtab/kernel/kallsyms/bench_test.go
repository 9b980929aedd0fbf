package kallsyms

import (
	"bytes"
	"os"
	"testing"
)

// BenchmarkLoad is kprof's own cost of loading the running kernel's symbols, without the kernel's cost of printing them.
func BenchmarkLoad(b *testing.B) {
	data, err := os.ReadFile("/proc/kallsyms")
	if err != nil {
		b.Skip(err)
	}
	b.SetBytes(int64(len(data)))
	b.ReportAllocs()
	for b.Loop() {
		list, err := Parse(bytes.NewReader(data))
		if err != nil {
			b.Skip(err)
		}
		list.Functions()
	}
}
