package sampler

import (
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/sampler/event"
)

type stoppedClock struct {
	event.Clock
	now uint64
}

func (c stoppedClock) Now() uint64 { return c.now }

// The kernel tells of a loss with the CPU's next record, which may come many windows later.
func TestOverflowIsNotReportedAgainLater(t *testing.T) {
	const size = 16 << 10
	b := perfBuffer{mapping: make([]byte, os.Getpagesize()+size), gap: event.MapGap}
	head := &view[unix.PerfEventMmapPage](b.mapping).Data_head
	write := func(record []byte, time uint64) {
		record = slices.Clone(record)
		native.PutUint16(record[6:], uint16(len(record)))
		native.PutUint64(record[len(record)-8:], time)
		for _, value := range record {
			b.mapping[os.Getpagesize()+int(*head%size)] = value
			*head++
		}
	}
	expectGaps := func(now uint64, want ...uint64) {
		t.Helper()
		var got []uint64
		for _, e := range b.read(nil, stoppedClock{now: now}) {
			if e.Kind == event.MapGap {
				got = append(got, e.Time)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("at %d there are gaps at %v, want %v", now, got, want)
		}
	}
	lost := perfRecord(unix.PERF_RECORD_LOST, 0, []uint64{1, 500})

	for range size / len(mapRecord) {
		write(mapRecord, 10)
	}
	expectGaps(20, 10, 20)
	expectGaps(30)
	write(lost, 1000)
	write(mapRecord, 1000)
	expectGaps(1010)

	// A loss that the reader did not foresee is still reported.
	write(lost, 2000)
	expectGaps(2010, 2000)
}
