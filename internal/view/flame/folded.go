package flame

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
)

// FlameGraph takes a number at the end of a line's last name for a second count.
var trailingNumber = regexp.MustCompile(`\s([\d.]+\s*)$`)

// WriteFolded writes a line a stack: its process and frames from the root, then its count.
// The count is of samples, or of microseconds where waiting is weighed.
func (g *Graph) WriteFolded(w io.Writer) error {
	counts := map[string]int64{}
	names := map[*stacks.Frame]string{}
	var line []byte
	for _, stack := range g.set.Stacks {
		count := g.value.Of(stack.Weight)
		if g.value == stacks.CPU && g.set.HasSamples {
			count = stack.Samples
		}
		if count == 0 {
			continue
		}
		line = append(line[:0], foldedText(stack.Process)...)
		for _, frame := range slices.Backward(stack.Frames) {
			if names[frame] == "" {
				names[frame] = foldedName(frame.Function)
			}
			line = append(append(line, ';'), names[frame]...)
		}
		if stack.State != "" {
			line = append(append(line, ';'), foldedText(stateName(stack))...)
		}
		counts[string(line)] += count
	}

	unit := int64(1)
	if g.value != stacks.CPU {
		unit = 1000
	}
	out := bufio.NewWriter(w)
	var carried int64 // so that rounding does not change the sum
	for _, line := range slices.Sorted(maps.Keys(counts)) {
		carried += counts[line]
		if carried >= unit {
			fmt.Fprintln(out, line, carried/unit)
			carried %= unit
		}
	}
	return out.Flush()
}

// foldedName follows FlameGraph's habits: module`function as from DTrace, and _[k] after kernel code.
func foldedName(function stacks.Function) string {
	switch {
	case !function.InKernel():
		return foldedText(function.Name)
	case function.Module == schema.ModuleCore:
		return foldedText(function.Name) + "_[k]"
	}
	return foldedText(function.Module+"`"+function.Name) + "_[k]"
}

func foldedText(name string) string {
	name = strings.ReplaceAll(name, ";", `\x3b`)
	if strings.Contains(name, " ") {
		return trailingNumber.ReplaceAllString(name, `\x20$1`)
	}
	return name
}
