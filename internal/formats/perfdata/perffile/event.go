package perffile

import (
	"errors"
	"fmt"
	"math/bits"

	"golang.org/x/sys/unix"
)

// Limits on the header. A kernel has some 3,000 tracepoints, and an event has an ID for each CPU or thread.
const (
	MaxEvents = 16 << 10
	maxIDs    = 4 << 20

	minAttrSize = 64
)

var errTooManyEvents = fmt.Errorf("it has more than the limit of %d events, or of %d IDs for them", MaxEvents, maxIDs)

// Event is a perf_event_attr, and its name.
type Event struct {
	Name   string // as perf spells it, or ""
	Type   uint32
	Config uint64
	// Period is events a sample, or with the flag unix.PerfBitFreq samples a second.
	Period                 uint64
	SampleType, ReadFormat uint64
	Flags                  uint64
	BranchType             uint64
	// These have a bit for each register that samples hold.
	UserRegisters, InterruptRegisters uint64
	MaxStack                          uint16 // frames in a call chain; zero for the usual limit
}

// Has reports whether the event's samples have a field, such as unix.PERF_SAMPLE_CPU.
func (e *Event) Has(field uint64) bool { return e.SampleType&field != 0 }

// addEvent takes attributes of any release, since fields are only ever added at their end.
func (f *File) addEvent(attr, ids []byte) error {
	if len(f.Events) == MaxEvents || len(f.byID)+len(ids)/8 > maxIDs {
		return errTooManyEvents
	}
	var whole [112]byte
	copy(whole[:], attr)
	word := func(at int) uint64 { return little.Uint64(whole[at:]) }
	e := &Event{
		Type: little.Uint32(whole[:]), Config: word(8), Period: word(16), SampleType: word(24), ReadFormat: word(32), Flags: word(40),
		BranchType: word(72), UserRegisters: word(80), InterruptRegisters: word(96), MaxStack: little.Uint16(whole[108:]),
	}
	f.Events = append(f.Events, e)
	for ; len(ids) >= 8; ids = ids[8:] {
		f.byID[little.Uint64(ids)] = e
	}
	return nil
}

// addPipedEvent takes the body of a record with an event's attributes and IDs.
func (f *File) addPipedEvent(body []byte) error {
	if len(body) >= minAttrSize {
		if size := uint64(max(little.Uint32(body[4:]), minAttrSize)); size <= uint64(len(body)) {
			return f.addEvent(body[:size], body[size:])
		}
	}
	return errors.New("an event's attributes are cut short")
}

// EventOf returns the event that has an ID, or nil.
func (f *File) EventOf(id uint64) *Event { return f.byID[id] }

// words returns how many of some fields of one word each a sample has.
func (e *Event) words(fields uint64) int { return bits.OnesCount64(e.SampleType & fields) }

// eventOfRecord returns the event that one of the kernel's records came from, or nil.
// perf sees to it that all events have their IDs in the same place.
func (f *File) eventOfRecord(kind uint32, body []byte) *Event {
	if len(f.Events) == 0 {
		return nil
	}
	first, at := f.Events[0], 0
	switch isSample := kind == unix.PERF_RECORD_SAMPLE; {
	case len(f.Events) == 1, !first.Has(unix.PERF_SAMPLE_IDENTIFIER | unix.PERF_SAMPLE_ID), !isSample && first.Flags&unix.PerfBitSampleIDAll == 0:
		return first
	case first.Has(unix.PERF_SAMPLE_IDENTIFIER) && isSample:
	case first.Has(unix.PERF_SAMPLE_IDENTIFIER):
		at = len(body) - 8
	case isSample:
		at = 8 * first.words(unix.PERF_SAMPLE_IP|unix.PERF_SAMPLE_TID|unix.PERF_SAMPLE_TIME|unix.PERF_SAMPLE_ADDR)
	default:
		at = len(body) - 8*first.words(unix.PERF_SAMPLE_ID|unix.PERF_SAMPLE_STREAM_ID|unix.PERF_SAMPLE_CPU)
	}
	if at < 0 || at+8 > len(body) {
		return nil
	}
	// The records that perf makes up itself have the ID zero.
	if id := little.Uint64(body[at:]); id != 0 {
		return f.byID[id]
	}
	return first
}

// timeOf returns the time of one of the event's records, or zero.
func (e *Event) timeOf(kind uint32, body []byte) uint64 {
	at := 8 * e.words(unix.PERF_SAMPLE_IDENTIFIER|unix.PERF_SAMPLE_IP|unix.PERF_SAMPLE_TID)
	if kind != unix.PERF_RECORD_SAMPLE {
		if e.Flags&unix.PerfBitSampleIDAll == 0 {
			return 0
		}
		at = len(body) - 8*e.words(unix.PERF_SAMPLE_TIME|unix.PERF_SAMPLE_ID|unix.PERF_SAMPLE_STREAM_ID|unix.PERF_SAMPLE_CPU|unix.PERF_SAMPLE_IDENTIFIER)
	}
	if !e.Has(unix.PERF_SAMPLE_TIME) || at < 0 || at+8 > len(body) {
		return 0
	}
	return little.Uint64(body[at:])
}
