package harness

import (
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/base/testenv"
)

// Timer is a cpu-clock event of the test's own on every CPU, and the reference for counts of samples.
//
// No clock can be that reference on a virtual machine. A timer ticks through a steal that is shorter than its period,
// and ticks only once for a longer one. The thread CPU clock leaves out both kinds, and the task clock counts both.
// A second timer with nearly the same period meets each steal as kprof's does.
type Timer struct {
	t      testing.TB
	period time.Duration
	rings  map[int][]byte // by CPU
}

// Tick says which process was running when a Timer fired. The idle task's PID is 0.
type Tick struct {
	CPU, PID int
	At       time.Time
}

// Ticks is some of a Timer's ticks.
type Ticks struct {
	list   []Tick
	period time.Duration
}

// A ring is never drained. It holds 43 s of ticks at 1,000 Hz.
const (
	ringBytes = 1 << 20
	tickBytes = 24
)

// StartTimer starts a reference for kprof at a frequency. It runs 3% slower, so that the two do not keep in step.
func StartTimer(t testing.TB, frequency int) *Timer {
	t.Helper()
	testenv.NeedRoot(t)
	timer := &Timer{t, time.Second * 103 / 100 / time.Duration(frequency), map[int][]byte{}}
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CPU_CLOCK, Size: uint32(unsafe.Sizeof(unix.PerfEventAttr{})),
		Sample: uint64(timer.period), Sample_type: unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME,
		Bits: unix.PerfBitUseClockID, Clockid: unix.CLOCK_REALTIME,
	}
	for _, cpu := range CPUs(t) {
		event, err := unix.PerfEventOpen(&attr, -1, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
		Must(t, err)
		ring, err := unix.Mmap(event, 0, os.Getpagesize()+ringBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		// The mapping keeps the event open.
		Must(t, errors.Join(err, unix.Close(event)))
		t.Cleanup(func() { Must(t, unix.Munmap(ring)) })
		timer.rings[cpu] = ring
	}
	return timer
}

// CPUs lists the CPUs that the test and its children may run on.
func CPUs(t testing.TB) (cpus []int) {
	t.Helper()
	var allowed unix.CPUSet
	Must(t, unix.SchedGetaffinity(0, &allowed))
	for cpu := 0; len(cpus) < allowed.Count(); cpu++ {
		if allowed.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// Ticks returns all the ticks so far.
func (timer *Timer) Ticks() Ticks {
	timer.t.Helper()
	ticks, order := Ticks{period: timer.period}, binary.NativeEndian
	for cpu, ring := range timer.rings {
		head := atomic.LoadUint64(&(*unix.PerfEventMmapPage)(unsafe.Pointer(&ring[0])).Data_head)
		if head > ringBytes-2*tickBytes {
			timer.t.Fatal("the test ran for longer than its reference timer has room for")
		}
		// A record is a header of type, flags and size. A sample goes on with its PID, TID and time.
		for records := ring[os.Getpagesize():][:head]; len(records) > 0; records = records[order.Uint16(records[6:]):] {
			if order.Uint32(records) == unix.PERF_RECORD_SAMPLE {
				ticks.list = append(ticks.list, Tick{cpu, int(order.Uint32(records[8:])), time.Unix(0, int64(order.Uint64(records[16:])))})
			}
		}
	}
	return ticks
}

// Filter keeps some ticks.
func (ticks Ticks) Filter(keep func(Tick) bool) Ticks {
	ticks.list = slices.DeleteFunc(slices.Clone(ticks.list), func(tick Tick) bool { return !keep(tick) })
	return ticks
}

// Of keeps the ticks of some processes.
func (ticks Ticks) Of(pids ...string) Ticks {
	return ticks.Filter(func(tick Tick) bool { return slices.Contains(pids, strconv.Itoa(tick.PID)) })
}

// Between keeps the ticks from a start up to an end.
func (ticks Ticks) Between(start, end time.Time) Ticks {
	return ticks.Filter(func(tick Tick) bool { return !tick.At.Before(start) && tick.At.Before(end) })
}

// Seconds is the CPU time that the ticks stand for.
func (ticks Ticks) Seconds() float64 { return float64(len(ticks.list)) * ticks.period.Seconds() }
