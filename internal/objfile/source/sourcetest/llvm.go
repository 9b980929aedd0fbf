// Package sourcetest lets tests check source lines against llvm-symbolizer.
package sourcetest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/objfile/source"
)

// ExpectAgreement fails unless linesOf gives each address of an object file the inline chain that llvm-symbolizer does.
func ExpectAgreement(t testing.TB, object string, addresses []uint64, linesOf func(uint64) []source.Line) {
	t.Helper()
	compare(t, addresses, symbolize(t, object, addresses), linesOf)
}

// ReportAgreement is ExpectAgreement for a benchmark. It times linesOf, and reports the share of addresses that agree.
func ReportAgreement(b *testing.B, object string, addresses []uint64, linesOf func(uint64) []source.Line) {
	b.Helper()
	answers, agree := symbolize(b, object, addresses), 0
	for b.Loop() {
		agree = compare(b, addresses, answers, linesOf)
	}
	b.ReportMetric(100*float64(agree)/float64(len(addresses)), "%agree")
}

// compare returns how many addresses agree, and fails the test if any does not.
func compare(t testing.TB, addresses []uint64, answers [][]llvmFrame, linesOf func(uint64) []source.Line) (agree int) {
	t.Helper()
	const maxShown = 10
	for i, address := range addresses {
		if lines := linesOf(address); sameLines(lines, answers[i]) {
			agree++
		} else if i-agree < maxShown {
			t.Logf("%#x: %v, but llvm-symbolizer has %v", address, lines, answers[i])
		}
	}
	if agree < len(addresses) {
		t.Errorf("%d of %d addresses disagree with llvm-symbolizer", len(addresses)-agree, len(addresses))
	}
	return agree
}

// symbolize returns llvm-symbolizer's frames for each address, innermost first.
func symbolize(t testing.TB, object string, addresses []uint64) [][]llvmFrame {
	t.Helper()
	var input strings.Builder
	for _, address := range addresses {
		fmt.Fprintf(&input, "%#x\n", address)
	}
	symbolizer := exec.Command(testenv.Tool(t, cmp.Or(os.Getenv("LLVM_SYMBOLIZER"), "llvm-symbolizer-19")), "--output-style=JSON", "--no-demangle", "--no-debuginfod", "--obj", object)
	symbolizer.Stdin = strings.NewReader(input.String())
	output, err := symbolizer.Output()
	if err != nil {
		t.Fatal(err)
	}
	decoder, answers := json.NewDecoder(bytes.NewReader(output)), make([][]llvmFrame, len(addresses))
	for i := range answers {
		var answer struct{ Symbol []llvmFrame }
		if err := decoder.Decode(&answer); err != nil {
			t.Fatal(err)
		}
		answers[i] = answer.Symbol
	}
	return answers
}

type llvmFrame struct {
	FunctionName, FileName string
	Line                   int
}

// sameLines passes over the outermost name, which llvm-symbolizer takes from any alias in the symbol table.
func sameLines(ours []source.Line, theirs []llvmFrame) bool {
	if len(ours) == 0 {
		return len(theirs) == 1 && theirs[0].Line == 0
	}
	if len(ours) != len(theirs) {
		return false
	}
	for i, line := range ours {
		if line.Line != theirs[i].Line || !strings.HasSuffix(path.Clean(theirs[i].FileName), strings.TrimPrefix(path.Clean(line.File), ".")) ||
			i < len(ours)-1 && line.Function != theirs[i].FunctionName {
			return false
		}
	}
	return true
}
