// Package stacks adds profiles up into named, weighed call stacks, which is what every view draws.
//
// Stacks are matched by name, never by address, so profiles of different boots and builds add up.
// The package holds numbers and names only; package wording puts them into words.
// Every string in a Set is safe to print on a terminal.
package stacks

import (
	"time"

	"github.com/kprof/kprof/internal/schema"
)

// Unknown stands in for a name that the profile does not give.
const Unknown = "[unknown]"

// Set is the sum of one or more profiles.
type Set struct {
	Stacks []*Stack // in an order that depends only on their frames and labels
	Total  Weight
	// Whole is what shares are shares of: the Total before any filtering by module. All is the Total before any filtering.
	Whole, All Weight
	// Filtered is what the stacks were filtered by. Module is its module, if it has exactly one.
	Filtered Filter
	Module   string
	Modules  map[string]schema.Module // by name
	About
	placed bool // some kernel frame has a Subsystem
	folded bool // the frames of Python's interpreter were left out
}

// About describes the recordings behind a Set.
type About struct {
	Profiles      int
	Event         Measure // what Weight.On counts, if Has(CPU)
	HasSamples    bool
	HasOffCPU     bool
	HasWaitCounts bool
	HasContexts   bool // some sample has the label, so its context is not worked out from frames
	Kworkers      Kworkers
	Period        int64 // the nominal worth of a sample, or 0
	Start, End    time.Time
	Duration      time.Duration // the time recorded, which leaves out gaps between profiles
	TimeStep      time.Duration // how finely Moments tell times apart; 0 with no timeline
	Lost          int64         // samples
	LostOffCPU    time.Duration
	// OffCPUProfiles and OffCPUDuration are the parts of Profiles and Duration that were recorded with waits.
	OffCPUProfiles int
	OffCPUDuration time.Duration
	untimed        bool // some profile has samples but no duration
	asTotal        bool // it is compared as if it lasted a second
	warnings       warnings
	metadata       map[string][]string // the values of each comment's key, sorted
	types          map[Value]*recorded
	preferred      Value // what the profiles weigh by default
	prefersCPU     bool
	labels         map[string]bool // the names of all of them
	// Of the profiles with samples, so many have a timeline and so many have none.
	timelines, noTimelines int
	spans                  []span
	from, to               time.Duration // the range that the set was cut to, if to is not 0
}

// Stack is one call path with one set of labels, in one event.
type Stack struct {
	// Frames has the leaf first and is never empty. Caused work goes on, past a hand-over, with the stack that caused it.
	// Stacks with equal frames share one slice, so &Frames[0] identifies a call path.
	Frames []*Frame
	// Waker is the stack that ended a wait or held its lock, the leaf first, or nil. It counts in no total. Link tells which.
	Waker []*Frame
	// Event is the one of Set.Values that the stack's weight is in. It is never Wall.
	Event Value
	// Running is how many of the frames lie on the leaf's side of the nearest interrupt entry, counting the entry.
	// The others were only interrupted.
	Running int
	PID     int64 // 0 if unknown, or if the stack is that of several processes
	Tag     int   // from Builder.Tagger, for a view that tells more apart than names and labels do
	Labels
	Weight
	Lengths Lengths // of its waits
	// Moments say when the weight arose, the earliest first. Only profiles with a timeline give any.
	Moments []Moment
	held    bool // Waker is a lock's holder
	leaf    int
	modules []string // in whose totals it counts
	kind    string   // the module_kind label of the last sample that was added
}

// Function is a name in a module or a binary.
type Function struct {
	Name   string
	Module string // a key of Set.Modules; "" for a frame that is not code, such as schema.Truncated
	Binary string // the base name of user code's file
}

// Frame is a place in a function. Equal frames of one Set are the same pointer.
type Frame struct {
	Function
	File    string
	Line    int64
	Inlined bool // into the next frame
	// The fields below are set only for a frame that is not inlined.
	CallSite  string // symbol+0xOFF/0xSIZE, for a caller whose extent is known
	Subsystem string
	id        int
}

// InKernel reports whether the function is the kernel's or one of its modules'.
func (f Function) InKernel() bool { return f.Module != "" && f.Module != schema.ModuleUser }

func (f *Frame) isUser() bool { return f.Module == schema.ModuleUser }

// Code describes the frame to schema.ChargeOf and schema.Running.
func (f *Frame) Code() schema.Code {
	return schema.Code{Function: f.Name, Module: f.Module, Subsystem: f.Subsystem, Helper: f.Subsystem == ""}
}

// Home names the module of kernel code and the binary of user code.
func (f Function) Home() string {
	if f.Binary != "" {
		return f.Binary
	}
	return f.Module
}
