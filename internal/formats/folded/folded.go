// Package folded reads and writes FlameGraph's folded format: a line for each stack, with its frames from the root
// joined by semicolons, and then its count.
package folded

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/schema"
)

// Name is the name of a frame, escaped so that it cannot be taken for a separator, a count, a comment or an annotation.
type Name string

// FlameGraph takes a number at the end of a line's last name for a second count.
var trailingNumber = regexp.MustCompile(`\s([\d.]+\s*)$`)

// Escape makes a Name of printable text, such as a process's name.
func Escape(name string) Name {
	name = strings.ReplaceAll(name, ";", `\x3b`)
	if strings.Contains(name, " ") {
		name = trailingNumber.ReplaceAllString(name, `\x20$1`)
	}
	if bare, mark := cutMark(name); mark != 0 {
		name = bare + `_\x5b` + name[len(name)-2:]
	}
	if rest, ok := strings.CutPrefix(name, "# "); ok {
		name = `\x23 ` + rest
	}
	return Name(name)
}

var unescaper = strings.NewReplacer(`\x3b`, ";", `\x20`, " ", `\x5b`, "[", `\x23`, "#", `\x60`, "`")

func unescape(name string) string { return unescaper.Replace(name) }

// Function names a function in a module, which is a value of schema.LabelModule or "" for a frame that is not code.
// It follows FlameGraph's conventions: module`function as from DTrace, and _[k] after kernel code.
func Function(name, module string) Name {
	switch module {
	case "", schema.ModuleUser:
		return Escape(strings.ReplaceAll(name, "`", `\x60`))
	case schema.ModuleCore:
		return Function(name, "") + "_[k]"
	}
	return Escape(module+"`"+name) + "_[k]"
}

// Stacks adds up the counts of equal stacks. The zero value is empty and ready to use.
type Stacks struct {
	counts map[string]int64
	line   []byte // scratch space for Add
}

// Add counts a stack, whose root comes first. It does not keep the slice.
func (s *Stacks) Add(frames []Name, count int64) {
	if s.counts == nil {
		s.counts = map[string]int64{}
	}
	s.line = s.line[:0]
	for i, frame := range frames {
		if i > 0 {
			s.line = append(s.line, ';')
		}
		s.line = append(s.line, frame...)
	}
	s.counts[string(s.line)] += count
}

// Write writes the stacks in sorted order, with each count divided by unit.
// Each remainder is carried to the next line, so that rounding does not change the sum.
func (s *Stacks) Write(w io.Writer, unit int64) error {
	out := bufio.NewWriter(w)
	var carried int64
	for _, line := range slices.Sorted(maps.Keys(s.counts)) {
		carried += s.counts[line]
		if carried >= unit {
			fmt.Fprintln(out, line, carried/unit)
			carried %= unit
		}
	}
	return out.Flush()
}

// WriteThousandths is Write for counts in thousandths, which it writes with their fractions.
func (s *Stacks) WriteThousandths(w io.Writer) error {
	out := bufio.NewWriter(w)
	for _, line := range slices.Sorted(maps.Keys(s.counts)) {
		fmt.Fprintf(out, "%s %d.%03d\n", line, s.counts[line]/1000, s.counts[line]%1000)
	}
	return out.Flush()
}
