package stacks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/schema"
)

// Key names a row of a table. A Grouping fills in the fields that it has.
type Key struct {
	Name     string
	Module   string
	Binary   string
	CallSite string
	Callee   string
	File     string
	Line     int64
}

// Row is the weight of the stacks that are charged to a key, and of those that pass through it.
type Row struct {
	Key
	Self, Total Weight
	PID         int64   // if all those stacks are one process's
	Lengths     Lengths // of the waits in Self
	last        *Stack
}

// A Grouping returns the key that a stack is charged to, and calls through with any others that it passes through.
type Grouping func(stack *Stack, through func(Key)) (self Key)

// Tally sums the stacks by key, the greatest self first. A stack counts once in a total, however often it recurs.
func (s *Set) Tally(value Value, group Grouping) []*Row {
	var rows []*Row
	byKey := map[Key]*Row{}
	var stack *Stack
	through := func(key Key) {
		row := byKey[key]
		if row == nil {
			row = &Row{Key: key, PID: stack.PID}
			byKey[key] = row
			rows = append(rows, row)
		}
		if row.last != stack {
			row.last = stack
			row.Total.Add(value.Keep(stack.Weight))
		}
		if row.PID != stack.PID {
			row.PID = 0
		}
	}
	for _, stack = range s.Stacks {
		if weight := value.Keep(stack.Weight); weight != (Weight{}) {
			self := group(stack, through)
			through(self)
			byKey[self].Self.Add(weight)
			if value.hasLengths() {
				byKey[self].Lengths.Merge(&stack.Lengths)
			}
		}
	}
	slices.SortStableFunc(rows, func(a, b *Row) int {
		return cmp.Or(cmp.Compare(value.Of(b.Self), value.Of(a.Self)), cmp.Compare(value.Of(b.Total), value.Of(a.Total)),
			strings.Compare(a.Name, b.Name))
	})
	return rows
}

// HasTotals reports whether a grouping's totals are known. A subsystem's needs the source files of kernel frames.
func (s *Set) HasTotals(by By) bool { return by != BySubsystem || s.placed }

// HasTotals reports whether both sides have them.
func (c *Comparison) HasTotals(by By) bool { return c.Old.HasTotals(by) && c.New.HasTotals(by) }

// Key names a function's row.
func (f Function) Key() Key { return Key{Name: f.Name, Module: f.Module, Binary: f.Binary} }

// Function undoes Function.Key.
func (k Key) Function() Function { return Function{k.Name, k.Module, k.Binary} }

// Source returns FILE:LINE, or as much of it as is known.
func (k Key) Source() string {
	if k.File != "" && k.Line > 0 {
		return fmt.Sprintf("%s:%d", k.File, k.Line)
	}
	return k.File
}

func byModule(stack *Stack, through func(Key)) Key {
	for _, module := range stack.modules {
		through(Key{Name: module})
	}
	return Key{Name: stack.Module}
}

func bySubsystem(stack *Stack, through func(Key)) Key {
	for _, frame := range stack.Frames[min(stack.Leaf(), stack.Running):stack.Running] {
		if frame.Module == schema.ModuleUser {
			through(Key{Name: schema.ModuleUser})
			break
		} else if frame.Subsystem != "" {
			through(Key{Name: frame.Subsystem})
		}
	}
	return Key{Name: stack.Subsystem}
}

func byFunction(stack *Stack, through func(Key)) Key {
	frames := stack.Frames[stack.Leaf():]
	for _, frame := range frames[1:] {
		through(frame.Key())
	}
	return frames[0].Key()
}

func byProcess(stack *Stack, _ func(Key)) Key { return Key{Name: stack.Process} }

// byCallSite has a key for each call instruction and what it called. Self goes to the call of the leaf's function.
func byCallSite(stack *Stack, through func(Key)) Key {
	var self Key
	var callee string
	frames := stack.Frames[stack.Leaf():]
	place := frames[0] // the innermost frame at an address has its file and line
	for _, frame := range frames {
		place = cmp.Or(place, frame)
		if frame.Inlined {
			continue
		}
		if callee != "" {
			key := frame.Key()
			key.CallSite, key.Callee, key.File, key.Line = frame.CallSite, callee, place.File, place.Line
			self = cmp.Or(self, key)
			through(key)
		}
		callee, place = frame.Name, nil
	}
	return cmp.Or(self, Key{Name: "[no caller]", Callee: callee})
}

// byBinary charges user code to its file, and kernel code to its module.
func byBinary(stack *Stack, through func(Key)) Key {
	key := func(frame *Frame) Key { return Key{Name: cmp.Or(frame.Home(), Unknown), Module: frame.Module} }
	for _, frame := range stack.Frames[stack.Leaf():] {
		if frame.Module != "" {
			through(key(frame))
		}
	}
	return key(stack.Frames[stack.Leaf()])
}

// byLine has a key for each line of each function, and one for the part of a function whose lines are unknown.
func byLine(stack *Stack, through func(Key)) Key {
	for _, frame := range stack.Frames[stack.Leaf()+1:] {
		through(frame.LineKey())
	}
	return stack.Frames[stack.Leaf()].LineKey()
}

// LineKey names the row of a frame's line.
func (f *Frame) LineKey() Key {
	key := f.Key()
	key.File, key.Line = f.File, f.Line
	return key
}

func byAddress(stack *Stack, _ func(Key)) Key { return stack.Place(stack.Leaf()) }

// Place names the instruction of the frame with that index: the function that holds it, the address as CallSite, and its line.
// The address of a caller is the return address. That of the innermost frame needs the Builder to keep ByAddress.
func (s *Stack) Place(index int) Key {
	first, last := index, index
	for first > 0 && s.Frames[first-1].Inlined {
		first--
	}
	for last < len(s.Frames)-1 && s.Frames[last].Inlined {
		last++
	}
	key := s.Frames[last].Key()
	key.CallSite, key.File, key.Line = s.Frames[last].CallSite, s.Frames[first].File, s.Frames[first].Line
	if first == 0 {
		key.CallSite = s.Label(string(ByAddress))
	}
	return key
}
