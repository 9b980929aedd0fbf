package sampler

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/sampler/event"
)

const (
	// The buffers are read often at first, to catch what ends soon and to install unwind rules early.
	firstPoll, usualPoll = 10 * time.Millisecond, 100 * time.Millisecond

	// These limit what waits for Deliver. Past them records stay in the kernel's buffers, which count what they lose.
	maxBatchBytes    = 32 << 20
	maxBatchSideBand = 256 << 10
	// A batch gives back the memory that it has used beyond this.
	usualBatchBytes = 1 << 20
	// The rings take turns, each giving the records of this much time.
	ringTurn = uint64(5 * time.Millisecond)
)

// batch is what has been taken out of the kernel's buffers.
type batch struct {
	// memory lies outside Go's heap, so that a core dump of kprof can leave the stack bytes in it out.
	memory   []byte
	used     int
	records  [][]byte
	sideBand []event.SideBand
	until    uint64 // every event up to this time is in this batch or an earlier one
}

func newBatch() (*batch, error) {
	memory, err := unix.Mmap(-1, 0, maxBatchBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	_ = unix.Madvise(memory, unix.MADV_DONTDUMP) // both are only advice
	_ = unix.Madvise(memory, unix.MADV_NOHUGEPAGE)
	return &batch{memory: memory}, err
}

// add copies a record, and reports whether there was room.
func (b *batch) add(record []byte) bool {
	record = withoutSpareRoom(record)
	if len(record) > len(b.memory)-b.used {
		return false
	}
	b.records = append(b.records, b.memory[b.used:][:copy(b.memory[b.used:], record)])
	b.used += (len(record) + 7) &^ 7
	return true
}

// readRings empties the rings in turns, so that a batch which fills has the oldest records of all of them.
// It returns the time up to which it has taken everything, which is now unless the batch is full.
func (b *batch) readRings(rings []*ring, now uint64) uint64 {
	for limit := uint64(0); ; {
		oldestLeft, full := now, false
		take := func(record []byte) bool {
			at := recordTime(record)
			if at <= limit && b.add(record) {
				return true
			}
			oldestLeft, full = min(oldestLeft, at), full || at <= limit
			return false
		}
		for _, ring := range rings {
			ring.read(take)
		}
		if full || limit == math.MaxUint64 {
			return oldestLeft
		}
		limit = oldestLeft + ringTurn
		if limit >= now {
			limit = math.MaxUint64
		}
	}
}

func (b *batch) reset() {
	if b.used > usualBatchBytes {
		_ = unix.Madvise(b.memory[usualBatchBytes:], unix.MADV_DONTNEED)
	}
	b.used, b.records, b.sideBand = 0, b.records[:0], b.sideBand[:0]
}

// drainer empties the kernel's buffers on a goroutine of its own. That goroutine only copies:
// it opens no file, reads nothing of /proc and unwinds no stack, so nothing that another process does can hold it up.
type drainer struct {
	running sync.WaitGroup
	stopped atomic.Bool
	hurried atomic.Bool
	ready   chan struct{}

	mutex   sync.Mutex // guards filling and the reading of buffers. Sampler.cpus changes only under it.
	filling *batch
	spare   *batch // belongs to Deliver
}

func (s *Sampler) keepDraining() {
	for interval := firstPoll; !s.drainer.stopped.Load(); interval = min(2*interval, usualPoll) {
		s.poller.wait(interval)
		if s.drainer.hurried.Swap(false) {
			interval = firstPoll / 4
			time.Sleep(2 * event.Lag)
		}
		s.drain()
		select {
		case s.drainer.ready <- struct{}{}:
		default:
		}
	}
}

func (s *Sampler) drain() {
	s.drainer.mutex.Lock()
	defer s.drainer.mutex.Unlock()
	b := s.drainer.filling
	until := b.readRings(s.rings, s.clock.Now())
	// Reading side-band events last ensures that those which a sample needs are at hand.
	if len(b.sideBand) >= maxBatchSideBand {
		return
	}
	for _, cpu := range s.cpus {
		b.sideBand = cpu.readSideBand(b.sideBand, s.clock)
	}
	b.until = max(b.until, until-uint64(event.Lag))
}

// Ready receives when Deliver has something to do.
func (s *Sampler) Ready() <-chan struct{} { return s.drainer.ready }

// Hurry has the buffers read in a moment, and more often than usual for a while.
func (s *Sampler) Hurry() {
	if !s.drainer.hurried.Swap(true) {
		s.poller.wake()
	}
}

// Flush makes everything that has happened so far ready for Deliver, waits that are still going on included.
func (s *Sampler) Flush() {
	for _, sweeper := range s.sweepers {
		s.sweepWaits(sweeper)
	}
	time.Sleep(event.Lag)
	s.drain()
}

// Deliver hands over what has been drained, and returns the time up to which that is everything.
// The error is that of a record which could not be read; the others are handed over all the same.
func (s *Sampler) Deliver(handler event.Handler) (until uint64, err error) {
	s.followHotplug(s.clock.Now())
	if s.cgroup != nil {
		s.cgroup.report(s.config.Warn)
	}
	d := &s.drainer
	d.mutex.Lock()
	full := d.filling
	d.filling, d.spare = d.spare, full
	d.filling.until = full.until
	d.mutex.Unlock()
	defer full.reset()

	for _, record := range full.records {
		if recordKind(record) == bpfRecordKindRECORD_HURRY {
			s.Hurry()
			s.preparePythonWalker()
		}
		s.queue.addRecord(record)
	}
	s.queue.sideBand = append(s.queue.sideBand, full.sideBand...)
	return full.until, s.queue.dispatch(full.until, handler)
}
