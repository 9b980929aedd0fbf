package schema

import (
	"math/rand/v2"
	"strings"
	"testing"
)

// A testFrame is the kernel's, unless it is named main. Its name says whether it is ext4's.
type testFrame string

func (f testFrame) Code() Code {
	if f == "main" {
		return Code{Function: "main", Module: ModuleUser, Kind: KindUser}
	}
	if strings.HasPrefix(string(f), "ext4_") {
		return Code{Function: string(f), Module: "ext4", Kind: KindBuiltin}
	}
	return Code{Function: string(f), Module: ModuleCore, Kind: KindCore}
}

func framesOf(stack string) (frames []testFrame) {
	for name := range strings.FieldsSeq(stack) {
		frames = append(frames, testFrame(name))
	}
	return frames
}

func TestContextLabels(t *testing.T) {
	const softirq = "net_rx_action handle_softirqs "
	call, worker := Context{Syscall: "write"}, Context{Kthread: true, Workqueue: "events"}
	inSoftirq := func(c Context) *Context { c.Softirq = "NET_RX"; return &c }
	for _, c := range []struct {
		stack       string
		context     *Context
		want        string
		interrupted int
	}{
		{"main", nil, "context=user", 0},
		{"vfs_write main", &call, "context=task syscall=write", 0},
		{"vfs_write main", nil, "context=task", 0},
		{"handle_mm_fault asm_exc_page_fault main", &Context{}, "context=task", 0},
		{"process_one_work kthread", &worker, "context=kthread workqueue=events", 0},
		{softirq + "irq_exit_rcu asm_common_interrupt vfs_write main", inSoftirq(call), "context=softirq softirq=NET_RX", 4},
		{softirq + "do_softirq __local_bh_enable_ip tcp_sendmsg main", inSoftirq(call), "context=softirq softirq=NET_RX", 0},
		{softirq + "asm_common_interrupt __local_bh_enable_ip main", inSoftirq(call), "context=softirq softirq=NET_RX", 3},
		{softirq + "asm_common_interrupt process_one_work", inSoftirq(worker), "context=softirq softirq=NET_RX", 3},
		{softirq + "run_ksoftirqd kthread", inSoftirq(Context{Kthread: true}), "context=softirq softirq=NET_RX", 2},
		{"nvme_irq el1_interrupt " + softirq + "__local_bh_enable_ip main", inSoftirq(call), "context=hardirq", 2},
		{"perf_event_nmi_handler exc_nmi vfs_write main", &call, "context=nmi", 2},
		{"__schedule preempt_schedule_irq asm_common_interrupt vfs_write main", &call, "context=task syscall=write", 0},
	} {
		frames := framesOf(c.stack)
		var want Labels
		for pair := range strings.FieldsSeq(c.want) {
			key, value, _ := strings.Cut(pair, "=")
			want = want.With(key, value)
		}
		if got := ContextLabels(frames, c.context); got != want {
			t.Errorf("%s has the labels %q, want %q", c.stack, got, want)
		}
		if got := InterruptionOf(frames).Frames; got != c.interrupted {
			t.Errorf("%s has %d frames of an interrupt, want %d", c.stack, got, c.interrupted)
		}
	}
}

func TestWaitBucketsHoldTheirWaitsAndAreNarrow(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 10000 {
		length := random.Int64() >> (1 + random.IntN(63))
		low, high := WaitBucket(length)
		last, _ := WaitBucket(high - 1)
		next, _ := WaitBucket(high)
		if length < low || length >= high || high-low > max(low/4, 1) || last != low || next != high {
			t.Fatalf("%d is in %d to %d", length, low, high)
		}
	}
}

func TestPreemptedCodeIsChargedAndInterruptedCodeIsNot(t *testing.T) {
	const interrupt = " sysvec_apic_timer_interrupt asm_sysvec_apic_timer_interrupt "
	for stack, want := range map[string]string{
		"__schedule preempt_schedule_irq" + interrupt + "ext4_write main":                 "ext4",
		"__schedule exit_to_user_mode_loop" + interrupt + "main":                          ModuleCore,
		"hrtimer_interrupt" + interrupt + "ext4_write main":                               ModuleCore,
		"hrtimer_interrupt" + interrupt + "__schedule" + interrupt + "ext4_write main":    ModuleCore,
		"__schedule" + interrupt + "net_rx_action handle_softirqs do_softirq ext4_write ": ModuleCore,
	} {
		if got := ChargeOf(framesOf(stack), true).Module; got != want {
			t.Errorf("%s is charged to %s, want %s", stack, got, want)
		}
	}
}
