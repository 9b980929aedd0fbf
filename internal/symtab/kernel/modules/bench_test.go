package modules

import (
	"cmp"
	"os"
	"testing"

	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
	"github.com/kprof/kprof/internal/symtab/kernel/srcindex"
)

// BenchmarkInfer is what attribution adds to a run, on the running kernel or on the file in KPROF_KALLSYMS.
func BenchmarkInfer(b *testing.B) {
	file, err := os.Open(cmp.Or(os.Getenv("KPROF_KALLSYMS"), "/proc/kallsyms"))
	if err != nil {
		b.Skip(err)
	}
	defer file.Close()
	list, err := kallsyms.Parse(file)
	if err != nil {
		b.Skip(err)
	}
	functions, _ := list.Functions()
	b.ReportAllocs()
	for b.Loop() {
		Infer(srcindex.Embedded(), functions, nil).Map()
	}
	b.ReportMetric(float64(len(functions)), "functions")
}
