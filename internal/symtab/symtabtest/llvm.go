// Package symtabtest checks source lines against llvm-symbolizer.
package symtabtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/symtab"
)

// ReportAgreement compares whole inline chains with llvm-symbolizer's.
func ReportAgreement(b *testing.B, object string, addresses []uint64, linesOf func(uint64) []symtab.Line) {
	var input strings.Builder
	for _, addr := range addresses {
		fmt.Fprintf(&input, "%#x\n", addr)
	}
	symbolizer := exec.Command(testenv.Tool(b, cmp.Or(os.Getenv("LLVM_SYMBOLIZER"), "llvm-symbolizer-19")), "--output-style=JSON", "--no-demangle", "--obj", object)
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
			if lines := linesOf(addr); sameLines(lines, answer.Symbol) {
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
func sameLines(ours []symtab.Line, theirs []llvmFrame) bool {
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
