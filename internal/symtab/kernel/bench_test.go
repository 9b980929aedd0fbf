package kernel

import (
	"debug/elf"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/kprof/kprof/internal/objfile/source/sourcetest"
	"github.com/kprof/kprof/internal/symtab"
)

// These need a real kernel's debug file and System.map, as in Debian's linux-image-*-dbg.
func realKernel(b *testing.B) Options {
	options := Options{Vmlinux: os.Getenv("KPROF_VMLINUX"), Kallsyms: os.Getenv("KPROF_KALLSYMS"), Warn: b.Errorf}
	if options.Vmlinux == "" || options.Kallsyms == "" {
		b.Skip("set KPROF_VMLINUX and KPROF_KALLSYMS")
	}
	return options
}

func loadWithAddresses(b *testing.B, options Options, count int) (*Table, []uint64) {
	k, err := Load(options)
	if err != nil {
		b.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 1))
	start, end, _ := k.Text()
	var addresses []uint64
	for len(addresses) < count {
		addr := start + random.Uint64N(end-start)
		// Filler up to an alignment boundary is no code.
		if symbol, ok := k.Lookup(addr); ok && addr >= symbol.Start && symbol.End-symbol.Start < 64<<10 {
			addresses = append(addresses, addr)
		}
	}
	slices.Sort(addresses)
	return k, addresses
}

// BenchmarkKernelLines is harder than a 10 s profile, whose 2,000 samples share their frames and lie in a few hundred files.
func BenchmarkKernelLines(b *testing.B) {
	options := realKernel(b)
	for b.Loop() {
		k, addresses := loadWithAddresses(b, options, 3000)
		for _, addr := range addresses {
			symbol, _ := k.Lookup(addr)
			k.Lines(symbol, addr)
		}
	}
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(usage.Utime.Nano()+usage.Stime.Nano())/1e9/float64(b.N), "CPU-s/op")
	b.ReportMetric(float64(usage.Maxrss)/1024, "peak-MB")
}

func BenchmarkKernelLinesAgree(b *testing.B) {
	options := realKernel(b)
	k, addresses := loadWithAddresses(b, options, 10000)
	if linked, _ := k.list.Address("_stext"); linked != linkedText(b, options.Vmlinux) {
		b.Skip("KPROF_KALLSYMS must be the System.map")
	}
	sourcetest.ReportAgreement(b, options.Vmlinux, addresses, func(addr uint64) []symtab.Line {
		symbol, _ := k.Lookup(addr)
		return k.Lines(symbol, addr)
	})
}

func linkedText(b *testing.B, vmlinux string) uint64 {
	file, err := elf.Open(vmlinux)
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	return file.Section(".text").Addr
}
