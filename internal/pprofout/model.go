// Package pprofout turns counted stacks of named frames into a labelled profile.Profile. It is the one writer of them.
package pprofout

import (
	"time"

	"github.com/kprof/kprof/internal/schema"
)

// Recording is everything that goes into one profile.
type Recording struct {
	Start    time.Time
	Duration time.Duration
	// ValueTypes are those of Row.Values. Main is the default one, and Period the usual size of a sample of it.
	ValueTypes []schema.ValueType
	Main       schema.ValueType
	Period     int64
	// OfProgram puts the busiest program's mapping first, where pprof looks for the main binary, and not the kernel's.
	OfProgram bool
	Metadata  []schema.Property
	Rows      []Row
}

// Row is all the samples that share a trace and labels.
type Row struct {
	*Trace
	Cause *Cause // nil for a thread's own work
	Waker *Waker // nil unless it is a wait whose waker or holder is known
	// WaitLength is the value of schema.LabelWaitLength, or zero.
	WaitLength int64
	Labels     schema.Labels
	Waiting    bool
	Values     []int64
}

// Trace is a task and its stack.
type Trace struct {
	Task
	Context *schema.Context // nil if it is unknown
	Frames  []*Frame        // leaf first
	// Path, unless it is nil, is the stack as indices of Frames, which then has each frame once, in order of first use.
	Path []uint8
}

// Unfold returns a stack that may be given as a path of indices. If it is, the result is appended to some room.
func Unfold[F any](room, frames []F, path []uint8) []F {
	if path == nil {
		return frames
	}
	for _, index := range path {
		room = append(room, frames[index])
	}
	return room
}

// Cause is a task as it handed work over.
type Cause struct {
	Kind string // a value of schema.LabelCause
	*Trace
	Cause *Cause // of the work that it was doing itself
}

// Waker is a task as it ended a wait or gave up the lock that was waited for, or an interrupt that did.
type Waker struct {
	*Trace
	IsInterrupt, IsHolder bool
}

// Task is a thread, and the labels that describe it.
type Task struct {
	PID, TID     uint32
	Comm, Thread string
	Cgroup       schema.Labels // the cgroup's path and what it says
}

// Frame is a named address. Equal frames are the same pointer.
type Frame struct {
	Address uint64
	Mapping *Mapping // nil if it is in none
	// Lines has the innermost inlined call first, and the function itself last.
	Lines []Line
	// Start and Size are the function's. Size is zero if they are unknown.
	Start, Size uint64

	// These are set for kernel frames.
	Subsystem string
	Helper    bool // its caller's subsystem is charged
}

// Line is a place in a function. Only the names are always known.
type Line struct {
	Name, SystemName, File string
	Line, StartLine        int
}

// Mapping is a file's code, or a kernel module's. Equal mappings are the same pointer.
// Its range must be the same in every window, or pprof takes the difference for a relocation when it merges them.
type Mapping struct {
	File, BuildID        string
	Start, Limit, Offset uint64
	IsProgram            bool
	Binary               *schema.Binary // nil unless its file was read

	Module, Kind string // the values of schema.LabelModule and schema.LabelModuleKind for its code
	Modules      []schema.Module
}

// Code is part of schema.Frame.
func (f *Frame) Code() schema.Code {
	code := schema.Code{Function: f.Lines[len(f.Lines)-1].Name, Subsystem: f.Subsystem, Helper: f.Helper}
	if f.Mapping != nil {
		code.Module, code.Kind = f.Mapping.Module, f.Mapping.Kind
	}
	return code
}
