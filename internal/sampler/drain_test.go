package sampler

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/sampler/event"
)

type timeline struct {
	times   []uint64
	periods uint64
}

func (l *timeline) Sample(s *event.Sample) {
	l.times, l.periods = append(l.times, s.Time), l.periods+uint64(s.Values[1])
}
func (l *timeline) Interval(i event.Interval)  { l.times = append(l.times, i.Until) }
func (l *timeline) SideBand(e *event.SideBand) { l.times = append(l.times, e.Time) }

func tickQueue() (q *queue, take func([]byte) bool) {
	q = new(queue)
	q.addSources(chooseSources(&Config{Events: []Event{CPUClock}}, &kernelSetup{settings: bpfSettings{ClockPeriod: 1}}))
	return q, func(record []byte) bool {
		q.addRecord(record)
		return true
	}
}

func TestUnknownRecordIsAnError(t *testing.T) {
	q, take := tickQueue()
	unknown := sampleRecord(1, 1, 0)
	unknown[8] = 200
	take(unknown)
	take(sampleRecord(2, 1, 0))
	var got timeline
	if err := q.dispatch(2, &got); err == nil || !slices.Equal(got.times, []uint64{2}) {
		t.Errorf("got events at %v, and the error %v", got.times, err)
	}
}

func sampleRecord(time, period uint64, frames int) []byte {
	header := bpfSample{Time: time, Kind: uint8(bpfRecordKindRECORD_SAMPLE), Value: period, UserFrames: uint16(frames), UserStack: uint8(bpfUserStackUSER_COMPLETE)}
	record, _ := binary.Append(nil, native, header)
	return append(record, make([]byte, 8*frames)...)
}

// A ring in ordinary memory, written as the kernel writes it.
func fakeRing(size int) (r *ring, write func(record []byte)) {
	r = &ring{consumerPage: make([]byte, 8), producerPages: make([]byte, 8), data: make([]byte, 2*size), size: uint64(size)}
	return r, func(record []byte) {
		position := view[uint64](r.producerPages)
		for _, b := range append(native.AppendUint64(nil, uint64(len(record))), record...) {
			at := int(*position) % size
			r.data[at], r.data[at+size] = b, b
			*position++
		}
	}
}

func TestEverythingIsHandedOverOnceInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	r, write := fakeRing(8192)
	q, take := tickQueue()
	var got timeline
	var events int
	var periods uint64
	for now := uint64(100); now < 20000; now += 100 {
		// Events are written a little out of order, and some are too recent to hand over.
		for range random.IntN(20) {
			time, period := now-random.Uint64N(100), random.Uint64N(1000)
			if events++; random.IntN(4) == 0 {
				q.sideBand = append(q.sideBand, event.SideBand{Time: time})
				continue
			}
			periods += period
			write(sampleRecord(time, period, random.IntN(30)))
		}
		r.read(take)
		_ = q.dispatch(now-30, &got)
	}
	_ = q.dispatch(1<<60, &got)
	if len(got.times) != events || got.periods != periods || !slices.IsSorted(got.times) {
		t.Errorf("%d of %d events, %d of %d in periods, sorted: %v", len(got.times), events, got.periods, periods, slices.IsSorted(got.times))
	}
}

func perfRecord(kind uint32, misc uint16, fields ...any) []byte {
	record := native.AppendUint16(native.AppendUint16(native.AppendUint32(nil, kind), misc), 0)
	for _, field := range append(fields, uint64(99)) {
		record, _ = binary.Append(record, native, field)
	}
	return record
}

var mapRecord = perfRecord(unix.PERF_RECORD_MMAP2, 0, []uint32{7, 8}, []uint64{0x1000, 0x2000, 0x3000}, []uint32{254, 1}, []uint64{12, 0, 5}, []byte("/lib/a\x00\x00"))

func TestPerfRecords(t *testing.T) {
	for _, c := range []struct {
		record []byte
		want   event.SideBand
	}{
		{mapRecord, event.SideBand{Kind: event.Map, PID: 7, Name: "/lib/a", Region: event.Region{Start: 0x1000, End: 0x3000, Offset: 0x3000, Device: unix.Mkdev(254, 1), Inode: 12}}},
		{perfRecord(unix.PERF_RECORD_COMM, unix.PERF_RECORD_MISC_COMM_EXEC, []uint32{7, 7}, []byte("sh\x00\x00")), event.SideBand{Kind: event.Exec, PID: 7, Name: "sh"}},
		{perfRecord(unix.PERF_RECORD_FORK, 0, []uint32{7, 3, 7, 4}), event.SideBand{Kind: event.Fork, PID: 7, Parent: 3}},
	} {
		c.want.Time = 99
		if got, ok := parsePerfRecord(c.record); !ok || got != c.want {
			t.Errorf("got %+v, want %+v", got, c.want)
		}
	}
	if got, ok := parsePerfRecord(perfRecord(unix.PERF_RECORD_FORK, 0, []uint32{7, 7, 8, 7})); ok {
		t.Errorf("a new thread gave %+v", got)
	}
}

func FuzzPerfRecord(f *testing.F) {
	f.Add(mapRecord)
	f.Add(perfRecord(unix.PERF_RECORD_KSYMBOL, 0, uint64(1), uint32(2), []uint16{1, 0}, []byte("bpf_prog\x00")))
	f.Fuzz(func(t *testing.T, record []byte) {
		if e, ok := parsePerfRecord(record); ok && e.Kind == event.Map && e.Start >= e.End {
			t.Errorf("an empty mapping: %+v", e)
		}
	})
}

// BenchmarkMerge reads 100 ms of 256 CPUs at 999 Hz from 16 rings, and hands it over in order.
func BenchmarkMerge(b *testing.B) {
	const cpus, ticks = 256, 100
	var rings []*ring
	for group := range cpus / cpusPerRing {
		r, write := fakeRing(1 << 20)
		for i := range ticks * cpusPerRing {
			write(sampleRecord(uint64(i*cpus/cpusPerRing+group), 1, 30))
		}
		rings = append(rings, r)
	}
	q, take := tickQueue()
	var got timeline
	for b.Loop() {
		for _, r := range rings {
			clear(r.consumerPage)
			r.read(take)
		}
		got.times = got.times[:0]
		_ = q.dispatch(1<<60, &got)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*cpus*ticks), "ns/sample")
}

func TestFullBatchKeepsSeveralRingsInOrder(t *testing.T) {
	const rings, each = 3, 100
	s := &Sampler{clock: event.NewClock()}
	start := s.clock.Now() - each*uint64(event.Lag)
	for range rings {
		r, write := fakeRing(1 << 16)
		for i := range uint64(each) {
			write(sampleRecord(start+i*uint64(event.Lag)-uint64(event.Lag), 1, 0))
		}
		s.rings = append(s.rings, r)
	}
	b := &batch{memory: make([]byte, each/2*len(sampleRecord(0, 0, 0)))}
	s.drainer.filling = b
	q, take := tickQueue()
	var got timeline
	for range 2*rings + 1 {
		s.drain()
		for _, record := range b.records {
			take(record)
		}
		_ = q.dispatch(b.until, &got)
		b.reset()
		if len(q.records) > each/2 {
			t.Errorf("%d records are held back, which is more than a batch", len(q.records))
		}
	}
	if len(got.times) != rings*each || !slices.IsSorted(got.times) {
		t.Errorf("%d of %d samples, sorted: %v", len(got.times), rings*each, slices.IsSorted(got.times))
	}
}
