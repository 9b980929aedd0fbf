package perffile

import (
	"math"
	"math/bits"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/objfile/cursor"
)

// NoCPU is Sample.CPU where it was not recorded.
const NoCPU = math.MaxUint32

// Sample is the fields of a sample record that say what ran. Its slices point into the record.
type Sample struct {
	IP            uint64
	PID, TID, CPU uint32
	Period        uint64
	// Counts are the running totals of the events that were read with this one.
	Counts []Count
	// Chain has addresses, leaf first, and markers such as unix.PERF_CONTEXT_USER before those of each mode.
	Chain Words
	// Branches has three words for each, newest first: from, to and flags.
	Branches Words
	// ABI is zero if the thread has no user registers. Registers has those in Event.UserRegisters.
	ABI       uint64
	Registers Words
	// Stack holds other people's secrets. Unwind it, and keep none of it.
	Stack  []byte
	Cgroup uint64
}

// Count is an event's running total.
type Count struct{ ID, Value uint64 }

// Words is a list of 64-bit numbers, read in place.
type Words []byte

// Len returns how many there are.
func (w Words) Len() int { return len(w) / 8 }

// At returns one of them.
func (w Words) At(i int) uint64 { return little.Uint64(w[8*i:]) }

func takeWords(c *cursor.Cursor, count uint64) Words { return c.Take(8 * min(count, math.MaxUint32)) }

// Parse reads a sample record whose Event is known, and reports whether it is whole.
func (s *Sample) Parse(r *Record) bool {
	e, c := r.Event, &cursor.Cursor{Data: r.Body}
	*s = Sample{CPU: NoCPU, Period: e.Period, Counts: s.Counts[:0]}
	skip := func(fields uint64) { takeWords(c, uint64(e.words(fields))) }

	skip(unix.PERF_SAMPLE_IDENTIFIER)
	if e.Has(unix.PERF_SAMPLE_IP) {
		s.IP = c.Unsigned(8)
	}
	if e.Has(unix.PERF_SAMPLE_TID) {
		s.PID, s.TID = uint32(c.Unsigned(4)), uint32(c.Unsigned(4))
	}
	skip(unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_ADDR | unix.PERF_SAMPLE_ID | unix.PERF_SAMPLE_STREAM_ID)
	if e.Has(unix.PERF_SAMPLE_CPU) {
		s.CPU = uint32(c.Unsigned(8))
	}
	if e.Has(unix.PERF_SAMPLE_PERIOD) {
		s.Period = c.Unsigned(8)
	}
	if e.Has(unix.PERF_SAMPLE_READ) {
		s.readCounts(c, e.ReadFormat)
	}
	if e.Has(unix.PERF_SAMPLE_CALLCHAIN) {
		s.Chain = takeWords(c, c.Unsigned(8))
	}
	if e.Has(unix.PERF_SAMPLE_RAW) {
		c.Take(c.Unsigned(4))
	}
	if e.Has(unix.PERF_SAMPLE_BRANCH_STACK) {
		s.readBranches(c, e.BranchType)
	}
	if e.Has(unix.PERF_SAMPLE_REGS_USER) {
		s.ABI, s.Registers = readRegisters(c, e.UserRegisters)
	}
	if e.Has(unix.PERF_SAMPLE_STACK_USER) {
		if room := c.Take(c.Unsigned(8)); len(room) > 0 {
			s.Stack = room[:min(c.Unsigned(8), uint64(len(room)))]
		}
	}
	if e.Has(unix.PERF_SAMPLE_CGROUP) {
		skip(unix.PERF_SAMPLE_WEIGHT | unix.PERF_SAMPLE_WEIGHT_STRUCT | unix.PERF_SAMPLE_DATA_SRC | unix.PERF_SAMPLE_TRANSACTION)
		if e.Has(unix.PERF_SAMPLE_REGS_INTR) {
			readRegisters(c, e.InterruptRegisters)
		}
		skip(unix.PERF_SAMPLE_PHYS_ADDR)
		s.Cgroup = c.Unsigned(8)
	}
	return c.Err == nil
}

func readRegisters(c *cursor.Cursor, mask uint64) (abi uint64, registers Words) {
	if abi = c.Unsigned(8); abi != unix.PERF_SAMPLE_REGS_ABI_NONE {
		registers = takeWords(c, uint64(bits.OnesCount64(mask)))
	}
	return abi, registers
}

// readCounts keeps no count that lacks an ID, since its event is then unknown.
func (s *Sample) readCounts(c *cursor.Cursor, format uint64) {
	words := func(fields uint64) uint64 { return uint64(bits.OnesCount64(format & fields)) }
	isGroup, first := format&unix.PERF_FORMAT_GROUP != 0, c.Unsigned(8)
	takeWords(c, words(unix.PERF_FORMAT_TOTAL_TIME_ENABLED|unix.PERF_FORMAT_TOTAL_TIME_RUNNING))
	members := uint64(1)
	if isGroup {
		members = first
	}
	for ; members > 0 && c.Err == nil; members-- {
		value := first
		if isGroup {
			value = c.Unsigned(8)
		}
		if format&unix.PERF_FORMAT_ID != 0 {
			s.Counts = append(s.Counts, Count{c.Unsigned(8), value})
		}
		takeWords(c, words(unix.PERF_FORMAT_LOST))
	}
}

func (s *Sample) readBranches(c *cursor.Cursor, branchType uint64) {
	const withCounters = 1 << 19
	count := min(c.Unsigned(8), math.MaxUint32)
	if branchType&unix.PERF_SAMPLE_BRANCH_HW_INDEX != 0 {
		c.Take(8)
	}
	s.Branches = takeWords(c, 3*count)
	if branchType&withCounters != 0 {
		takeWords(c, count)
	}
}

// DeferredChain reads a record of the kind RecordDeferredChain: the user frames of the samples that have its cookie.
func (r *Record) DeferredChain() (cookie uint64, chain Words) {
	c := &cursor.Cursor{Data: r.Body}
	cookie = c.Unsigned(8)
	return cookie, takeWords(c, c.Unsigned(8))
}
