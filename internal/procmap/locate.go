package procmap

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/elffile"
	"github.com/kprof/kprof/internal/event"
)

var errGone = errors.New("it was deleted, replaced or out of reach by the time that kprof looked")

type located struct {
	file *os.File
	stat unix.Stat_t
	// numberIsUnique is false where files of several layers or subvolumes share a device number.
	numberIsUnique bool
}

// relatives lists the entries of /proc that may still show a process's root folder.
func (p *Process) relatives() []uint32 {
	ids := slices.Compact(append([]uint32{p.PID, p.thread}, p.ancestors[:]...))
	return slices.DeleteFunc(ids, func(id uint32) bool { return id == 0 })
}

// locate opens the very file that was mapped: through the process if it lives, and otherwise by its path.
func locate(p *Process, mapping *Mapping) (*located, error) {
	failure := errGone
	try := func(dir int, path string, resolve uint64, byPath bool) *located {
		file, err := elffile.OpenRegular(dir, path, resolve)
		if err != nil {
			if errors.Is(err, unix.EMFILE) || errors.Is(err, elffile.ErrNotRegular) && !byPath || errors.Is(err, fs.ErrPermission) && byPath {
				failure = errors.Unwrap(err)
			}
			return nil
		}
		found := &located{file: file}
		if !found.isFileOf(mapping) || byPath && found.changedSince(mapping.mappedAt) {
			file.Close()
			return nil
		}
		return found
	}
	throughProcess := func(id uint32, m *Mapping) *located {
		return try(unix.AT_FDCWD, procPath(id, fmt.Sprintf("map_files/%x-%x", m.Start, m.End)), 0, false)
	}

	if found := throughProcess(p.PID, mapping); found != nil {
		return found, nil
	}
	for _, id := range p.relatives() {
		root, err := unix.Open(procPath(id, "root"), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			continue
		}
		found := try(root, mapping.Path, unix.RESOLVE_IN_ROOT|unix.RESOLVE_NO_MAGICLINKS, true)
		unix.Close(root)
		if found != nil {
			return found, nil
		}
	}
	if found := try(unix.AT_FDCWD, mapping.Path, 0, true); found != nil {
		return found, nil
	}

	// The range may have been split since, and map_files needs its exact bounds.
	current, _ := readMaps(p.PID)
	if m := current.find(mapping.Start); m != nil {
		if found := throughProcess(p.PID, m); found != nil {
			return found, nil
		}
	}
	for _, id := range p.relatives() {
		// A parent has the mappings that its child was forked with. exe needs no capability.
		if found := throughProcess(id, mapping); found != nil {
			return found, nil
		}
		if found := try(unix.AT_FDCWD, procPath(id, "exe"), 0, false); found != nil {
			return found, nil
		}
	}
	return nil, failure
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
		return l.stat.Ino<<layerBits == mapping.inode<<layerBits
	case unix.BTRFS_SUPER_MAGIC, unix.BCACHEFS_SUPER_MAGIC:
		return l.stat.Ino == mapping.inode
	}
	l.numberIsUnique = true
	return l.stat.Ino == mapping.inode && l.stat.Dev == mapping.device
}

// changedSince catches a file that was written over, or a new one that got a deleted file's inode number.
func (l *located) changedSince(mappedAt uint64) bool {
	changed := time.Unix(l.stat.Ctim.Unix())
	// A time in the future comes from another machine's clock, and says nothing.
	return changed.After(event.WallTime(mappedAt)) && changed.Before(time.Now().Add(time.Second))
}
