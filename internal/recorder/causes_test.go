package recorder

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/schema"
	h "github.com/kprof/kprof/test/harness"
)

var (
	submitters = &event.Source{Role: event.Submitter, AtTracepoint: true}
	wakers     = &event.Source{Role: event.Waker, AtTracepoint: true}
)

const (
	kworkerPID = 90
	workerLoop = " process_one_work worker_thread kthread"
	interrupt  = " hrtimer_interrupt asm_sysvec_apic_timer_interrupt "
)

// working returns a sample of a kworker that runs an item of a queue.
func working(queue, kernel string, cause event.Cause) event.Sample {
	sample := event.Sample{PID: kworkerPID, Kernel: inKernel(kernel + workerLoop), Context: &schema.Context{Kthread: true, Workqueue: queue}, Cause: cause}
	copy(sample.Comm[:], "kworker/u4:1")
	return sample
}

func queuedBy(id uint64) event.Cause { return event.Cause{ID: id, Kind: schema.CauseWorkqueue} }

// calling returns a sample of a process in the kernel, whose user stack must wait for its file.
func (p *replay) calling(pid uint32, kernel string) event.Sample {
	sample := p.recorded(pid, 0)
	sample.Kernel, sample.Context = inKernel(kernel), &schema.Context{Syscall: "write"}
	return sample
}

func (p *replay) submit(id uint64, sample event.Sample) {
	sample.Source, sample.ID = submitters, id
	p.sample(sample)
}

// expectRows compares each row's stack and the values of some labels, in any order. USER stands for the user stack of calling.
func expectRows(t *testing.T, all h.Stacks, labels string, want ...string) {
	t.Helper()
	var got []string
	for _, row := range all.Rows {
		line := strings.ReplaceAll(row.Path, "_start;run;call_kernel;sigreturn;", "USER;")
		for label := range strings.FieldsSeq(labels) {
			line += " " + label + "=" + row.Tag(label)
		}
		got = append(got, line)
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestWorkLiesUnderASubmitterThatHasExited(t *testing.T) {
	p := newReplay(t, "amd64")
	w := p.start()
	p.exec(1, "/bin/a")
	p.submit(7, p.calling(1, "bpf_trace_run4 __queue_work queue_work_on vfs_write"))
	p.sideBand(event.SideBand{Kind: event.Exit, PID: 1})
	p.sample(working("first", "ext4_write", queuedBy(7)))
	p.submit(8, working("first", "bpf_trace_run4 __queue_work queue_work_on ext4_write", queuedBy(7)))
	p.sample(working("second", "ext4_sync", queuedBy(8)))

	const first = "USER;vfs_write;queue_work_on;[workqueue first];process_one_work;ext4_write"
	expectRows(t, p.stacks(w.End()), "comm thread module workqueue cause",
		first+" comm=a thread=kworker/u4:1 module=ext4 workqueue=first cause=workqueue",
		first+";queue_work_on;[workqueue second];process_one_work;ext4_sync comm=a thread=kworker/u4:1 module=ext4 workqueue=second cause=workqueue")
}

func TestCauseOutlivesItsWindow(t *testing.T) {
	p := newReplay(t, "amd64")
	w := p.start()
	p.exec(1, "/bin/a")
	p.submit(7, p.calling(1, "ext4_write vfs_write"))
	before, w := w.Cut()
	p.sample(working("writeback", "ext4_sync", event.Cause{ID: 7, Kind: schema.CauseWriteback}))

	expectRows(t, p.stacks(before), "")
	expectRows(t, p.stacks(w.End()), "cause", "USER;vfs_write;ext4_write;[writeback];process_one_work;ext4_sync cause=writeback")
}

func TestWorkWithNoSureCauseStaysWithItsWorker(t *testing.T) {
	const own = "kthread;worker_thread;process_one_work;ext4_sync"
	for name, c := range map[string]struct {
		prepare func(*replay)
		kernel  string
		want    string
		warning string
	}{
		"queued by an interrupt": {func(p *replay) { p.submit(7, p.calling(1, "queue_work_on"+interrupt+"vfs_write")) }, "ext4_sync", own, ""},
		"queued by unknown work": {func(p *replay) { p.submit(7, working("q", "queue_work_on", queuedBy(6))) }, "ext4_sync", own, "dropped from a full table"},
		"never sent":             {func(*replay) {}, "ext4_sync", own, "dropped from a full table"},
		"a softirq on the worker": {
			func(p *replay) { p.submit(7, p.calling(1, "vfs_write")) }, "nft_do_chain handle_softirqs asm_sysvec_apic_timer_interrupt ext4_sync",
			own + ";asm_sysvec_apic_timer_interrupt;handle_softirqs;nft_do_chain", "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newReplay(t, "amd64")
			w := p.start()
			p.exec(1, "/bin/a")
			c.prepare(p)
			sample := working("q", c.kernel, queuedBy(7))
			p.sample(sample)
			// In a recording of chosen processes, the same work is nobody's.
			sample.ForItsCause = true
			p.sample(sample)

			result := w.End()
			expectRows(t, p.stacks(result), "pid cause", fmt.Sprintf("%s pid=%d cause=", c.want, kworkerPID))
			if total := p.stacks(result).Total(); total != 1 {
				t.Errorf("%v samples were kept", total)
			}
			if warnings := strings.Join(warningsOf(result), "\n"); (c.warning == "") != (warnings == "") || !strings.Contains(warnings, c.warning) {
				t.Errorf("the warnings are %q, want %q", warnings, c.warning)
			}
		})
	}
}

func TestCauseTableIsBoundedAndKeepsWhatIsUsed(t *testing.T) {
	var table causeTable
	for id := range uint64(5 * causesPerGeneration) {
		table.put(id, new(future[*submitter]))
		if id%1000 == 0 && table.get(0) == nil {
			t.Fatalf("a cause in use was dropped after %d others", id)
		}
	}
	if size := len(table.young) + len(table.old); size > 2*causesPerGeneration || table.get(1) != nil {
		t.Errorf("%d causes are kept", size)
	}
}

func TestWakers(t *testing.T) {
	const waiting = "USER;ext4_sync;__schedule"
	for name, c := range map[string]struct {
		preempted    bool
		kernel, want string
	}{
		"a task":           {false, "try_to_wake_up vfs_write", ";[woken by];USER;vfs_write;try_to_wake_up module=ext4 waker=bb"},
		"an interrupt":     {false, "try_to_wake_up" + interrupt + "vfs_write", ";[woken by];asm_sysvec_apic_timer_interrupt;hrtimer_interrupt;try_to_wake_up module=ext4 waker=[interrupt]"},
		"its own softirq":  {false, "try_to_wake_up handle_softirqs __local_bh_enable_ip vfs_write", ";[woken by];USER;vfs_write;__local_bh_enable_ip;handle_softirqs;try_to_wake_up module=ext4 waker=bb"},
		"a wait for a CPU": {true, "try_to_wake_up vfs_write", " module=ext4 waker="},
	} {
		t.Run(name, func(t *testing.T) {
			p := newReplay(t, "amd64")
			w := p.start()
			p.exec(1, "/bin/a")
			p.exec(2, "/bin/bb")
			wait, waker := p.calling(1, "__schedule ext4_sync"), p.calling(2, c.kernel)
			wait.Source, wait.Span, wait.Preempted = waits, event.Span{Owner: 1, Since: p.Now()}, c.preempted
			waker.Source, waker.Span.Owner = wakers, 1
			copy(waker.Comm[:], "bb")
			p.sample(wait)
			p.sample(waker)
			p.interval(wait.Span, 1, true)
			expectRows(t, p.stacks(w.End()).By("waits"), "module waker", waiting+c.want)
		})
	}
}

func TestEarlierWakeUpEndsNoLaterWait(t *testing.T) {
	p := newReplay(t, "amd64")
	w := p.start()
	p.sample(event.Sample{Source: wakers, PID: 2, Span: event.Span{Owner: 1}, Kernel: inKernel("try_to_wake_up")})
	span := event.Span{Owner: 1, Since: p.Now()}
	p.sample(event.Sample{Source: waits, PID: 1, Span: span, Kernel: inKernel("__schedule")})
	p.interval(span, 1, true)
	expectRows(t, p.stacks(w.End()).By("waits"), "waker", "__schedule waker=")
}
