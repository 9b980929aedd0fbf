package top

import (
	"context"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

// opened is a screen that was given neither --by nor --value, unless change does so.
func opened(t *testing.T, p *profile.Profile, change func(*Options)) screen {
	o := Options{Interval: time.Second, Window: time.Second}
	change(&o)
	s := screen{t, newModel(o)}
	s.Update(tea.WindowSizeMsg{Width: 120, Height: 24})
	s.Update(p)
	return s
}

func (s screen) write(text string) { s.press(strings.Join(strings.Split(text, ""), " ")) }

func threads() *profile.Profile {
	in := func(thread string, row stackstest.Row) stackstest.Row { return row.With("thread", thread) }
	return stackstest.Profile(
		in("fio", stackstest.Stack("main submit", 10)), in("iou-wrk", stackstest.Stack("vmlinux`io_worker ext4`ext4_write", 60)),
		in("iou-wrk", stackstest.Stack("vmlinux`io_worker", 20)), in("iou", stackstest.Stack("vmlinux`poll", 10)))
}

func TestGroupAndFilterByAnyLabel(t *testing.T) {
	s := opened(t, threads(), func(*Options) {})
	s.write("gthr")
	s.expect(`^> thread$`)
	s.press("enter")
	s.expect(`\[6 thread\]\n(.*\n){2}> +800 ms +80.0% .* iou-wrk`)
	s.press("f 1")
	s.expect(`only thread iou-wrk\n.*\n> +600 ms +75.0% .* ext4 `)
	s.press("x 3")
	s.expect(`only thread iou-wrk · no module ext4\n.*\n> +200 ms +100.0% .* io_worker .*\n\n`)
	s.press("u u")
	s.expect(`in 100 samples`)

	s.write("=thr")
	s.press("enter")
	s.expect(`^> thread=iou-wrk\n  thread=fio\n  thread=iou\n`)
	s.write("iou") // it is whole, though another value begins with it
	s.press("enter")
	s.expect(`where thread=iou\n.*\n>.* 100.0% .* poll `)
	s.write("u=thread!=iou*")
	s.press("enter")
	s.expect(`where thread!=iou\*\n.*\n>.* submit `)
	s.write("u=thread=gone")
	s.press("enter")
	s.expect(`no stack has thread=gone; the values of thread are iou-wrk,`)
	s.write("u=colour=red")
	s.press("enter")
	s.expect(`no stack has the label colour`)
	s.write("gslab")
	s.press("enter")
	s.expect(`It is recorded with -e allocs`)
}

func TestTheCommandLinesFilterLasts(t *testing.T) {
	s := opened(t, threads(), func(o *Options) {
		o.Filter.Modules = []string{"ext4", "xfs"}
		o.Filter.AddWhere(stacks.Condition{Label: "thread", Values: []string{"iou*"}})
	})
	s.Update(threads())
	s.expect(`through ext4 or xfs, where thread=iou\*\n.*\n> +600 ms +66.7% .* ext4 .*\n.* vmlinux .*\n\n`)
	s.press("u")
	s.expect(`in 100 samples`)
}

func TestEachEventHasItsUnitAndItsTable(t *testing.T) {
	s := opened(t, stackstest.Events(), func(*Options) {})
	s.expect(`1.00 s of CPU time.*CPUs busy`)
	s.press("v")
	s.expect(`\[6 lock\]\n(.*\n){2}> +700 ms +70.0% .* 1,030 .* mmap_lock *\n.* spinlock in start_this_handle\n.* spinlock in ext4_mb_new_blocks`)
	s.press("down enter")
	s.expect(`lock spinlock in start_this_handle › Functions\n.*\n> +200 ms .* start_this_handle`)
	s.press("v")
	s.expect(`4.00 MiB of allocations.*, 410 KiB a second(.*\n){3} Note .*Large allocations are not seen.\n.*\n> +3.00 MiB .* ext4 `)
	s.press("v")
	s.expect(`10,000 calls to vfs_read(.*\n)+> +9,000 +90.0% .* ksys_read\+0x`)
	s.write("gholder")
	s.press("enter enter")
	s.expect(`lock wait time(.*\n)+ holder guard .*\n.*HOLDER'S FUNCTION.*\n> +600 ms .* guard `)
}

func TestWithNoCPUTime(t *testing.T) {
	waits := stackstest.Profile(stackstest.LockWait("main vmlinux`vm_mmap_pgoff", "mmap_lock", "rwsem:W", time.Millisecond, 5))
	opened(t, waits, func(*Options) {}).expect(`5.00 ms of lock wait time(.*\n)+> .* mmap_lock`)
	if s := opened(t, waits, func(o *Options) { o.Value = "allocs" }); s.failure == nil || !strings.Contains(s.failure.Error(), "one of locks") {
		t.Errorf("a value that is not recorded gave %v", s.failure)
	}

	ended := make(chan struct{})
	close(ended)
	var out strings.Builder
	err := Print(context.Background(), &out, Source{Cut: func() *profile.Profile { return waits }, Ended: ended}, Options{Interval: time.Hour})
	if err != nil || !strings.Contains(out.String(), "mmap_lock  rwsem:W") {
		t.Errorf("got %v and:\n%s", err, &out)
	}
}
