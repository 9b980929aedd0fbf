package process

import (
	"strings"

	"github.com/kprof/kprof/internal/base/deadline"
	"github.com/kprof/kprof/internal/sampler/event"
)

// Mapping is a range of a process's code.
type Mapping struct {
	Start, End, Offset uint64
	*Source
}

// Source is what a mapping shows. The pieces of a split mapping, and its copies in child processes, share one.
type Source struct {
	Path          string
	device, inode uint64
	mappedAt      uint64

	tries   int
	triedIn uint32
	retry   deadline.Backoff
	file    *File
	err     error
}

const vdsoPath = "[vdso]"

func newMapping(region event.Region, path string, at uint64) Mapping {
	source := &Source{Path: strings.TrimSuffix(path, " (deleted)"), device: region.Device, inode: region.Inode, mappedAt: at}
	return Mapping{region.Start, region.End, region.Offset, source}
}

// IsAnonymous reports whether the code was made at run time, and not loaded from a file.
func (s *Source) IsAnonymous() bool {
	if s.inode == 0 {
		return s.Path != vdsoPath
	}
	// Shared and huge anonymous memory lies in files that the kernel makes up.
	return s.Path == "/dev/zero" || s.Path == "/anon_hugepage" || strings.HasPrefix(s.Path, "/SYSV")
}

// shows reports whether another mapping has the same code at the addresses that the two share.
func (m *Mapping) shows(other *Mapping) bool {
	if m.IsAnonymous() || other.IsAnonymous() {
		return m.IsAnonymous() && other.IsAnonymous()
	}
	return m.device == other.device && m.inode == other.inode && m.Start-m.Offset == other.Start-other.Offset
}
