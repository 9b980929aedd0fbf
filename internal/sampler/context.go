package sampler

import (
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/schema"
)

// softirqSource sends no records. Its programs note which softirq a CPU runs, for the samples of the other sources.
func softirqSource(*Config, *kernelSetup) *source {
	return &source{sideBand: true, programs: programsNamed(bpfProgLeaveSoftirq, bpfProgEnterSoftirq), optional: "samples will not say which softirq they are in"}
}

var softirqNames = [...]string{"", "HI", "TIMER", "NET_TX", "NET_RX", "BLOCK", "IRQ_POLL", "TASKLET", "SCHED", "HRTIMER", "RCU"}

// Workqueues can be made under ever new names, so the contexts are forgotten at this many.
const maxContexts = 4096

// contexts interns the contexts of samples.
type contexts struct {
	known bool // the kernel has the BTF to tell them
	byKey map[contextKey]*schema.Context
}

type contextKey struct {
	kthread bool
	softirq uint8
	syscall uint16
	queue   [len(bpfSample{}.Owner)]byte
}

func (c *contexts) of(header *bpfSample) *schema.Context {
	flags := bpfSampleFlag(header.Flags)
	if !c.known || header.KernelFrames == 0 && flags&bpfSampleFlagSAMPLE_LEAF_ONLY == 0 {
		return nil
	}
	key := contextKey{kthread: flags&bpfSampleFlagSAMPLE_KTHREAD != 0, softirq: header.Softirq, syscall: header.Syscall}
	if key.kthread {
		key.queue = header.Owner
	}
	if context := c.byKey[key]; context != nil {
		return context
	}
	context := &schema.Context{Kthread: key.kthread, Workqueue: unix.ByteSliceToString(key.queue[:])}
	if int(key.softirq) < len(softirqNames) {
		context.Softirq = softirqNames[key.softirq]
	}
	if key.syscall != 0 {
		context.Syscall = syscallName(runtime.GOARCH, int(key.syscall)-1)
	}
	if c.byKey == nil || len(c.byKey) == maxContexts {
		c.byKey = map[contextKey]*schema.Context{}
	}
	c.byKey[key] = context
	return context
}

// syscallName gives a call that is newer than the list by its number.
func syscallName(arch string, number int) string {
	list := amd64Syscalls
	if arch == "arm64" {
		list = arm64Syscalls
	}
	digits := strconv.Itoa(number)
	for entry := range strings.FieldsSeq(list) {
		if name, ok := strings.CutPrefix(entry, digits+":"); ok {
			return name
		}
	}
	return "syscall_" + digits
}
