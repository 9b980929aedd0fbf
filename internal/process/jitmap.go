package process

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/base/deadline"
	"github.com/kprof/kprof/internal/objfile/elffile"
)

// JITMap is where a process would list its generated code. It can be opened after the process has ended.
type JITMap struct {
	Path    string   // as the process sees it
	PID     string   // likewise
	dir     *os.File // its /tmp, held because its mounts may end with it; nil for kprof's own
	owner   uint32
	started time.Time
	ended   time.Time // zero while the process may still be writing
	guard   *deadline.Guard
	subject deadline.Subject

	// KeepsFramePointers says that the runtime was told to keep them in the code that it generates.
	KeepsFramePointers bool
}

// JITMap is part of Host.
func (h *Live) JITMap(l Lineage) (*JITMap, error) {
	status, err := os.ReadFile(procPath(l.PID, "status"))
	if err != nil {
		return nil, err
	}
	pids, uids := statusFields(status, "NSpid"), statusFields(status, "Uid")
	started, ok := startTime(l.PID)
	if len(uids) < 4 || !ok {
		return nil, ErrGone
	}
	innermost := strconv.Itoa(int(l.PID))
	if len(pids) > 0 {
		innermost = pids[len(pids)-1]
	}
	owner, _ := strconv.ParseUint(uids[3], 10, 32)
	m := &JITMap{Path: "/tmp/perf-" + innermost + ".map", PID: innermost, owner: uint32(owner), started: started, guard: h.guard, subject: deadline.Subject{Folder: "/tmp"}}
	m.KeepsFramePointers = h.preservesFramePointer(l.PID)
	root, err := h.root(l)
	if err != nil {
		return nil, err
	}
	if root != nil {
		how := unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
		m.subject.Folder = root.Name()
		dir, err := deadline.Run(h.guard, m.subject, func() (int, error) { return unix.Openat2(int(root.Fd()), "/tmp", &how) })
		if err != nil {
			return nil, err
		}
		m.dir = os.NewFile(uintptr(dir), "/tmp")
	}
	return m, nil
}

// PastJITMap is JITMap for a process of this boot that a saved recording saw between two times. Another process may have its
// PID by now. If the process has ended, its map must belong to owner, and must have been last written between those times.
func (h *Live) PastJITMap(pid, owner uint32, from, until time.Time) (*JITMap, error) {
	if started, isRunning := startTime(pid); isRunning && started.Before(until) {
		return h.JITMap(Lineage{PID: pid})
	}
	number := strconv.FormatUint(uint64(pid), 10)
	return &JITMap{
		Path: "/tmp/perf-" + number + ".map", PID: number, owner: owner, started: from, ended: until, guard: h.guard, subject: deadline.Subject{Folder: "/tmp"},
	}, nil
}

// OpenGrowing is part of Host.
func (h *Live) OpenGrowing(l Lineage, mapping Mapping) (*os.File, error) {
	// It has changed since it was mapped, and that is no sign of another file.
	mapping.Backing = &Backing{Path: mapping.Path, Device: mapping.Device, Inode: mapping.Inode, MappedAt: h.clock.Now() + uint64(time.Minute)}
	found, err := h.locate(l, mapping)
	if err != nil {
		return nil, withFix(err)
	}
	return found.file, nil
}

func statusFields(status []byte, key string) []string {
	_, rest, _ := strings.Cut(string(status), "\n"+key+":")
	line, _, _ := strings.Cut(rest, "\n")
	return strings.Fields(line)
}

func startTime(pid uint32) (time.Time, bool) {
	const fieldAfterName, tick = 19, 10 * time.Millisecond
	stat, _ := os.ReadFile(procPath(pid, "stat"))
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	var uptime unix.Timespec
	if len(fields) <= fieldAfterName || unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) != nil {
		return time.Time{}, false
	}
	ticks, err := strconv.ParseInt(fields[fieldAfterName], 10, 64)
	return time.Now().Add(time.Duration(ticks)*tick - time.Duration(uptime.Nano())), err == nil
}

// Open refuses a file that the process did not write itself, since anyone can make that name in /tmp.
func (m *JITMap) Open() (*os.File, error) { return deadline.Run(m.guard, m.subject, m.open) }

func (m *JITMap) open() (*os.File, error) {
	dir := m.dir
	if dir == nil {
		var err error
		if dir, err = os.OpenFile("/tmp", unix.O_PATH|unix.O_DIRECTORY, 0); err != nil {
			return nil, err
		}
		defer dir.Close()
	}
	file, err := elffile.OpenRegular(int(dir.Fd()), filepath.Base(m.Path), unix.RESOLVE_NO_SYMLINKS|unix.RESOLVE_NO_XDEV)
	if errors.Is(err, unix.ELOOP) {
		return nil, errors.New("it is a symbolic link")
	} else if err != nil {
		return nil, errors.Unwrap(err)
	}
	var stat unix.Stat_t
	if err := cmp.Or(unix.Fstat(int(file.Fd()), &stat), m.check(&stat)); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func (m *JITMap) check(stat *unix.Stat_t) error {
	switch {
	case stat.Uid != m.owner:
		return fmt.Errorf("it belongs to user %d and the process to user %d", stat.Uid, m.owner)
	case stat.Nlink > 1:
		return errors.New("it is a hard link")
	case time.Unix(stat.Mtim.Unix()).Before(m.started.Add(-time.Second)):
		return errors.New("it is older than the process")
	case !m.ended.IsZero() && time.Unix(stat.Mtim.Unix()).After(m.ended):
		return errors.New("it was written after the recording, perhaps by another process")
	}
	return nil
}
