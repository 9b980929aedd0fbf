package inspect

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unsafe"

	"github.com/cilium/ebpf/btf"
	"golang.org/x/sys/unix"
)

// SyscallGroup is the group of the events for single system calls, which share two tracepoints.
const SyscallGroup = "syscalls"

// Tracepoint is one of the kernel's trace events.
type Tracepoint struct {
	Group, Name string
	// Code is the address of a function that was compiled with it, and so lies in its module. A system call's has none.
	Code    uint64
	Syscall int // the number, in SyscallGroup
}

func (t Tracepoint) String() string { return t.Group + ":" + t.Name }

// eventLayout is where the kernel keeps what describes a trace event.
type eventLayout struct {
	list, class, name, data          uint32
	group, probe, tracepoint, number uint32
}

// Tracepoints lists the trace events of the kernel and its loaded modules, as tracefs would.
//
// Only the kernel's own list of them gives their groups. No symbol need lead to that list, but a perf event for
// any tracepoint does, and one can be opened by number.
func Tracepoints(kernel *btf.Spec, m *Memory) ([]Tracepoint, error) {
	f := &Fields{Kernel: kernel}
	call := func(path string) uint32 { return f.Offset("trace_event_call", path) }
	layout := eventLayout{
		list: call("list"), class: call("class"), name: call("name"), data: call("data"),
		group: f.Offset("trace_event_class", "system"), probe: f.Offset("trace_event_class", "probe"),
		tracepoint: f.Offset("tracepoint", "name"), number: f.Offset("syscall_metadata", "syscall_nr"),
	}
	files := []uint32{f.Offset("task_struct", "files"), f.Offset("files_struct", "fdt"), f.Offset("fdtable", "fd")}
	toCall := []uint32{f.Offset("file", "private_data"), f.Offset("perf_event", "tp_event")}
	if f.Missing != nil {
		return nil, fmt.Errorf("this kernel has no trace events (%w); use one built with CONFIG_FTRACE and CONFIG_BPF_EVENTS", f.Missing)
	}
	// Events of the tracers themselves have the lowest numbers, and are no use here.
	fd, err := openAnyTracepoint(max(f.Constant("trace_type", "__TRACE_LAST_TYPE"), 20))
	if err != nil {
		return nil, err
	}
	defer func() { go unix.Close(fd) }() // closing it waits for an RCU grace period

	const tries, mostEvents = 3, 1 << 17
	first := m.word(m.word(m.word(m.ownTask(), files...), uint32(fd)*8), toCall...)
	for range tries {
		if entries, closed := m.ring(first+uint64(layout.list), mostEvents); closed {
			return layout.describe(m, entries), nil
		}
	}
	return nil, errors.New("cannot read the kernel's list of tracepoints; try again when no module is being loaded")
}

func openAnyTracepoint(lowest uint32) (fd int, err error) {
	const tries = 64
	for id := range uint64(tries) {
		attr := unix.PerfEventAttr{Type: unix.PERF_TYPE_TRACEPOINT, Config: uint64(lowest) + 1 + id, Bits: unix.PerfBitDisabled}
		attr.Size = uint32(unsafe.Sizeof(attr))
		if fd, err = unix.PerfEventOpen(&attr, 0, -1, -1, unix.PERF_FLAG_FD_CLOEXEC); !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOENT) {
			break
		}
	}
	if err != nil {
		return -1, &PerfError{err}
	}
	return fd, nil
}

// PerfError is a refusal of perf_event_open.
type PerfError struct{ Err error }

func (e *PerfError) Error() string { return "open a perf event: " + e.Err.Error() }

// describe passes over the list's head, and the events of tracers and probes, which have no tracepoint.
func (l *eventLayout) describe(m *Memory, entries []uint64) (found []Tracepoint) {
	identifier := regexp.MustCompile(`^[\w-]+$`)
	classes := map[uint64]Tracepoint{}
	for _, entry := range entries {
		call := entry - uint64(l.list)
		class := m.word(call, l.class)
		t, known := classes[class]
		if !known {
			t = Tracepoint{Group: m.text(m.word(class, l.group)), Code: m.word(class, l.probe)}
			classes[class] = t
		}
		switch {
		case t.Group == SyscallGroup:
			t.Name, t.Syscall = m.text(m.word(call, l.name)), int(int32(m.word(call, l.data, l.number)))
		case t.Code != 0 && !strings.HasPrefix(t.Group, "synthetic"):
			t.Name = m.text(m.word(call, l.name, l.tracepoint))
		}
		if identifier.MatchString(t.Group) && identifier.MatchString(t.Name) && t.Syscall >= 0 {
			found = append(found, t)
		}
	}
	return found
}
