// Package folded writes FlameGraph's folded format: a line for each stack, with its frames from the root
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

// Name is the name of a frame, escaped so that it cannot be taken for a separator or a count.
type Name string

// FlameGraph takes a number at the end of a line's last name for a second count.
var trailingNumber = regexp.MustCompile(`\s([\d.]+\s*)$`)

// Escape makes a Name of printable text, such as a process's name.
func Escape(name string) Name {
	name = strings.ReplaceAll(name, ";", `\x3b`)
	if strings.Contains(name, " ") {
		name = trailingNumber.ReplaceAllString(name, `\x20$1`)
	}
	return Name(name)
}

// Function names a function in a module, which is a value of schema.LabelModule or "" for a frame that is not code.
// It follows FlameGraph's conventions: module`function as from DTrace, and _[k] after kernel code.
func Function(name, module string) Name {
	switch module {
	case "", schema.ModuleUser:
		return Escape(name)
	case schema.ModuleCore:
		return Escape(name) + "_[k]"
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
