package event

// SideBandKind is what happened, in a SideBand event.
type SideBandKind uint8

// The kinds of SideBand, each with the fields that it sets.
const (
	Fork           SideBandKind = iota // PID, Parent
	Exec                               // PID, Name
	Rename                             // PID, Name
	Exit                               // PID; its other threads may live on
	Map                                // PID, Name and Region
	Gap                                // forks, execs or exits were lost
	MapGap                             // mappings were lost
	Throttled                          // Start, End: the times between which the kernel paused a CPU's event
	ModuleLoaded                       // Name
	ModuleUnloaded                     // Name
	BPFAdded                           // Name, Start, End
	StubAdded                          // Name, Start, End: a trampoline of ftrace or kprobes
	CodeRemoved                        // Start
)

// SideBand is perf's word for an event that is no sample, but alters what samples mean.
type SideBand struct {
	Time        uint64
	Kind        SideBandKind
	PID, Parent uint32
	Name        string
	Region
}

// Region is a range of executable memory, and the part of a file that it shows.
type Region struct {
	Start, End, Offset uint64
	Device, Inode      uint64
}
