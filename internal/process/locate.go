package process

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/base/deadline"
	"github.com/kprof/kprof/internal/objfile/elffile"
)

type located struct {
	file *os.File
	stat unix.Stat_t
	// numberIsUnique is false where files of several layers or subvolumes share a device number.
	numberIsUnique bool
	// isCopy says that file is a copy in memory, which the user owner made.
	isCopy bool
	owner  uint32
}

// search looks for the file behind one mapping.
type search struct {
	*Live
	mapping    Mapping
	failure    error // the most telling reason so far
	wasRefused bool
}

// locate opens the very file that was mapped: through the process if it lives, and otherwise by its path.
func (h *Live) locate(l Lineage, mapping Mapping) (*located, error) {
	s := &search{Live: h, mapping: mapping, failure: ErrGone}
	if found := s.throughMapping(l.PID, &mapping); found != nil {
		return found, nil
	}
	for _, id := range l.all() {
		if found := s.underRoot(procPath(id, "root")); found != nil {
			return found, nil
		}
	}
	if found := s.underRoot("/"); found != nil {
		return found, nil
	}

	// The range may have been split since, and map_files needs its exact bounds.
	current, _ := h.readMaps(l.PID)
	if m := newMappings(current).find(mapping.Start); m != nil {
		if found := s.throughMapping(l.PID, m); found != nil {
			return found, nil
		}
		if s.wasRefused {
			if found := s.asOwner(l.PID, m); found != nil {
				return found, nil
			}
		}
	}
	for _, id := range l.all() {
		// A parent has the mappings that its child was forked with. exe needs no capability.
		if found := s.throughMapping(id, &mapping); found != nil {
			return found, nil
		}
		if found := s.throughLink(id, "exe"); found != nil {
			return found, nil
		}
	}
	return nil, s.failure
}

func (s *search) throughMapping(id uint32, m *Mapping) *located {
	return s.throughLink(id, m.linkName())
}

func (m *Mapping) linkName() string { return fmt.Sprintf("map_files/%x-%x", m.Start, m.End) }

// asOwner reads a file on another user's FUSE mount, as that of an AppImage is.
func (s *search) asOwner(pid uint32, m *Mapping) *located {
	link := s.openLink(pid, m.linkName())
	if link == nil {
		return nil
	}
	defer link.Close()
	if onFUSE, _ := deadline.Run(s.guard, deadline.Subject{Device: s.mapping.Device}, func() (bool, error) { return isOnFUSE(link), nil }); !onFUSE {
		return nil
	}
	found, err := copyAsOwner(link, pid)
	switch {
	case err != nil:
		s.failure = err
	case found.stat.Ino == s.mapping.Inode && found.stat.Dev == s.mapping.Device:
		return found
	default:
		found.file.Close()
	}
	return nil
}

func (s *search) openLink(id uint32, name string) *os.File {
	link, err := deadline.Run(s.guard, deadline.Subject{Process: id}, func() (*os.File, error) {
		return os.OpenFile(procPath(id, name), unix.O_PATH, 0)
	})
	s.note(err, false)
	return link
}

// throughLink has two steps, since following a link of /proc can hang on the process, and opening its file on the file system.
func (s *search) throughLink(id uint32, name string) *located {
	link := s.openLink(id, name)
	if link == nil {
		return nil
	}
	return s.open(link, func() (*os.File, error) {
		return elffile.OpenRegular(unix.AT_FDCWD, "/proc/self/fd/"+strconv.Itoa(int(link.Fd())), 0)
	}, false)
}

func (s *search) underRoot(path string) *located {
	root, err := os.OpenFile(path, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		s.note(err, false)
		return nil
	}
	return s.open(root, func() (*os.File, error) {
		return elffile.OpenRegular(int(root.Fd()), s.mapping.Path, unix.RESOLVE_IN_ROOT|unix.RESOLVE_NO_MAGICLINKS)
	}, true)
}

// open checks the file that a function opens from a handle, and closes the handle.
func (s *search) open(handle *os.File, open func() (*os.File, error), byPath bool) *located {
	found, err := deadline.Run(s.guard, deadline.Subject{Device: s.mapping.Device}, func() (*located, error) {
		file, err := open()
		if err != nil {
			return nil, err
		}
		found := &located{file: file}
		if !found.isFileOf(&s.mapping) || byPath && found.changedSince(s.clock.WallTime(s.mapping.MappedAt)) {
			file.Close()
			return nil, ErrGone
		}
		return found, nil
	})
	// A call that is stuck may still use the handle, which the garbage collector then closes.
	if !errors.Is(err, deadline.ErrStuck) {
		handle.Close()
	}
	s.note(err, byPath)
	return found
}

func (s *search) note(err error, byPath bool) {
	s.wasRefused = s.wasRefused || errors.Is(err, fs.ErrPermission)
	telling := errors.Is(err, elffile.ErrNotRegular) && !byPath || errors.Is(err, fs.ErrPermission) && byPath
	if deadline.MayPass(err) || telling && !deadline.MayPass(s.failure) {
		s.failure = cmp.Or(errors.Unwrap(err), err)
	}
}

// HasNumber reports whether an open file is the one that the kernel calls by this device and inode number in a mapping.
func HasNumber(file *os.File, device, inode uint64) bool {
	return (&located{file: file}).isFileOf(&Mapping{Backing: &Backing{Device: device, Inode: inode}})
}

func (l *located) isFileOf(mapping *Mapping) bool {
	var system unix.Statfs_t
	if unix.Fstat(int(l.file.Fd()), &l.stat) != nil || unix.Fstatfs(int(l.file.Fd()), &system) != nil {
		return false
	}
	switch uint32(system.Type) {
	case unix.OVERLAYFS_SUPER_MAGIC:
		// The mapping may have the numbers of the layer below, and stat may put the layer in the inode's top bits.
		const layerBits = 12
		return l.stat.Ino<<layerBits == mapping.Inode<<layerBits
	case unix.BTRFS_SUPER_MAGIC, unix.BCACHEFS_SUPER_MAGIC:
		return l.stat.Ino == mapping.Inode
	}
	l.numberIsUnique = true
	return l.stat.Ino == mapping.Inode && l.stat.Dev == mapping.Device
}

// changedSince catches a file that was written over, or a new one that got a deleted file's inode number.
func (l *located) changedSince(mapped time.Time) bool {
	changed := time.Unix(l.stat.Ctim.Unix())
	// A time in the future comes from another machine's clock, and says nothing.
	return changed.After(mapped) && changed.Before(time.Now().Add(time.Second))
}
