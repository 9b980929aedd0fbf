package modules

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/ulikunitz/xz"

	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
	"github.com/kprof/kprof/internal/symtab/kernel/srcindex"
)

// BenchmarkReordered scores inference on reorderings of the kernel in the folder KPROF_KERNEL.
// Each row pools six layouts: three places, with and without padding. The path must be absolute.
func BenchmarkReordered(b *testing.B) {
	dir := os.Getenv("KPROF_KERNEL")
	if dir == "" {
		b.Skip("set KPROF_KERNEL to a folder with kallsyms.xz, truth.tsv.xz and modules.builtin")
	}
	listed := readKnownKernel(b, dir)
	for i, k := range []knownKernel{listed, {text: listed.text, init: listed.init}} {
		source := [...]string{"builtin", "bare"}[i]
		b.Run(source+"/ordinary", func(b *testing.B) { reportScores(b, k, 0, nil) })
		for _, p := range pickers {
			for _, percent := range []int{1, 5, 20} {
				b.Run(fmt.Sprintf("%s/%s/%d%%", source, p.name, percent), func(b *testing.B) { reportScores(b, k, percent, p.pick) })
			}
		}
	}
}

func reportScores(b *testing.B, k knownKernel, percent int, pick picker) {
	var moved, rest score
	var seed uint64
	for b.Loop() {
		for range 6 {
			seed++
			r := reordering{percent: percent, place: float64(seed%3) / 2, pick: pick, padded: seed%2 == 0, seed: seed}
			scoreReordered(b, srcindex.Embedded(), k, r, &moved, &rest)
		}
	}
	b.ReportMetric(0, "ns/op") // The time is mostly the simulation's, so it is hidden.
	if percent > 0 {
		b.ReportMetric(moved.precision(), "moved-precision")
		b.ReportMetric(moved.recall(), "moved-recall")
	}
	b.ReportMetric(rest.precision(), "rest-precision")
	b.ReportMetric(rest.recall(), "rest-recall")
}

// readKnownKernel reads a folder with kallsyms.xz, modules.builtin and truth.tsv.xz. The last has a line for each function
// to score: its address in hex, its name, and its modules (sorted and joined by +, or empty), separated by TABs.
func readKnownKernel(t testing.TB, dir string) (k knownKernel) {
	list, err := kallsyms.Parse(bytes.NewReader(readFile(t, dir, "kallsyms.xz")))
	if err != nil {
		t.Fatal(err)
	}
	if k.builtin, err = ReadBuiltin(bytes.NewReader(readFile(t, dir, "modules.builtin"))); err != nil {
		t.Fatal(err)
	}
	truth := map[uint64]string{}
	for line := range strings.Lines(string(readFile(t, dir, "truth.tsv.xz"))) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		addr, err := strconv.ParseUint(fields[0], 16, 64)
		if err != nil || len(fields) != 3 {
			t.Fatalf("truth.tsv.xz: want an address, a name and modules, got %q", line)
		}
		truth[addr] = fields[2]
	}
	functions, _ := list.Functions()
	for _, f := range functions {
		modules, known := truth[f.Addr]
		function := knownFunction{name: f.Name, modules: modules, size: f.End - f.Addr}
		if known {
			k.text = append(k.text, function)
		} else if f.Addr >= list.Text.End {
			k.init = append(k.init, function)
		}
	}
	return k
}

// readFile returns a file's content, unpacked if its name ends in .xz.
func readFile(t testing.TB, dir, name string) []byte {
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	if filepath.Ext(name) != ".xz" {
		return data
	}
	unpacked, err := xz.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = io.ReadAll(unpacked)
	}
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return data
}
