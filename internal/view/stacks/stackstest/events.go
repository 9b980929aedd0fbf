package stackstest

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/schema"
)

// Event makes a Row of one sample of an event that is spelled as for -e, such as pages or func:vfs_read.
func Event(event, frames string, amount int64) Row {
	row := Stack(frames, 1)
	row.Event, row.Amount = event, amount
	return row
}

// Alloc makes a Row of so many objects of one size, from a slab cache.
func Alloc(frames, slab string, size, objects int64) Row {
	row := Event(schema.EventAllocs, frames, size*objects).With(schema.LabelSlab, slab)
	row.Count = objects
	return row
}

// LockWait makes a Row of so many waits of one length, spent asleep. The lock's name may be "".
func LockWait(frames, lock, kind string, length time.Duration, waits int64) Row {
	low, _ := schema.WaitBucket(int64(length))
	row := Event(schema.EventLocks, frames, int64(length)*waits).Number(schema.LabelWaitLength, low).
		With(schema.LabelLockKind, kind, schema.LabelLockState, schema.LockSleeping)
	row.Count = waits
	if lock != "" {
		return row.With(schema.LabelLock, lock)
	}
	return row
}

// HeldBy returns a wait for a lock that a thread held, with that thread's frames.
func (r Row) HeldBy(thread, frames string) Row {
	r.Frames = slices.Concat(r.Frames, []string{schema.HeldBy}, strings.Fields(frames))
	return r.With(schema.LabelHolder, thread)
}

// Number returns the row with a numeric label.
func (r Row) Number(label string, number int64) Row {
	all := map[string]int64{}
	maps.Copy(all, r.Numbers)
	all[label], r.Numbers = number, all
	return r
}

// At returns the row as --timeline records it, at a time since the start. Call it after Times.
func (r Row) At(offset time.Duration) Row {
	length := r.Numbers[schema.LabelWaitLength] + int64(r.Waited)/max(r.Waits, 1)
	if schema.IsLongWait(length, schema.TimeStep) {
		r = r.Number(schema.LabelWaitStart, int64(offset))
	}
	return r.Number(schema.LabelTime, int64(max(offset, 0).Truncate(schema.TimeStep)))
}

// Events is a recording with -e cpu-clock,locks,allocs,func:vfs_read --causes.
func Events() *profile.Profile {
	const (
		mmap    = "main grow libc.so.6`mmap vmlinux`vm_mmap_pgoff"
		protect = "main guard libc.so.6`mprotect vmlinux`do_mprotect_pkey"
		write   = "main save libc.so.6`write vmlinux`vfs_write ext4`ext4_file_write_iter"
	)
	spinning := func(row Row) Row { return row.With(schema.LabelLockState, schema.LockSpinning) }
	p := Profile(
		Stack("main compute", 80), Stack(write, 20),
		LockWait(mmap, "mmap_lock", "rwsem:W", 20*time.Millisecond, 30).HeldBy("guard", protect),
		spinning(LockWait(mmap, "mmap_lock", "rwsem:W", 100*time.Microsecond, 1000)),
		spinning(LockWait(write+" jbd2`start_this_handle", "", "spinlock", 10*time.Microsecond, 20000)),
		spinning(LockWait(write+" ext4`ext4_mb_new_blocks", "", "spinlock", 10*time.Microsecond, 10000)),
		Alloc(write+" jbd2`jbd2__journal_start", "jbd2_journal_handle", 64, 16384),
		Alloc(write+" ext4`ext4_alloc_inode", "ext4_inode_cache", 1024, 3072),
		Event("func:vfs_read", "main load libc.so.6`read vmlinux`ksys_read vmlinux`vfs_read", 9000),
		Event("func:vfs_read", "main peek libc.so.6`pread vmlinux`ksys_pread64 vmlinux`vfs_read", 1000),
	)
	p.Comments = append(p.Comments, schema.KeyNote+": alloc_space: Large allocations are not seen.")
	return p
}

// addEvents adds the sample types of the rows' events. If no row has CPU time, there is then no type for it.
func (m *maker) addEvents(rows []Row) {
	var events []string
	for _, row := range rows {
		if row.Event == "" || slices.Contains(events, row.Event) {
			continue
		}
		events = append(events, row.Event)
		types, known := map[string][]schema.ValueType{
			schema.EventLocks: {schema.LockWait, schema.LockWaits}, schema.EventAllocs: {schema.AllocSpace, schema.AllocObjects},
			schema.EventPages: {schema.PageSpace},
		}[row.Event]
		if !known {
			types = []schema.ValueType{{Type: schema.TypeOfEvent(row.Event), Unit: "count"}}
		}
		for _, valueType := range types {
			m.SampleType = append(m.SampleType, &profile.ValueType{Type: valueType.Type, Unit: valueType.Unit})
		}
	}
	switch {
	case events == nil:
		return
	case slices.ContainsFunc(rows, func(row Row) bool { return row.Event == "" && row.Samples > 0 }):
		events = slices.Insert(events, 0, schema.EventClock)
	default:
		m.SampleType, m.DefaultSampleType = slices.Delete(m.SampleType, 1, 2), schema.TypeOfEvent(events[0])
		m.notes.Metadata = slices.DeleteFunc(m.notes.Metadata, func(p schema.Property) bool { return p.Key == schema.KeyFrequency })
	}
	m.notes.Metadata = append(m.notes.Metadata, schema.Property{Key: schema.KeyEvent, Value: strings.Join(events, ",")})
}

func (m *maker) values(row Row) []int64 {
	values := make([]int64, len(m.SampleType))
	for i, sampleType := range m.SampleType {
		switch name := sampleType.Type; {
		case name == schema.TypeSamples:
			values[i] = row.Samples
		case name == schema.TypeOffCPU:
			values[i] = int64(row.Waited)
		case name == schema.TypeWaits:
			values[i] = row.Waits
		case name == schema.TypeCPU && row.Event == "":
			values[i] = row.Samples * m.Period
		case name == schema.TypeOfEvent(row.Event):
			values[i] = row.Amount
		case name == schema.LockWaits.Type && row.Event == schema.EventLocks, name == schema.AllocObjects.Type && row.Event == schema.EventAllocs:
			values[i] = row.Count
		}
	}
	return values
}

// Stalls is a recording with --timeline --off-cpu -e cpu-clock,locks. A server works in its first and last seconds,
// waits briefly throughout, stalls at 2 s, and waits for a lock at 5 s, first spinning. Another thread is idle.
func Stalls() *profile.Profile {
	in := func(thread string, tid int64, row Row) Row {
		return row.With(schema.LabelThread, thread).Number(schema.LabelTID, tid)
	}
	slept := LockWait("main grow vmlinux`vm_mmap_pgoff", "mmap_lock", "rwsem:W", 40*time.Millisecond, 1).At(5 * time.Second)
	spun := slept.With(schema.LabelLockState, schema.LockSpinning)
	spun.Amount, slept.Amount, slept.Count = int64(10*time.Millisecond), int64(30*time.Millisecond), 0
	rows := []Row{
		in("server", 1, Stack("main start", 10).At(0)), in("server", 1, Stack("main finish", 30).At(9*time.Second)),
		in("server", 1, Wait("main flush jbd2`jbd2_log_wait_commit", 60*time.Millisecond).Times(1).At(2005*time.Millisecond).WokenBy("jbd2/sda1", "jbd2`commit")),
		in("server", 1, spun), in("server", 1, slept.HeldBy("guard", "main protect vmlinux`do_mprotect_pkey")),
		in("idler", 2, Wait("main idle vmlinux`ep_poll", 9*time.Second).Times(1).At(0).With(schema.LabelState, schema.StateSleeping)),
	}
	for second := range time.Duration(10) {
		rows = append(rows, in("server", 1, Wait("main await vmlinux`pipe_read", 100*time.Microsecond).Times(40).At(second*time.Second)))
	}
	return Profile(rows...)
}
