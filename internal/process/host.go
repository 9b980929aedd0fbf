package process

import (
	"errors"
	"os"
	"slices"

	"github.com/kprof/kprof/internal/objfile/elffile"
)

// ErrGone is the error for a process or a file that is no longer there.
var ErrGone = errors.New("it was deleted, replaced or out of reach by the time that kprof looked")

// ErrExplained is a Host's error for a file of which it warns the user itself.
var ErrExplained = errors.New("it was not found")

// Host tells a Tracker what side-band events do not. The first three methods may be slow, and are called on workers.
type Host interface {
	// Mappings returns a process's executable mappings as they are now, in address order.
	Mappings(Lineage) ([]Mapping, error)
	// Open opens the file behind a mapping. The error is elffile.ErrNotELF for a file of another kind.
	Open(Lineage, Mapping) (*File, error)
	// JITMap finds where a process would list its generated code.
	JITMap(Lineage) (*JITMap, error)
	// OpenGrowing opens a file that a process has mapped and goes on writing, such as a jitdump.
	OpenGrowing(Lineage, Mapping) (*os.File, error)

	// Comm returns a process's name, or "".
	Comm(pid uint32) string
	// IsGone reports whether all threads of a process have ended.
	IsGone(pid uint32) bool
}

// SavedHost is the Host of a saved recording. Its side-band events report every mapping, so Mappings is never called.
type SavedHost interface {
	Host
	// IsSaved does nothing. It is there so that a live Host does not satisfy this interface.
	IsSaved()
}

// Lineage is the tasks through which a process's mappings and files may be reached.
type Lineage struct {
	PID       uint32
	Thread    uint32    // one that was seen to run, since /proc shows nothing for a first thread that has ended
	Ancestors [4]uint32 // nearest first; their root folders outlive a short process's
}

func (l Lineage) all() []uint32 {
	ids := slices.Compact(append([]uint32{l.PID, l.Thread}, l.Ancestors[:]...))
	return slices.DeleteFunc(ids, func(id uint32) bool { return id == 0 })
}

// File is an ELF file that processes have mapped. One file is one File, however many processes and paths lead to it.
type File struct {
	*elffile.File
	// Root is the root folder of a process that ran it, or nil if that is kprof's own.
	Root *os.File
	// NumberIsUnique says that no other file has its device and inode number for as long as this File is kept.
	NumberIsUnique bool
}
