package sampler

import (
	"fmt"
	"math/bits"
	"os"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/sampler/event"
)

// This is room for the forks, execs and exits of 1,300 processes.
const taskBufferSize = 128 << 10

// mapBufferSize holds 15 ms of a process that does nothing but change protections, or less on a machine of many CPUs.
func mapBufferSize(cpus int) int {
	const smallest, largest, forAllCPUs = 256 << 10, 1 << 20, 16 << 20
	return 1 << (bits.Len(uint(min(max(forAllCPUs/cpus, smallest), largest))) - 1)
}

// perfBuffer is a perf event that counts nothing, and reports what happens on one CPU.
type perfBuffer struct {
	fd      int
	file    *os.File // owns fd
	mapping []byte   // a control page, then the data
	gap     event.SideBandKind

	throttledAt uint64
	overflowed  bool // and no record has been read since
}

// open asks for the records that the attribute bits select. gap is the side-band event that stands for their loss.
func (b *perfBuffer) open(cpu int, records uint64, size int, gap event.SideBandKind, p *poller) (err error) {
	b.gap = gap
	b.fd, err = openEvent(cpu, unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_DUMMY, Read_format: unix.PERF_FORMAT_TOTAL_TIME_ENABLED,
		Bits: records | unix.PerfBitWatermark, Wakeup: uint32(size / 8),
	})
	if err != nil {
		return explainPerfError(CPUClock, err)
	}
	// A perf event that has no buffer yet would tell the poller that it has hung up.
	if b.mapping, err = unix.Mmap(b.fd, 0, os.Getpagesize()+size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err != nil {
		unix.Close(b.fd)
		return fmt.Errorf("cannot map a perf buffer: %w; add CAP_IPC_LOCK, or raise ulimit -l", err)
	}
	b.file, err = p.adopt(b.fd)
	return err
}

func (b *perfBuffer) close() {
	_ = unix.Munmap(b.mapping)
	b.file.Close()
}

// read appends the side-band events in the buffer, and frees their room.
func (b *perfBuffer) read(events []event.SideBand, clock event.Clock) []event.SideBand {
	control, data := view[unix.PerfEventMmapPage](b.mapping), b.mapping[os.Getpagesize():]
	size, first := uint64(len(data)), len(events)
	head, start := atomic.LoadUint64(&control.Data_head), control.Data_tail
	var lastTime uint64
	for tail := start; tail < head; {
		at := tail % size
		length := max(uint64(native.Uint16(data[at+6:])), 8)
		record := data[at:min(at+length, size)]
		if wrapped := length - uint64(len(record)); wrapped > 0 {
			record = slices.Concat(record, data[:wrapped])
		}
		lastTime = native.Uint64(record[len(record)-8:])
		known := b.overflowed && native.Uint32(record) == unix.PERF_RECORD_LOST
		if e, ok := b.parse(record); ok && !known {
			events = appendSideBand(events, first, &e)
		}
		b.overflowed = false
		tail += length
	}
	// The kernel reports a loss only with its next record, when wrong names may already have been given.
	const largestRecord = unix.PathMax + 256
	overflowed := atomic.LoadUint64(&control.Data_head)-start > size-largestRecord
	atomic.StoreUint64(&control.Data_tail, head)
	if overflowed {
		// Records may be missing from the last one until now, when there is room again.
		b.overflowed = true
		events = append(events, event.SideBand{Kind: b.gap, Time: lastTime}, event.SideBand{Kind: b.gap, Time: clock.Now()})
	}
	return events
}

func (b *perfBuffer) parse(record []byte) (event.SideBand, bool) {
	if native.Uint32(record) == unix.PERF_RECORD_LOST {
		return event.SideBand{Kind: b.gap, Time: native.Uint64(record[len(record)-8:])}, true
	}
	e, ok := parsePerfRecord(record)
	switch {
	case !ok:
		return e, false
	case e.Kind == event.Throttled && e.End == 0:
		b.throttledAt = e.Start
		return e, false
	case e.Kind == event.Throttled:
		e.Start, b.throttledAt = b.throttledAt, 0
		// Throttling ends at the next scheduler tick. A longer pause was on an idle CPU, which has no ticks and lost nothing.
		e.End = min(e.End, e.Start+schedulerTick())
		return e, e.Start != 0
	}
	// The kernel also writes forks and exits wherever mappings are asked for.
	return e, (e.Kind == event.Map) == (b.gap == event.MapGap)
}

func schedulerTick() uint64 {
	var resolution unix.Timespec
	_ = unix.ClockGetres(unix.CLOCK_MONOTONIC_COARSE, &resolution) // it cannot fail for this clock
	return uint64(resolution.Nano())
}

// appendSideBand keeps only the ends of a run of equal mappings, such as a JIT compiler makes by flipping a page's protection.
func appendSideBand(events []event.SideBand, first int, e *event.SideBand) []event.SideBand {
	repeats := func(earlier *event.SideBand) bool {
		return earlier.Kind == event.Map && e.Kind == event.Map && earlier.PID == e.PID && earlier.Region == e.Region && earlier.Name == e.Name
	}
	if last := len(events) - 1; last > first && repeats(&events[last]) && repeats(&events[last-1]) {
		events[last].Time = e.Time
		return events
	}
	return append(events, *e)
}
