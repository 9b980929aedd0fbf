package stacks_test

import (
	"strings"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

// inKernel puts each of the frames in the core kernel.
func inKernel(frames string) string {
	return " vmlinux`" + strings.ReplaceAll(frames, " ", " vmlinux`")
}

func onlyStack(t *testing.T, row stackstest.Row) *stacks.Stack {
	t.Helper()
	return stackstest.Sum(t, stackstest.Profile(row)).Stacks[0]
}

func TestWakersAreInNoTotal(t *testing.T) {
	wait := stackstest.Wait("main ext4`wait", 2*time.Second)
	alone := stackstest.Sum(t, stackstest.Profile(wait))
	woken := stackstest.Sum(t, stackstest.Profile(wait.WokenBy("other", "run jbd2`commit"+inKernel("asm_common_interrupt try_to_wake_up"))))
	for _, by := range []stacks.By{stacks.ByModule, stacks.BySubsystem, stacks.ByFunction, stacks.ByCallSite, stacks.ByProcess} {
		expect(t, tally(woken, stacks.OffCPU, by), tally(alone, stacks.OffCPU, by))
	}
	expect(t, len(woken.Stacks[0].Waker), 4)
}

func TestATotalCountsBothSidesOfAHandOver(t *testing.T) {
	set := stackstest.Sum(t, stackstest.Profile(stackstest.Stack("main ext4`write [writeback] vmlinux`wb_workfn zstd`compress", 3)))
	expect(t, tally(set, stacks.CPU, stacks.ByModule), map[string]string{"zstd": "3/3", "ext4": "0/3", "vmlinux": "0/3", "user": "0/3"})
}

func TestCodeCannotPassForAMarker(t *testing.T) {
	stack := onlyStack(t, stackstest.Row{Frames: []string{"main", "jit.so`[writeback]", "jit.so`[woken by]", "f"}, Samples: 1})
	expect(t, []int{len(stack.Frames), len(stack.Waker), len(stack.HandOvers())}, []int{4, 0, 0})
}

func TestPreemptionIsChargedToWhatWasPreempted(t *testing.T) {
	for frames, want := range map[string]string{
		"spin" + inKernel("asm_sysvec_apic_timer_interrupt irqentry_exit"):                                         "spin",
		"spin" + inKernel("asm_exc_page_fault exc_page_fault irqentry_exit"):                                       "spin",
		"spin" + inKernel("entry_SYSCALL_64 do_syscall_64 syscall_exit_to_user_mode"):                              "spin",
		"spin" + inKernel("entry_SYSCALL_64 do_syscall_64"):                                                        "spin",
		"spin" + inKernel("el0t_64_irq el0t_64_irq_handler el0_interrupt do_notify_resume"):                        "spin",
		"main" + inKernel("read copy asm_sysvec_reschedule_ipi irqentry_exit preempt_schedule_irq"):                "copy",
		"main" + inKernel("read copy el1h_64_irq el1h_64_irq_handler el1_interrupt arm64_preempt_schedule_irq"):    "copy",
		"main" + inKernel("asm_exc_page_fault clear_page asm_common_interrupt irqentry_exit preempt_schedule_irq"): "clear_page",
		"main" + inKernel("entry_SYSCALL_64 do_syscall_64 shrink __cond_resched"):                                  "shrink",
	} {
		stack := onlyStack(t, stackstest.Wait(frames, time.Second).With(schema.LabelState, schema.StateRunnable))
		if got := stack.Frames[stack.Leaf()].Name; got != want || stack.OnlyInterrupted() || stack.Runnable != 1e9 {
			t.Errorf("%s: the leaf is %s, want %s, in %+v", frames, got, want, stack)
		}
	}
}

func TestOnlyItsOwnSoftirqIsATasks(t *testing.T) {
	const own = "send __local_bh_enable_ip do_softirq handle_softirqs net_rx_action"
	for frames, want := range map[string]bool{
		"main" + inKernel(own): false,
		"main" + inKernel(own+" asm_sysvec_apic_timer_interrupt tick"):                     true,
		"main" + inKernel("asm_common_interrupt handle_softirqs poll"):                     true,
		"main" + inKernel(own+" queue_work_on") + " [workqueue:events]" + inKernel("work"): false,
	} {
		if got := onlyStack(t, stackstest.Stack(frames, 1)).OnlyInterrupted(); got != want {
			t.Errorf("%s: got %v", frames, got)
		}
	}
}

func TestKworkersAreNamedByQueue(t *testing.T) {
	work := stackstest.Stack(inKernel("kthread work"), 1).With(schema.LabelComm, "kworker/u8:3")
	queued := work.With(schema.LabelWorkqueue, "events")
	var names []string
	for _, row := range []stackstest.Row{
		work, queued, queued.With(schema.LabelCause, schema.CauseWorkqueue), stackstest.Stack("mine", 1).With(schema.LabelComm, "kworker/0:1"),
	} {
		names = append(names, onlyStack(t, row).Process)
	}
	expect(t, names, []string{"kworker", "kworker:events", "kworker", "kworker/0:1"})
}

func TestContextsFromFramesAreSure(t *testing.T) {
	for frames, want := range map[string]string{
		"main":                                            schema.ContextUser,
		"main" + inKernel("vfs_read"):                     schema.ContextTask,
		inKernel("kthread work"):                          schema.ContextKthread,
		inKernel("kthread handle_softirqs poll"):          schema.ContextSoftirq,
		"main" + inKernel("[kernel.kallsyms]_text+0x110"): stacks.Unknown,
		"main" + inKernel("[unknown]"):                    stacks.Unknown,
		"main" + inKernel("0xffffffff81000110"):           stacks.Unknown,
		"main" + inKernel("do_syscall_64 [unknown]"):      schema.ContextTask,
		inKernel("memcpy"):                                stacks.Unknown,
	} {
		expect(t, onlyStack(t, stackstest.Stack(frames, 1)).Label(schema.LabelContext), want)
	}
}

func TestLengthsOfWaitsShareOneStack(t *testing.T) {
	wait := func(length time.Duration, times int64) stackstest.Row {
		return stackstest.Wait("main", length).Times(times)
	}
	p := stackstest.Profile(wait(time.Millisecond, 97), wait(20*time.Millisecond, 2), wait(300*time.Millisecond, 1))
	set := stackstest.Sum(t, p)
	lengths := set.Stacks[0].Lengths
	expect(t, []int64{int64(len(set.Stacks)), set.Total.Waits, lengths.Percentile(50), lengths.Percentile(99), lengths.Longest()}, []int64{1, 100, 1e6, 20e6, 300e6})

	// The last wait began in an earlier window, which has its count and most of its time.
	p.Sample[2].Value[2], p.Sample[2].Value[3] = 5e6, 0
	low, _ := schema.WaitBucket(300e6)
	lengths = stackstest.Sum(t, p).Stacks[0].Lengths
	expect(t, []int64{lengths.Percentile(100), lengths.Longest()}, []int64{20e6, low})
}

func TestWaitsAreNeverTheEvent(t *testing.T) {
	p := stackstest.Caused()
	p.DefaultSampleType = ""
	expect(t, stackstest.Sum(t, p).Event.Name, schema.TypeCPU)
}

func TestOnlyProfilesWithCausesCountInTheirShare(t *testing.T) {
	plain := stackstest.Profile()
	plain.Comments = append(plain.Comments, schema.KeyWorkerTime+": 2s")
	kworkers := stackstest.Sum(t, plain, stackstest.Caused()).Kworkers
	expect(t, []any{kworkers.Time, kworkers.CausedShare()}, []any{2500 * time.Millisecond, 0.9})
}
