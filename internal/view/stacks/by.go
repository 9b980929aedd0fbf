package stacks

import (
	"cmp"
	"errors"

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
	ByBinary    By = "binary"
	ByLine      By = "line"
	ByAddress   By = "address"
)

var groupings = map[By]Grouping{
	ByModule: byModule, BySubsystem: bySubsystem, ByFunction: byFunction, ByProcess: byProcess, ByCallSite: byCallSite,
	ByBinary: byBinary, ByLine: byLine, ByAddress: byAddress,
}

// ByLabels are the labels that every Builder keeps. A table can be grouped by any label that was kept.
var ByLabels = []By{
	schema.LabelContext, schema.LabelSyscall, schema.LabelSoftirq, schema.LabelWorkqueue, schema.LabelCause, schema.LabelState, schema.LabelWaker,
}

// ParseBy reads the name of a grouping. Only the profiles can say whether a label is there; see By.Check.
func ParseBy(name string) (By, error) {
	if name == "" {
		return "", errors.New("the name is empty; give module, function or a label")
	}
	return By(clean(name)), nil
}

// Check returns an error, which lists the choices, for a label that none of the sets has.
// It lets the labels that kprof records pass, since a recording may well have no stack with one of those.
func (b By) Check(sets ...*Set) error {
	if !b.IsLabel() || isRecordable(string(b)) {
		return nil
	}
	if err := CheckLabel(string(b), sets...); err != nil {
		return ChoiceError(err.Error() + "; --by also takes function, process, callsite, binary, line and address")
	}
	return nil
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
func (b By) IsFlat() bool { return b == ByProcess || b == ByAddress || b.IsLabel() }

// Value returns what to weigh when the user has not said: the event of a label that only one event has, or else "".
func (b By) Value() Value {
	switch b {
	case schema.LabelState, schema.LabelWaker, schema.LabelWakerPID:
		return OffCPU
	case schema.LabelLock, schema.LabelLockKind, schema.LabelLockState, schema.LabelLockSource, schema.LabelHolder, schema.LabelHolderPID:
		return Locks
	case schema.LabelSlab:
		return Allocs
	}
	return ""
}
