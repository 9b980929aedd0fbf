package process

import (
	"strings"

	"github.com/kprof/kprof/internal/base/deadline"
	"github.com/kprof/kprof/internal/sampler/event"
)

// Mapping is a range of a process's code.
type Mapping struct {
	Start, End, Offset uint64
	*Backing
}

// Backing is what a mapping shows. The pieces of a split mapping, and its copies in child processes, share one.
type Backing struct {
	Path          string
	Device, Inode uint64
	MappedAt      uint64

	// The rest belongs to the Tracker.
	moved   *movedText // for anonymous code that may be a copy of a file's
	file    *File
	err     error
	tries   int
	triedIn uint32
	retry   deadline.Backoff
}

const vdsoPath = "[vdso]"

// NewMapping describes a region that was mapped at a time, or before it.
func NewMapping(region event.Region, path string, at uint64) Mapping {
	backing := &Backing{Path: strings.TrimSuffix(path, " (deleted)"), Device: region.Device, Inode: region.Inode, MappedAt: at}
	return Mapping{region.Start, region.End, region.Offset, backing}
}

// IsAnonymous reports whether the code was made at run time, and not loaded from a file.
func (b *Backing) IsAnonymous() bool {
	if b.Inode == 0 {
		return b.Path != vdsoPath
	}
	// Shared and huge anonymous memory lies in files that the kernel makes up.
	return b.Path == "/dev/zero" || b.Path == "/anon_hugepage" || strings.HasPrefix(b.Path, "/SYSV")
}

func (m *Mapping) endOffset() uint64 { return m.Offset + m.End - m.Start }

// sameCode reports whether another mapping has the same code at the addresses that the two share.
func (m *Mapping) sameCode(other *Mapping) bool {
	if m.IsAnonymous() || other.IsAnonymous() {
		return m.IsAnonymous() && other.IsAnonymous()
	}
	return m.Device == other.Device && m.Inode == other.Inode && m.Start-m.Offset == other.Start-other.Offset
}
