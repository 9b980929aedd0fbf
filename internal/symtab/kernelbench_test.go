package symtab

import (
	"cmp"
	"debug/elf"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kprof/kprof/internal/testenv"
)

// These need a real kernel's debug file and System.map, as in Debian's linux-image-*-dbg.
func realKernel(b *testing.B) KernelOptions {
	options := KernelOptions{Vmlinux: os.Getenv("KPROF_VMLINUX"), Kallsyms: os.Getenv("KPROF_KALLSYMS"), Warn: b.Errorf}
	if options.Vmlinux == "" || options.Kallsyms == "" {
		b.Skip("set KPROF_VMLINUX and KPROF_KALLSYMS")
	}
	return options
}

func loadWithAddresses(b *testing.B, options KernelOptions, count int) (*Kernel, []uint64) {
	k, err := LoadKernel(options)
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

// BenchmarkKernelLinesAgree compares whole inline chains with llvm-symbolizer's.
func BenchmarkKernelLinesAgree(b *testing.B) {
	options := realKernel(b)
	k, addresses := loadWithAddresses(b, options, 10000)
	if linked, _ := k.list.Address("_stext"); linked != linkedText(b, options.Vmlinux) {
		b.Skip("KPROF_KALLSYMS must be the System.map")
	}
	var input strings.Builder
	for _, addr := range addresses {
		fmt.Fprintf(&input, "%#x\n", addr)
	}
	symbolizer := exec.Command(testenv.Tool(b, cmp.Or(os.Getenv("LLVM_SYMBOLIZER"), "llvm-symbolizer-19")), "--output-style=JSON", "--no-demangle", "--obj", options.Vmlinux)
	symbolizer.Stdin = strings.NewReader(input.String())
	output, err := symbolizer.Output()
	if err != nil {
		b.Fatal(err)
	}
	answers := strings.Split(string(output), "\n")
	agree := 0
	for b.Loop() {
		agree = 0
		for i, addr := range addresses {
			var answer struct{ Symbol []llvmFrame }
			if err := json.Unmarshal([]byte(answers[i]), &answer); err != nil {
				b.Fatal(err)
			}
			symbol, _ := k.Lookup(addr)
			if lines := k.Lines(symbol, addr); sameLines(lines, answer.Symbol) {
				agree++
			} else {
				b.Logf("%#x: %v, but llvm-symbolizer has %v", addr, lines, answer.Symbol)
			}
		}
	}
	b.ReportMetric(100*float64(agree)/float64(len(addresses)), "%agree")
}

type llvmFrame struct {
	FunctionName, FileName string
	Line                   int
}

// sameLines passes over the outermost name, which llvm-symbolizer takes from any alias in the symbol table.
func sameLines(ours []Line, theirs []llvmFrame) bool {
	if len(ours) == 0 {
		return len(theirs) == 1 && theirs[0].Line == 0
	}
	if len(ours) != len(theirs) {
		return false
	}
	for i, line := range ours {
		if line.Line != theirs[i].Line || !strings.HasSuffix(path.Clean(theirs[i].FileName), line.File) ||
			i < len(ours)-1 && line.Function != theirs[i].FunctionName {
			return false
		}
	}
	return true
}

func linkedText(b *testing.B, vmlinux string) uint64 {
	file, err := elf.Open(vmlinux)
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	return file.Section(".text").Addr
}
