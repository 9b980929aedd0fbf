package recorder

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/schema"
	h "github.com/kprof/kprof/test/harness"
)

var (
	lockValues = []schema.ValueType{schema.Samples, schema.LockWait, schema.LockWaits}
	lockWaits  = &event.Source{Values: lockValues, AtTracepoint: true, Within: event.Locking, Note: "It is blind."}
	lockSpins  = &event.Source{Values: lockValues, Within: event.Locking}
	holders    = &event.Source{Role: event.Holder, AtTracepoint: true, Within: event.Unlocking}
	allocs     = &event.Source{Values: []schema.ValueType{schema.Samples, schema.AllocSpace}, AtTracepoint: true, Within: event.Allocator}
	kmallocs   = &event.Source{Event: "kmem:kmalloc", Values: []schema.ValueType{schema.Samples, {Type: "kmalloc", Unit: "count"}}, AtTracepoint: true}
	calls      = &event.Source{Values: []schema.ValueType{schema.Samples, {Type: "ext4_write", Unit: "count"}}, AtTracepoint: true, Function: inKernel("ext4_write")[0] - 8}
)

type eventStream struct{ Stream }

func (eventStream) Sources() []*event.Source {
	return []*event.Source{ticks, lockWaits, lockSpins, allocs, kmallocs, calls}
}

func newEventReplay(t *testing.T) (*replay, *Window) {
	p := newReplay(t, "amd64", func(config *Config, inputs *Inputs) {
		config.Sampler.Causes, inputs.Stream = true, eventStream{inputs.Stream}
	})
	w := p.start()
	p.exec(1, "/bin/a")
	p.exec(2, "/bin/b")
	return p, w
}

const (
	someLock   = 0xffff888000001000
	takingLock = "bpf_trace_run4 rwsem_down_write_slowpath down_write ext4_write vfs_write"
)

// release has a thread give up the lock, which it has held for a time that ends now.
func (p *replay) release(thread, kernel string, milliseconds uint64) {
	sample := p.calling(2, "bpf_trace_run4 "+kernel)
	sample.Source, sample.Lock = holders, event.Lock{Address: someLock, HeldSince: p.Now() - milliseconds*millisecond}
	copy(sample.Comm[:], thread)
	p.sample(sample)
}

// endLockWait reports a wait that has lasted until now.
func (p *replay) endLockWait(sample event.Sample, interval event.Interval) {
	interval.Owner, interval.From, interval.Until, interval.Lock.Address = 1<<31|sample.PID, interval.Since, p.Now(), someLock
	sample.Source, sample.Span, sample.TID, sample.Time = lockWaits, interval.Span, sample.PID, interval.Until
	p.add(func(_ uint64, handler event.Handler) {
		handler.Sample(&sample)
		handler.Interval(interval)
	})
}

// expectParts compares the labels, milliseconds and count of each row of lock waits.
func expectParts(t *testing.T, all h.Stacks, want ...string) {
	t.Helper()
	var got []string
	for _, row := range all.Having("lock_wait").Rows {
		one := all.Filter(func(other h.Stack) bool { return other.Sample == row.Sample })
		got = append(got, fmt.Sprintf("%s %s %.0f ms, %.0f", row.Tag("lock_state"), row.Tag("holder"), 1e3*one.By("lock_wait").Seconds(), one.By("lock_waits").Total()))
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestLockWaitIsSharedByHowLongEachHolderHadTheLock(t *testing.T) {
	p, w := newEventReplay(t)
	p.pass(50 * time.Millisecond)
	since := p.Now()
	p.pass(60 * time.Millisecond)
	p.release("early", "up_write ext4_sync", 90) // 30 ms of that came before the wait
	p.pass(29 * time.Millisecond)
	p.release("late", "up_write vfs_write", 20) // nobody sampled the 10 ms before it
	p.pass(9 * time.Millisecond)
	p.endLockWait(p.calling(1, takingLock), event.Interval{
		Span: event.Span{Since: since}, Weight: 9, Ended: true, Lock: event.LockWait{HoldersFrom: since, Free: 10 * millisecond, Traced: true},
	})
	p.Stop()
	all := p.stacks(w.End())
	expectParts(t, all, "sleeping early 600 ms, 9", "sleeping late 200 ms, 0", "sleeping  100 ms, 0")
	// The holder's module is not the waiter's, and neither side has the lock's own frames.
	expectRows(t, all, "module comm holder_pid",
		"USER;vfs_write;ext4_write;[held by];USER;ext4_sync module=ext4 comm=a holder_pid=2",
		"USER;vfs_write;ext4_write;[held by];USER;vfs_write module=ext4 comm=a holder_pid=2",
		"USER;vfs_write;ext4_write module=ext4 comm=a holder_pid=")
	if all.Total() != 1 || all.Comment(schema.KeyNote) != "lock_wait: It is blind." {
		t.Errorf("%.0f samples, and the comments %q", all.Total(), all.Profile.Comments)
	}
}

func TestMutexSpinsAndSleepsAndHasHoldersOnlyForItsSleep(t *testing.T) {
	p, w := newEventReplay(t)
	since := p.Now()
	p.pass(39 * time.Millisecond)
	p.release("holder", "up_write ext4_sync", 39)
	p.endLockWait(p.calling(1, takingLock), event.Interval{
		Span: event.Span{Since: since}, Weight: 1, Ended: true,
		Lock: event.LockWait{Spun: 10 * millisecond, HoldersFrom: since + 10*millisecond, Free: millisecond, Traced: true},
	})
	p.Stop()
	expectParts(t, p.stacks(w.End()), "spinning  10 ms, 0", "sleeping holder 30 ms, 1")
}

func TestWaiterThatSpinsInTheQueueHasHoldersThroughout(t *testing.T) {
	p, w := newEventReplay(t)
	since := p.Now()
	p.pass(39 * time.Millisecond)
	p.release("holder", "up_write ext4_sync", 39)
	p.endLockWait(p.calling(1, takingLock), event.Interval{
		Span: event.Span{Since: since}, Weight: 1, Ended: true,
		Lock: event.LockWait{Spun: 30 * millisecond, HoldersFrom: since, Free: millisecond, Traced: true},
	})
	p.Stop()
	expectParts(t, p.stacks(w.End()), "spinning holder 30 ms, 0", "sleeping holder 10 ms, 1")
}

func TestLockWaitThatOutlastsAWindowCountsOnce(t *testing.T) {
	p, first := newEventReplay(t)
	wait := event.Interval{Span: event.Span{Since: p.Now()}, Weight: 1, Lock: event.LockWait{Traced: true}}
	p.pass(100 * time.Millisecond)
	outside := event.Sample{PID: 1, Kernel: inKernel("__schedule rwsem_down_write_slowpath down_write ext4_write"), UserStack: event.NotRunning}
	p.endLockWait(outside, wait)
	p.pass(-time.Millisecond)
	before, second := first.Cut()
	p.pass(50 * time.Millisecond)
	wait.Ended = true
	p.endLockWait(p.calling(1, takingLock), wait)
	p.Stop()
	after := p.stacks(second.End())
	expectParts(t, p.stacks(before), "sleeping  100 ms, 1")
	expectParts(t, after, "sleeping  50 ms, 0")
	expectRows(t, after, "", "USER;vfs_write;ext4_write")
}

func TestLocksAreReadFromStacksThatShowThem(t *testing.T) {
	p, w := newEventReplay(t)
	for _, kernel := range []string{
		"__schedule io_schedule folio_wait_bit_common ext4_write",
		"__schedule rwsem_down_write_slowpath down_write ext4_sync",
		"__schedule io_schedule folio_wait_bit_common folio_wait_writeback ext4_write",
		"__schedule io_schedule vfs_write",
	} {
		sample, since := p.calling(1, "bpf_trace_run4 "+kernel), p.Now()
		sample.Lock.FromStack = true
		p.pass(time.Millisecond)
		p.endLockWait(sample, event.Interval{Span: event.Span{Since: since}, Weight: 1, Ended: true})
	}
	for _, kernel := range []string{
		"queued_spin_lock_slowpath _raw_spin_lock nft_do_chain",
		"queued_spin_lock_slowpath _raw_spin_lock rwsem_down_write_slowpath down_write vfs_write",
		"_raw_spin_lock nft_do_chain",
		"__schedule rwsem_down_write_slowpath down_write vfs_write",
		"bpf_trace_run4 queued_spin_lock_slowpath _raw_spin_lock nft_do_chain",
	} {
		sample := p.calling(1, kernel)
		sample.Source, sample.Lock.FromStack = lockSpins, true
		p.add(func(at uint64, handler event.Handler) {
			sample.Time, sample.Values = at, []int64{0, 1, 0}
			handler.Sample(&sample)
		})
	}
	p.Stop()
	expectRows(t, p.stacks(w.End()), "lock_kind lock_state lock_source",
		"USER;ext4_write lock_kind=folio lock_state=sleeping lock_source=stack",
		"USER;ext4_sync lock_kind=rwsem:W lock_state=sleeping lock_source=stack",
		"USER;nft_do_chain lock_kind=spinlock lock_state=spinning lock_source=stack",
		"USER;vfs_write lock_kind=rwsem:W lock_state=spinning lock_source=stack")
}

func TestWakerIsAHolderOnlyIfItUnlocks(t *testing.T) {
	for kernel, want := range map[string]string{"try_to_wake_up up_write ext4_sync": "waker", "try_to_wake_up vfs_write": ""} {
		p, w := newEventReplay(t)
		since, waker := p.Now(), p.calling(2, kernel)
		waker.Source, waker.Lock = holders, event.Lock{Address: someLock, FromStack: true}
		copy(waker.Comm[:], "waker")
		p.pass(7 * time.Millisecond)
		p.sample(waker)
		p.endLockWait(p.calling(1, takingLock), event.Interval{Span: event.Span{Since: since}, Weight: 1, Ended: true, Lock: event.LockWait{HoldersFrom: since}})
		p.Stop()
		expectParts(t, p.stacks(w.End()), "sleeping "+want+" 8 ms, 1")
	}
}

func TestWakerThatWaitedItselfHeldTheLockOnlySince(t *testing.T) {
	p, w := newEventReplay(t)
	since := p.Now()
	wait := event.Interval{Span: event.Span{Since: since}, Weight: 1, Ended: true, Lock: event.LockWait{HoldersFrom: since}}
	p.pass(30 * time.Millisecond)
	p.endLockWait(p.calling(2, takingLock), wait)
	p.pass(9 * time.Millisecond)
	waker := p.calling(2, "try_to_wake_up up_write ext4_sync")
	waker.Source, waker.Lock = holders, event.Lock{Address: someLock, FromStack: true}
	copy(waker.Comm[:], "ahead")
	p.sample(waker)
	p.pass(-time.Millisecond)
	p.endLockWait(p.calling(1, takingLock), wait)
	p.Stop()
	expectParts(t, p.stacks(w.End()).Where("pid", 1), "sleeping  30 ms, 1", "sleeping ahead 10 ms, 0")
}

func TestOldHoldsGiveWay(t *testing.T) {
	var table holdTable
	for at := range uint64(3 * maxHolds) {
		table.add(at%7, hold{from: at, until: at + 1})
	}
	kept := 0
	for _, holds := range table.byLock {
		kept += len(holds)
	}
	if last := table.byLock[(3*maxHolds-1)%7]; kept != table.count || kept > maxHolds || kept < maxHolds/2 || last[len(last)-1].until != 3*maxHolds {
		t.Errorf("%d holds are kept, and %d counted", kept, table.count)
	}
}
