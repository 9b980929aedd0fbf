package perffile

import (
	"encoding/hex"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/objfile/cursor"
)

// Mode returns what the CPU was running, such as unix.PERF_RECORD_MISC_KERNEL.
func (r *Record) Mode() uint16 { return r.Misc & unix.PERF_RECORD_MISC_CPUMODE_MASK }

// IsOfGuest reports whether the record is about a virtual machine's code.
func (r *Record) IsOfGuest() bool {
	return r.Mode() == unix.PERF_RECORD_MISC_GUEST_KERNEL || r.Mode() == unix.PERF_RECORD_MISC_GUEST_USER
}

// Mapping is the code that an MMAP or MMAP2 record reports.
type Mapping struct {
	PID                uint32
	Start, End, Offset uint64
	Backing
}

// Backing is what a record says of a mapped file. It has a build ID in hex, or a device and an inode, or neither.
type Backing struct {
	Path, BuildID string
	Device, Inode uint64
	// Generation tells apart the files that have had one inode number. It is zero if it is unknown.
	Generation uint32
}

// Mapping returns false for any other record, and for a mapping of data or of a guest.
func (r *Record) Mapping() (m Mapping, ok bool) {
	const maxIDSize = 20
	if r.Kind != unix.PERF_RECORD_MMAP && r.Kind != unix.PERF_RECORD_MMAP2 || r.Misc&unix.PERF_RECORD_MISC_MMAP_DATA != 0 || r.IsOfGuest() {
		return m, false
	}
	c := &cursor.Cursor{Data: r.Body}
	m.PID, m.Start = uint32(c.Unsigned(8)), c.Unsigned(8)
	m.End, m.Offset = m.Start+c.Unsigned(8), c.Unsigned(8)
	if r.Kind == unix.PERF_RECORD_MMAP2 {
		identity := c.Sub(24)
		// Once one tool has asked for build IDs, the kernel flags the records of others too.
		if r.Misc&unix.PERF_RECORD_MISC_MMAP_BUILD_ID != 0 && c.Err == nil && r.mayHoldBuildID() {
			m.BuildID = hex.EncodeToString(identity.Data[4:][:min(identity.Data[0], maxIDSize)])
		} else {
			m.Device, m.Inode = unix.Mkdev(uint32(identity.Unsigned(4)), uint32(identity.Unsigned(4))), identity.Unsigned(8)
			// perf does not know it for the mappings that it finds in /proc.
			if r.Time != 0 {
				m.Generation = uint32(identity.Unsigned(8))
			}
		}
		c.Take(8)
	}
	m.Path = unix.ByteSliceToString(c.Data)
	return m, c.Err == nil
}

// mayHoldBuildID reports whether perf made the record up itself, or asked the kernel for build IDs.
func (r *Record) mayHoldBuildID() bool {
	const asksForBuildIDs = 1 << 34
	return r.Time == 0 || r.Event == nil || r.Event.Flags&asksForBuildIDs != 0
}

// Task is a thread that a COMM, FORK or EXIT record is about.
type Task struct {
	PID, TID             uint32
	ParentPID, ParentTID uint32 // for FORK and EXIT
	Name                 string // for COMM
}

// Task reads one of those records, and reports whether it is whole.
func (r *Record) Task() (t Task, ok bool) {
	c := &cursor.Cursor{Data: r.Body}
	id := func() uint32 { return uint32(c.Unsigned(4)) }
	if r.Kind == unix.PERF_RECORD_COMM {
		t.PID, t.TID = id(), id()
		t.Name = unix.ByteSliceToString(c.Data[:min(len(c.Data), 16)])
	} else {
		t.PID, t.ParentPID, t.TID, t.ParentTID = id(), id(), id(), id()
	}
	return t, c.Err == nil
}

// KernelSymbol is code that the kernel generated, or with IsRemoved freed.
type KernelSymbol struct {
	Name             string
	Start, End       uint64
	IsBPF, IsRemoved bool
}

// KernelSymbol reads a KSYMBOL record, and reports whether it is whole.
func (r *Record) KernelSymbol() (s KernelSymbol, ok bool) {
	c := &cursor.Cursor{Data: r.Body}
	s.Start = c.Unsigned(8)
	s.End = s.Start + c.Unsigned(4)
	s.IsBPF = c.Unsigned(2) == unix.PERF_RECORD_KSYMBOL_TYPE_BPF
	s.IsRemoved = c.Unsigned(2)&unix.PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER != 0
	s.Name = unix.ByteSliceToString(c.Data[:min(len(c.Data), maxText)])
	return s, c.Err == nil
}

// Cgroup reads a CGROUP record.
func (r *Record) Cgroup() (id uint64, path string) {
	c := &cursor.Cursor{Data: r.Body}
	id = c.Unsigned(8)
	return id, unix.ByteSliceToString(c.Data)
}

// Lost returns the count of a LOST or LOST_SAMPLES record. What a filter of the user's dropped was not lost.
func (r *Record) Lost() uint64 {
	const byFilter = 1 << 15
	c := &cursor.Cursor{Data: r.Body}
	if r.Kind == unix.PERF_RECORD_LOST {
		c.Take(8)
	} else if r.Misc&byFilter != 0 {
		return 0
	}
	return c.Unsigned(8)
}
