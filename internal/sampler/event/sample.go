package event

import (
	"slices"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/unwind"
)

// UserStack says what a Sample holds of its user stack.
type UserStack uint8

// The kinds of UserStack.
const (
	// NoUserStack is a kernel thread's, or that of a process between two programs.
	NoUserStack UserStack = iota
	// Unwound means that User is complete.
	Unwound
	// TooDeep means that User is the first unwind.MaxFrames frames.
	TooDeep
	// Copied means that the stack goes on after User, if any, from Registers and Stack.
	Copied
	// ShortCopy is Copied with fewer bytes than were wanted, to save room in the ring.
	ShortCopy
	// NotRunning is Copied for a thread that was waiting. Stack is empty until it has been read from outside.
	NotRunning
	// FramePointers means that User came from following the frame pointer, and may end in junk.
	FramePointers
	// Only32BitLeaf means that User is the leaf of a 32-bit process.
	Only32BitLeaf
	// SavedChain means that User is the frame-pointer chain of a saved recording, so nothing better can be had.
	// On arm64, Registers may have the link register.
	SavedChain
	// SavedCalls means that User is the leaf, and then the call instructions that the CPU had noted.
	SavedCalls
	// OnlyLeaf means that User is the leaf of a recording that was made without stacks.
	OnlyLeaf
)

// Flags say what is unusual about a Sample.
type Flags struct {
	Idle      bool // it is of a CPU's idle task
	Guest     bool // the thread was running a KVM guest, and Kernel is empty
	LeafOnly  bool // the kernel gave no stack of its own, and Kernel has at most the leaf
	FromTimer bool // Kernel begins with the frames of the timer's interrupt, which are not the thread's
	Adopted   bool // the wait began before the recording, and the kernel has not checked the thread's cgroup
	Preempted bool // the wait is for a CPU, so nothing wakes the thread
	// ForItsCause says that the thread is not one of those that were asked for, and counts only for who caused its work.
	ForItsCause bool
	// InInterrupt is a hint for where the kernel's frames cannot be read.
	InInterrupt bool
}

// Cause is the work that a worker was doing. The zero value is unknown.
type Cause struct {
	ID   uint64 // of a Submitter sample
	Kind string // a value of schema.LabelCause
}

// Lock is what a sample says of the lock that it waits for or gives up.
type Lock struct {
	Address   uint64
	IsNamed   bool   // Sample.Labels has its name
	HeldSince uint64 // for a Holder. It is earlier than the truth where only the end of a hold is seen.
	// FromStack says that the sample counts only if its stack shows a wait for a lock, or for a Holder an unlock.
	FromStack bool
}

// LockWait is what an Interval says of a wait for a lock. Its Address is zero for any other span.
type LockWait struct {
	Address uint64
	Spun    uint64 // the part of its length for which the waiter was spinning
	// HoldersFrom is since when each release of the lock could be seen, or zero if none could.
	HoldersFrom uint64
	Free        uint64 // the part of its length for which nobody held the lock
	Traced      bool   // a tracepoint reported it
}

// Sample is a thread's stacks at one moment, and what they count for.
type Sample struct {
	Source *Source
	Time   uint64
	CPU    uint32 // that the thread ran on; for a wait, the one that it left or came back on
	// Values are in the order of Source.Values. A sample with a Span has none: the Intervals of that span bring them.
	Values []int64
	Span   Span
	Labels schema.Labels
	Flags
	Context *schema.Context // nil in user mode, and where the kernel does not say
	Cause   Cause
	ID      uint64 // of a Submitter sample. A later one with the same ID takes its place.
	Lock    Lock
	// Caller is the return address of Source.Function, or arm64's link register where a perf event stopped the kernel, or zero.
	// Kernel may lack it.
	Caller uint64

	PID, TID uint32 // zero for the idle task, and outside kprof's PID namespace
	Comm     [16]byte
	// LeaderComm is the name of the process's first thread. It may be empty.
	LeaderComm [16]byte
	Cgroup     uint64

	Kernel, User []uint64 // leaf first
	UserStack    UserStack
	Registers    unwind.Registers
	// Stack holds other people's secrets. Unwind it, and keep none of it.
	Stack unwind.Stack
	// Chain is what the frame pointer led to, for stacks that go on outside the copy.
	Chain []uint64
	// Space is the key under which the kernel looks up this process's rules, or zero if it does not unwind.
	Space uint64
	// Python has the frames of a running thread. Those of one that was NotRunning are found from its ThreadPointer.
	Python        PythonStack
	ThreadPointer uint64
}

// Clone returns a copy that stays valid after the Handler's call.
func (s *Sample) Clone() *Sample {
	clone := *s
	clone.Values, clone.Kernel, clone.User = slices.Clone(s.Values), slices.Clone(s.Kernel), slices.Clone(s.User)
	clone.Chain, clone.Stack.Bytes = slices.Clone(s.Chain), slices.Clone(s.Stack.Bytes)
	clone.Python.Frames, clone.Python.StackPointers = slices.Clone(s.Python.Frames), slices.Clone(s.Python.StackPointers)
	clone.Stack.Top = slices.Clone(s.Stack.Top)
	return &clone
}

// Span identifies something that takes time, such as one wait of one thread. An owner has one span at a time.
type Span struct {
	Owner uint32
	Since uint64
}

// Interval says that a span lasted at least until Until. The last values of the span's source are its length and a count.
type Interval struct {
	Span
	From, Until uint64 // From is a little after Since, where taking the stack added to the span
	Weight      uint64 // how many spans it stands for
	Ended       bool
	Lock        LockWait
}
