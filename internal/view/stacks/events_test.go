package stacks_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
	"github.com/kprof/kprof/internal/view/wording"
)

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}

func TestEveryEventHasItsOwnUnitAndSamples(t *testing.T) {
	set := stackstest.Sum(t, stackstest.Events())
	expect(t, set.Values(), []stacks.Value{stacks.CPU, stacks.Locks, stacks.Allocs, "vfs_read"})
	const locks = "1.00 s of lock wait time in 31,030 waits (400 ms spinning, 600 ms sleeping)"
	for name, want := range map[stacks.Value]string{
		"": "1.00 s of CPU time in 100 samples", "cpu-clock": "1.00 s of CPU time in 100 samples",
		"locks": locks, "lock_wait": locks, "lock_waits": "31,030 lock waits, from 4 samples",
		"allocs": "4.00 MiB of allocations in 19,456 objects, from 2 samples", "alloc_objects": "19,456 allocated objects, from 2 samples",
		"func:vfs_read": "10,000 calls to vfs_read, from 2 samples", "vfs_read": "10,000 calls to vfs_read, from 2 samples", "samples": "108 samples",
	} {
		value, err := set.Choose(name)
		expect(t, []any{wording.Headline(set, value), err}, []any{want, nil})
		var self int64
		for _, row := range set.Tally(value, stacks.ByFunction.Grouping()) {
			self += value.Of(row.Self)
		}
		expect(t, self, value.Of(set.Total))
	}
	expect(t, [][]string{set.Notes(stacks.AllocObjects), set.Notes(stacks.CPU)}, [][]string{{"Large allocations are not seen."}, nil})
	_, err := set.Choose("pages")
	expectError(t, err, "no pages; give --value one of cpu, locks, allocs, func:vfs_read, lock_waits, alloc_objects, samples")
}

func TestProfileWithNoCPUTime(t *testing.T) {
	locks := stackstest.Profile(stackstest.LockWait("main vmlinux`f", "x", "mutex", time.Second, 2), stackstest.Wait("main rest", time.Second))
	set := stackstest.Sum(t, locks)
	expect(t, set.Frequency(), "")
	value, _ := set.Choose("")
	expect(t, []any{value, set.Values()}, []any{stacks.Locks, []stacks.Value{stacks.OffCPU, stacks.Locks}})
	for _, name := range []stacks.Value{stacks.CPU, stacks.Wall} {
		_, err := set.Choose(name)
		expectError(t, err, "no CPU time; give --value one of off-cpu, locks")
	}

	// Added to a profile of CPU time, each event keeps the duration of its own profiles.
	cpu := stackstest.Recording{Duration: time.Second}.Profile(stackstest.Stack("main", 1))
	for _, order := range [][]*profile.Profile{{locks, cpu}, {cpu, locks}} {
		set = stackstest.Sum(t, order...)
		value, _ = set.Choose("")
		expect(t, []any{value, set.Seconds(stacks.CPU), set.Seconds(stacks.LockWaits)}, []any{stacks.CPU, 1.0, 10.0})
	}
}

func TestAnotherToolsTypesShareRows(t *testing.T) {
	p := stackstest.Profile(stackstest.Stack("main grow", 1))
	p.Comments, p.SampleType, p.DefaultSampleType, p.Sample[0].Value = nil, nil, "", []int64{1, 20, 3, 40}
	for _, name := range []string{"alloc_objects", "alloc_space", "inuse_objects", "inuse_space"} {
		p.SampleType = append(p.SampleType, &profile.ValueType{Type: name, Unit: "count"})
	}
	set := stackstest.Sum(t, p, p)
	for name, want := range map[stacks.Value]int64{"": 80, "cpu": 80, "inuse_space": 80, "inuse_objects": 6, "alloc_space": 40, "alloc_objects": 2} {
		value, err := set.Choose(name)
		expect(t, []any{value.Of(set.Tally(value, stacks.ByFunction.Grouping())[0].Self), err}, []any{want, nil})
	}
}

func TestHoldersCountInNoTotal(t *testing.T) {
	set := stackstest.Sum(t, stackstest.Events())
	for _, row := range set.Tally(stacks.Locks, stacks.ByFunction.Grouping()) {
		if row.Name == "do_mprotect_pkey" || row.Name == schema.HeldBy {
			t.Errorf("%s has a total", row.Name)
		}
	}
	held := set.Filter(func(stack *stacks.Stack) bool { return stack.Waker != nil }).Stacks[0]
	marker, thread := held.Link()
	expect(t, []string{marker, thread, held.Waker[0].Name, held.Frames[0].Name}, []string{schema.HeldBy, "guard", "do_mprotect_pkey", "vm_mmap_pgoff"})
}

func TestRefusedProfileLeavesTheSumAlone(t *testing.T) {
	b, bad := stacks.NewBuilder(), stackstest.Events()
	bad.Sample[len(bad.Sample)-1].Value[0] = -1
	expect(t, b.Add(stackstest.Profile(stackstest.Stack("main", 1))), nil)
	expectError(t, b.Add(bad), "negative")
	set := b.Set()
	expect(t, []any{set.Profiles, len(set.Stacks), set.Values()}, []any{1, 1, []stacks.Value{stacks.CPU}})
}
