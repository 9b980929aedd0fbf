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
	// Whole is the Total of the Set that this one was filtered from. Shares are shares of it.
	Whole Weight
	// Module is what the stacks were filtered by, or "".
	Module  string
	Modules map[string]schema.Module // by name
	About
	placed bool // some kernel frame has a Subsystem
}

// About describes the recordings behind a Set.
type About struct {
	Profiles      int
	Event         Measure // what Weight.On counts
	HasSamples    bool
	HasOffCPU     bool
	HasWaitCounts bool
	HasContexts   bool // some sample has the label, so its context is not worked out from frames
	Kworkers      Kworkers
	Period        int64 // the nominal worth of a sample, or 0
	Start, End    time.Time
	Duration      time.Duration // the time recorded, which leaves out gaps between profiles
	Lost          int64         // samples
	LostOffCPU    time.Duration
	// OffCPUProfiles and OffCPUDuration are the parts of Profiles and Duration that were recorded with waits.
	OffCPUProfiles int
	OffCPUDuration time.Duration
	untimed        bool // some profile has samples but no duration
	warnings       warnings
	metadata       map[string][]string // the values of each comment's key, sorted
}

// Stack is one call path with one set of labels.
type Stack struct {
	// Frames has the leaf first and is never empty. Caused work goes on, past a hand-over, with the stack that caused it.
	Frames []*Frame
	// Waker is the stack that ended a wait, the leaf first, or nil. It counts in no total.
	Waker []*Frame
	// Running is how many of the frames lie on the leaf's side of the nearest interrupt entry, counting the entry.
	// The others were only interrupted.
	Running int
	PID     int64 // 0 if unknown, or if the stack is that of several processes
	Labels
	Weight
	Lengths Lengths // of its waits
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
	// The rest is set only where Inlined is not.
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
