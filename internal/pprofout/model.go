// Package pprofout turns counted stacks of named frames into a labelled profile.Profile.
package pprofout

import (
	"time"

	"github.com/kprof/kprof/internal/process/cgroup"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab"
)

// Recording is everything that goes into one profile.
type Recording struct {
	Start    time.Time
	Duration time.Duration
	// Type and Unit are those of Row.Value, and Period is its usual size.
	Type, Unit string
	Period     int64
	HasOffCPU  bool
	// OfProgram puts the busiest program's mapping first, where pprof looks for the main binary, and not the kernel's.
	OfProgram bool
	Facts     []schema.Fact
	Rows      []*Row
}

// Row is all the samples that share a stack and labels.
type Row struct {
	Task
	Frames               []*Frame // leaf first
	Count, Value, OffCPU int64
}

// Task is the labels that do not follow from the stack.
type Task struct {
	PID, TID     uint32
	Comm, Thread string
	Cgroup       *cgroup.Info
	State        string
}

// Frame is a named address. Equal frames are the same pointer.
type Frame struct {
	Address uint64
	Mapping *Mapping // nil if it is in none
	symtab.Symbol

	// For kernel frames:
	Subsystem string
	Helper    bool // its caller's subsystem is charged
}

// Mapping is a file's code, or a kernel module's. Equal mappings are the same pointer.
type Mapping struct {
	File, BuildID string
	// A Limit of zero stands for the span of the frames that lie in it.
	Start, Limit, Offset uint64
	IsProgram            bool

	Kind    string // a value of schema.LabelModuleKind
	Modules []schema.Module
}

func (f *Frame) inKernel() bool { return f.Mapping != nil && f.Mapping.Kind != schema.KindUser }
