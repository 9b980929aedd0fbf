package report

import (
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

func summaryOf(t *testing.T, p *profile.Profile) string {
	t.Helper()
	var out strings.Builder
	if err := WriteSummary(&out, p); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestSummaryWithCauses(t *testing.T) {
	const want = `Top waits:     futex_wait [vmlinux] 650 ms, wait_extent [btrfs] 200 ms
Preempted in:  compute 150 ms
Contexts:      user 10.0%, task 15.0%, kthread 50.0%, softirq 20.0%, hardirq 5.0%
A cause was found for 90.0% of all kworker time (500 ms).
`
	if got := summaryOf(t, stackstest.Caused()); !strings.HasSuffix(got, want) {
		t.Errorf("got:\n%s", got)
	}
}

func TestSummarySuggestsCauses(t *testing.T) {
	own, worker := stackstest.Stack("main", 100), stackstest.Stack("vmlinux`work", 100).With(schema.LabelComm, "kworker/0:1")
	for _, test := range []struct {
		rows              []stackstest.Row
		kworkerTime, want string
	}{
		{[]stackstest.Row{own}, "2.5s", "Left out: 2.50 s of CPU time in kworkers. --causes"},
		{nil, "2.5s", "Left out: 2.50 s"},
		{[]stackstest.Row{own, worker}, "1s", "1.00 s (50.0%) ran in kworkers. --causes"},
		{[]stackstest.Row{own}, "90ms", ""},
		{nil, "20ms", ""},
	} {
		p := stackstest.Profile(test.rows...)
		p.Comments = append(p.Comments, schema.KeyWorkerTime+": "+test.kworkerTime)
		if got := summaryOf(t, p); !strings.Contains(got, test.want) || strings.Contains(got, "--causes") != (test.want != "") {
			t.Errorf("with %s, want %q in:\n%s", test.kworkerTime, test.want, got)
		}
	}
}

func TestSummaryOfSeveralEvents(t *testing.T) {
	got := summaryOf(t, stackstest.Events())
	for _, want := range []string{
		"1.00 s of CPU time in 100 samples\nTop modules:   user 80.0%",
		"Top locks:     mmap_lock 700 ms, spinlock in start_this_handle 200 ms", "Top holders:   guard 600 ms\n",
		"Top caches:    ext4_inode_cache 75.0%", "Note: Large allocations are not seen.\n",
		"10,000 calls to vfs_read", "Top callers:   ksys_read [vmlinux] 90.0%",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
	if got := summaryOf(t, stackstest.Profile(stackstest.Event("pages", "main vmlinux`f", 4096))); !strings.HasPrefix(got, "4.00 KiB of page allocations, from 1 sample\n") {
		t.Errorf("with no CPU time:\n%s", got)
	}
}

func TestATracepointIsPutDownToItsUser(t *testing.T) {
	p := stackstest.Profile(stackstest.Event("syscalls:sys_enter_dup", "main copy libc.so.6`dup vmlinux`do_syscall_64", 7))
	var out strings.Builder
	if err := Write(&out, stackstest.Sum(t, p), Options{Value: "sys_enter_dup"}); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"7 syscalls:sys_enter_dup events, from 1 sample\n", "Top users:     app copy 100.0%", "app      copy           dup\n"} {
		if got := out.String() + summaryOf(t, p); !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
}
