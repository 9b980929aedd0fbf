package report

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
)

// Longest lists single waits, the longest first. Its set must have kept the labels of LongestNeeds.
type Longest struct {
	set           *stacks.Set
	value         stacks.Value
	habits        stacks.Habits
	waits, stalls []stacks.Wait
}

// LongestNeeds reports whether the list reads a label.
func LongestNeeds(label string) bool { return label == schema.LabelThread || label == schema.LabelTID }

// NewLongest finds the waits off the CPU, or those for locks, in a set that was filtered from all. The value is named as for Set.Choose.
func NewLongest(set, all *stacks.Set, name stacks.Value) (*Longest, error) {
	value, err := set.Choose(name)
	switch {
	case err != nil:
		return nil, err
	case value.IsWaiting():
		value = value.Main()
	case name != "" && value != stacks.Wall:
		return nil, fmt.Errorf("--longest lists waits, and --value %s has none; give --value off-cpu or locks", set.Spelling(value))
	case set.Has(stacks.OffCPU):
		value = stacks.OffCPU
	case set.Has(stacks.Locks):
		value = stacks.Locks
	default:
		return nil, errors.New("the profile has no waits; record it with --timeline and --off-cpu or -e locks")
	}
	if value == stacks.OffCPU && !set.HasWaitCounts && !set.HasTimeline() {
		return nil, errors.New("the profile does not say how long its waits were; record it again with --timeline --off-cpu")
	}
	l := &Longest{set: set, value: value, habits: all.Habits(), waits: set.Longest(value)}
	for _, wait := range l.waits {
		if l.isStall(wait) {
			l.stalls = append(l.stalls, wait)
		}
	}
	return l, nil
}

func (l *Longest) isStall(wait stacks.Wait) bool {
	return wait.IsLong && l.habits.IsStall(wait.Stack, wait.Length)
}

type jsonWait struct {
	Start        *time.Duration `json:"start,omitempty"`
	Time         time.Time      `json:"time,omitzero"`
	Length       time.Duration  `json:"length"`
	Stall        bool           `json:"stall,omitempty"`
	Waits        int64          `json:"waits"`
	Process      string         `json:"process"`
	PID          int64          `json:"pid,omitempty"`
	Thread       string         `json:"thread"`
	TID          int64          `json:"tid,omitempty"`
	State        string         `json:"state"`
	Function     string         `json:"function"`
	Module       string         `json:"module"`
	UserFunction string         `json:"user_function,omitempty"`
	Waker        string         `json:"waker"`
	Lock         string         `json:"lock,omitempty"`
	LockKind     string         `json:"lock_kind,omitempty"`
	Holder       string         `json:"holder,omitempty"`
	// LinkedFunction is the waker's or the holder's.
	LinkedFunction string   `json:"linked_function,omitempty"`
	Stack          []string `json:"stack"`
}

func (l *Longest) describe(wait stacks.Wait) jsonWait {
	own, _ := userFunction(wait.Frames, isWrapperOrLock)
	d := jsonWait{
		Length: wait.Length, Stall: l.isStall(wait), Waits: wait.Count,
		Process: wait.Process, PID: wait.PID, Thread: wait.Label(schema.LabelThread), State: wait.State,
		Function: wait.Frames[wait.Leaf()].Name, Module: wait.Module, UserFunction: own.Name, Waker: wait.Label(schema.LabelWaker),
		Lock: wait.Label(schema.LabelLock), LockKind: wait.Label(schema.LabelLockKind), Holder: wait.Label(schema.LabelHolder),
	}
	d.TID, _ = strconv.ParseInt(wait.Label(schema.LabelTID), 10, 64)
	if d.Thread == "" {
		d.Thread = wait.Process
	}
	if l.value == stacks.Locks {
		d.State, d.Function = wait.Label(schema.LabelLockState), wait.Place(wait.Leaf()).Name
	}
	if wait.Waker != nil {
		d.LinkedFunction = ByWakingFunction(wait.Stack, nil).Name
	}
	if l.set.HasTimeline() {
		d.Start = &wait.Start
		if !l.set.Start.IsZero() {
			d.Time = l.set.Start.Add(wait.Start).UTC()
		}
	}
	for _, frame := range wait.Frames {
		d.Stack = append(d.Stack, frame.Name)
	}
	return d
}

// Write writes the table of waits.
func (l *Longest) Write(w io.Writer, o Options) error {
	lines := Header(l.set, l.value, o.Terminal)
	if len(l.waits) == 0 {
		return writeLines(w, append(lines, "", nothing(l.set, l.value)))
	}
	hint := "--from and --to cut any view to the time of a wait."
	if !l.set.HasTimeline() {
		hint = "With no timeline, a row is the mean of a thread's waits of about that length. record --timeline gives each long wait and its start."
	}
	if l.value == stacks.OffCPU && l.set.Has(stacks.Locks) {
		hint += " --value locks lists the waits for locks."
	}
	hints := o.Prose(Faint, hint)
	sections := []section{l.section("Longest waits", l.waits)}
	// Idle threads often have all of the longest waits.
	if len(l.stalls) > 0 && !l.isStall(l.waits[0]) {
		sections = append(sections, l.section("Stalls: waits far longer than is usual for their thread", l.stalls))
	}
	return writeLines(w, slices.Concat(lines, o.sections(o.Height-len(lines)-len(hints), sections...), hints))
}

func (l *Longest) section(title string, waits []stacks.Wait) section {
	return section{title: title, rows: len(waits), table: func(shown int) *Table { return l.table(waits[:shown]) }}
}

func (l *Longest) table(waits []stacks.Wait) *Table {
	table := &Table{columns: []column{
		{"START", number}, {"LENGTH", number}, {"WAITS", number}, {"TID", minor}, {"THREAD", name}, {"STATE", aside}, {"LOCK", name},
		{"FUNCTION", name}, {"USER FUNCTION", name}, {"WAKER", name}, {"HOLDER", name}, {"ITS FUNCTION", note},
	}}
	several := slices.ContainsFunc(waits, func(wait stacks.Wait) bool { return wait.Count > 1 })
	for _, wait := range waits {
		d := l.describe(wait)
		var start, count, lock cell
		if d.Start != nil {
			start.text = fmt.Sprintf("%.3f s", d.Start.Seconds())
		}
		if several {
			count = countCell(d.Waits)
		}
		lock.text = d.Lock
		if d.Lock == "" {
			lock = cell{d.LockKind, Faint}
		}
		table.rows = append(table.rows, []cell{
			start, lengthCell(int64(d.Length), Plain), count, {wait.Label(schema.LabelTID), Faint}, {d.Thread, Plain}, {d.State, Faint}, lock,
			{withModule(stacks.Function{Name: d.Function, Module: d.Module}, nil), Plain}, {d.UserFunction, Plain},
			{d.Waker, Plain}, {d.Holder, Plain}, {d.LinkedFunction, Faint},
		})
	}
	return table
}

// WriteJSON writes what Write does, for scripts.
func (l *Longest) WriteJSON(w io.Writer, o Options) error {
	rows := []jsonWait{}
	for _, wait := range l.waits[:o.shown(len(l.waits))] {
		rows = append(rows, l.describe(wait))
	}
	return encode(w, struct {
		jsonTotals
		Rows []jsonWait `json:"rows"`
	}{newJSONTotals(l.set, "wait", l.value), rows})
}
