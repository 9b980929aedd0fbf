// Package event is what a stream of samples is made of, wherever it comes from. Times are nanoseconds on the stream's Clock.
package event

import (
	"time"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/unwind"
)

// Lag is how long a stream holds an event back, in case an earlier one is still being written on another CPU.
const Lag = time.Millisecond

// Handler takes events in time order. What it is handed is valid only during the call.
type Handler interface {
	Sample(*Sample)
	Interval(Interval)
	SideBand(*SideBand)
}

// Role is what a source's samples are for.
type Role uint8

// The roles.
const (
	// Counted samples make the rows of a profile.
	Counted Role = iota
	// A Submitter sample is of a task that hands work over. Later samples refer to it by its ID.
	Submitter
	// A Waker sample is of what ends the span of Span.Owner that is going on, or just about to begin.
	Waker
	// A Holder sample is of a task that gives up Sample.Lock.
	Holder
)

// Machinery is kernel code that acts for its caller, who is the one to be charged.
type Machinery uint8

// The kinds of Machinery.
const (
	NoMachinery Machinery = iota
	Allocator
	Locking
	Unlocking
)

// WorkerTime is the CPU time of kworkers, and the part of it whose cause is known.
type WorkerTime struct{ All, Caused time.Duration }

// Source is a kind of sample, such as the ticks of a clock or the waits of threads.
type Source struct {
	Role Role
	// Event is its name as it is spelled for -e, or "". Note says what it cannot see, in whole sentences.
	Event, Note string
	// Values says what each of a sample's values counts. Sources may share a type.
	Values []schema.ValueType
	// AtTracepoint says that kernel stacks begin with the frames of the tracing that took them.
	AtTracepoint bool
	// Waiting says that the sampled threads are about to leave the CPU, or have left it.
	Waiting bool
	// Within is what its samples are taken in. Those frames are left out of their stacks.
	Within Machinery
	// Function is the address of the function whose calls are sampled, or zero.
	Function uint64
}

// Machine is what a reader of a stream must know of where it was recorded.
type Machine struct {
	Host, Release string
	Arch          *unwind.Arch
	// AddressMask clears the signature from a user return address.
	AddressMask uint64
	// MaxKernelFrames is the length at which the kernel cuts its own stacks.
	MaxKernelFrames int
	// OwnPID is the recording process. FiltersPIDs says that the stream holds only the processes that were asked for.
	OwnPID      uint32
	FiltersPIDs bool
}
