// Package event is what the sampler reports. Times are nanoseconds on the kernel's monotonic clock.
package event

import "github.com/kprof/kprof/internal/unwind"

// Handler takes events in time order. What it is handed is valid only during the call.
type Handler interface {
	Sample(*Sample)
	WaitTime(WaitTime)
	Change(*Change)
}

// UserStack says what a Sample holds of its user stack.
type UserStack uint8

// The kinds of UserStack.
const (
	// NoUserStack is a kernel thread's, or that of a process between two programs.
	NoUserStack UserStack = iota
	// Unwound means that User is whole.
	Unwound
	// TooDeep means that User is the first unwind.MaxFrames frames.
	TooDeep
	// Copied means that the stack goes on after User, if any, from Registers and Stack.
	Copied
	// ShortCopy is Copied with fewer bytes than were wanted, to save room in the ring.
	ShortCopy
	// NotRunning is Copied for a thread that was waiting. Stack is empty if it could not be read.
	NotRunning
	// FramePointers means that User came from following the frame pointer, and may end in junk.
	FramePointers
	// Only32BitLeaf means that User is the leaf of a 32-bit process.
	Only32BitLeaf
)

// State is why a thread is off the CPU.
type State uint8

// The states. A CPU sample is Running.
const (
	Running State = iota
	Sleeping
	Uninterruptible
	Runnable
)

func (s State) String() string {
	return [...]string{"", "sleeping", "uninterruptible", "runnable"}[s]
}

// Wait identifies one wait of one thread.
type Wait struct {
	Waiter uint32
	Since  uint64
}

// Flags say what is unusual about a Sample.
type Flags struct {
	Idle      bool // it is of a CPU's idle task
	Guest     bool // the thread was running a KVM guest, and Kernel is empty
	LeafOnly  bool // the kernel gave no stack of its own, and Kernel has at most the leaf
	FromTimer bool // Kernel begins with the frames of the timer's interrupt, which are not the thread's
	Adopted   bool // the wait began before the recording, and the kernel has not checked the thread's cgroup
}

// Sample is a thread's stacks, at a tick of the event or in a wait.
type Sample struct {
	Time     uint64
	PID, TID uint32 // zero for the idle task, and outside kprof's PID namespace
	Comm     [16]byte
	// LeaderComm is the name of the process's first thread. It is empty for that thread itself, and without BTF.
	LeaderComm [16]byte
	Flags
	Cgroup uint64
	Period uint64 // of a running thread's sample
	State  State
	Wait   Wait

	Kernel, User []uint64 // leaf first
	UserStack    UserStack
	Registers    unwind.Registers
	// Stack holds other people's secrets. Unwind it, and keep none of it.
	Stack unwind.Stack
	// Chain is what the frame pointer led to, for stacks that go on outside the copy.
	Chain []uint64
	// Space is the key under which the kernel looks up this process's rules, or zero if it does not unwind.
	Space uint64
}

// WaitTime says that a wait lasted at least until Until.
type WaitTime struct {
	Wait
	From, Until uint64 // From is a little after Since, where taking the stack added to the wait
	Weight      uint64 // how many waits it stands for
	Ended       bool
}

// ChangeKind is what happened, in a Change.
type ChangeKind uint8

// The kinds of Change, each with the fields that it sets.
const (
	Fork           ChangeKind = iota // PID, Parent
	Exec                             // PID, Name
	Rename                           // PID, Name
	Exit                             // PID; its other threads may live on
	Map                              // PID, Name and Region
	Gap                              // forks, execs or exits were lost
	MapGap                           // mappings were lost
	Throttled                        // Start, End: the times between which the kernel paused a CPU's event
	ModuleLoaded                     // Name
	ModuleUnloaded                   // Name
	BPFAdded                         // Name, Start, End
	StubAdded                        // Name, Start, End: a trampoline of ftrace or kprobes
	CodeRemoved                      // Start
)

// Change is something that alters what an address means.
type Change struct {
	Time        uint64
	Kind        ChangeKind
	PID, Parent uint32
	Name        string
	Region
}

// Region is a range of executable memory, and the part of a file that it shows.
type Region struct {
	Start, End, Offset uint64
	Device, Inode      uint64
}
