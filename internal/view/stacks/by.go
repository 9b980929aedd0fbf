package stacks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/schema"
)

// By names a Grouping on the command line. Any name but those below is that of a label.
type By string

// The groupings that are more than a label.
const (
	ByModule    By = "module"
	BySubsystem By = "subsystem"
	ByFunction  By = "function"
	ByProcess   By = "process"
	ByCallSite  By = "callsite"
)

var groupings = map[By]Grouping{
	ByModule: byModule, BySubsystem: bySubsystem, ByFunction: byFunction, ByProcess: byProcess, ByCallSite: byCallSite,
}

// ByLabels are the labels that a table can be grouped by.
var ByLabels = []By{
	schema.LabelContext, schema.LabelSyscall, schema.LabelSoftirq, schema.LabelWorkqueue, schema.LabelCause, schema.LabelState, schema.LabelWaker,
}

// ByNames lists every grouping, for a message.
func ByNames() string {
	var names []string
	for _, by := range append([]By{ByModule, BySubsystem, ByFunction, ByProcess, ByCallSite}, ByLabels...) {
		names = append(names, string(by))
	}
	return strings.Join(names, ", ")
}

// ParseBy checks the name of a grouping.
func ParseBy(name string) (By, error) {
	if by := By(name); by.IsLabel() && !slices.Contains(ByLabels, by) {
		return "", fmt.Errorf("%q is not one of %s", name, ByNames())
	}
	return By(name), nil
}

// Grouping returns the grouping of that name.
func (b By) Grouping() Grouping {
	if !b.IsLabel() {
		return groupings[b]
	}
	return func(stack *Stack, _ func(Key)) Key { return Key{Name: cmp.Or(stack.Label(string(b)), None)} }
}

// IsLabel reports whether the rows are the values of a label.
func (b By) IsLabel() bool { return groupings[b] == nil }

// IsFlat reports whether each stack is in one row only, so that a row's total is its self.
func (b By) IsFlat() bool { return b == ByProcess || b.IsLabel() }

// Value returns what to weigh when the user has not said: off-CPU time for a label that only waits have, or else "".
func (b By) Value() Value {
	if b == schema.LabelState || b == schema.LabelWaker {
		return OffCPU
	}
	return ""
}
