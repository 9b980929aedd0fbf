package recorder

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/unwind"
	"github.com/kprof/kprof/internal/unwind/cfi/cfitest"
	h "github.com/kprof/kprof/test/harness"
)

const recordedChain = `^_start;run(;call_kernel(;sigreturn(;handler(;sized_frame(;saves_registers(;leaf)?)?)?)?)?)?$`

func TestRecordedStacksOfBothArchitectures(t *testing.T) {
	for _, arch := range []string{"amd64", "arm64"} {
		p := newReplay(t, arch)
		w := p.start()
		p.exec(1, "/bin/a")
		for i := range p.program.Stacks {
			p.sample(p.recorded(1, i))
		}
		// The samples are parked while the file is opened, and by then the process runs something else.
		p.sideBand(event.SideBand{Kind: event.Exec, PID: 1, Name: "other"})
		all := p.stacks(w.End())
		if all.Where("comm", "a").Matching(recordedChain).Total() != float64(len(p.program.Stacks)) {
			t.Errorf("%s, of %d stacks:%v", arch, len(p.program.Stacks), all)
		}
	}
}

func TestUnusualKernelStacks(t *testing.T) {
	const timer = "bpf_trace_run4 hrtimer_interrupt asm_sysvec_apic_timer_interrupt "
	for _, c := range []struct {
		flags        event.Flags
		kernel, want string
	}{
		{event.Flags{Idle: true}, "do_idle", ""},
		{event.Flags{Idle: true}, "nft_do_chain handle_softirqs do_idle", "nf_tables do_idle;handle_softirqs;nft_do_chain"},
		{event.Flags{Idle: true, FromTimer: true}, timer + "do_idle", ""},
		{event.Flags{FromTimer: true}, timer + "ext4_write vfs_write", "ext4 vfs_write;ext4_write"},
		{event.Flags{Guest: true}, "", "guest [guest]"},
		{event.Flags{LeafOnly: true}, "ext4_write", "ext4 [truncated];ext4_write"},
		{event.Flags{LeafOnly: true}, "", "vmlinux [truncated];[kernel]"},
	} {
		p := newReplay(t, "amd64")
		w := p.start()
		p.sample(event.Sample{Flags: c.flags, Kernel: inKernel(c.kernel)})
		var got string
		for _, row := range p.stacks(w.End()).Rows {
			got += row.Tag("module") + " " + row.Path
		}
		if got != c.want {
			t.Errorf("%+v in %q gave %q, want %q", c.flags, c.kernel, got, c.want)
		}
	}
}

func TestThreadKeepsItsProcessThroughAGap(t *testing.T) {
	p := newReplay(t, "amd64")
	w := p.start()
	p.exec(1, "/bin/server")
	p.sideBand(event.SideBand{Kind: event.Gap})
	p.sample(event.Sample{PID: 1, TID: 2, Comm: [16]byte{'w'}, LeaderComm: [16]byte([]byte("server\x00.........")), Kernel: inKernel("vfs_write")})
	if all := p.stacks(w.End()); all.Where("comm", "server").Where("thread", "w").Total() != 1 {
		t.Errorf("got%v", all)
	}
}

func TestFileThatCannotBeOpenedYetHoldsUpNoOther(t *testing.T) {
	p, release := newReplay(t, "amd64"), make(chan struct{})
	p.open = func(path string) error {
		if path == "/slow/a" {
			<-release
		}
		return nil
	}
	w := p.start()
	p.exec(1, "/slow/a")
	p.exec(2, "/bin/b")
	for i := range 100 {
		p.sample(p.recorded(1+uint32(i%2), i))
	}
	p.stream.Hurry()
	h.Eventually(t, "the other process's samples", func() bool { return w.Samples() == 50 })
	close(release)
	all := p.stacks(w.End())
	all.ExpectMostly(t, recordedChain, 1)
	all.ExpectShare(t, "of the slow file", all.Where("comm", "a"), 0.5)
}

func TestParkedSamplesAreBounded(t *testing.T) {
	p, release := newReplay(t, "amd64"), make(chan struct{})
	defer close(release)
	p.open = func(string) error {
		<-release
		return nil
	}
	w, sample := p.start(), p.recorded(1, 0)
	sample.Stack.Bytes = make([]byte, 1<<20)
	p.exec(1, "/slow/a")
	for range 130 {
		p.sample(sample)
	}
	p.Recorder.mutex.Lock()
	defer p.Recorder.mutex.Unlock()
	p.deliver()
	if w.stats.Samples != 130 {
		t.Errorf("%d samples of 1 MiB are still parked", 130-w.stats.Samples)
	}
}

func TestFileThatOpenedDuringALongBatchIsNotGivenUpOn(t *testing.T) {
	p := newReplay(t, "amd64")
	w := p.start()
	p.exec(1, "/bin/a")
	p.sample(p.recorded(1, 0))
	large := p.recorded(1, 0)
	large.Stack.Bytes = append(slices.Clone(large.Stack.Bytes), make([]byte, 1<<20)...)
	for range 40 {
		p.sample(large)
	}
	p.add(func(uint64, event.Handler) {
		<-p.pool.Ready()
		time.Sleep(150 * time.Millisecond)
	})
	p.Stop()
	p.stacks(w.End()).ExpectMostly(t, recordedChain, 1)
}

func TestPassingErrorIsNotKept(t *testing.T) {
	p := newReplay(t, "amd64")
	p.open = func(string) error { return syscall.EMFILE }
	w := p.start()
	p.exec(1, "/bin/a")
	p.sample(p.recorded(1, 0))
	failed, w := w.Cut()
	h.ExpectText(t, strings.Join(warningsOf(failed), "\n"), `/bin/a: too many open files`)

	p.open = nil
	p.locked(func() { p.now += uint64(time.Second) })
	p.sideBand(event.SideBand{Kind: event.Fork, PID: 2, Parent: 1})
	for i := range 30 {
		p.sample(p.recorded(2, i))
	}
	result := w.End()
	p.stacks(result).ExpectMostly(t, recordedChain, 1)
	if got := warningsOf(result); got != nil {
		t.Errorf("the next window has the warnings %q", got)
	}
}

func TestRulesAreInstalledForWhatLastsAndRemovedWhenStale(t *testing.T) {
	p := newReplay(t, "amd64")
	w := p.start()
	run := func(samples int) (installed int) {
		for i := range samples {
			sample := p.recorded(1, i)
			sample.Space = 77
			p.sample(sample)
		}
		_, w = w.Cut()
		return len(p.rules)
	}
	p.exec(1, "/bin/a")
	if installed := run(100); installed != 0 {
		t.Errorf("a process of 100 ms has %d blocks", installed)
	}
	run(100)
	for key, block := range p.rules {
		if key.Space != 77 || key.Address-cfitest.LoadAddress >= 0x1000 || len(block.Rules) == 0 {
			t.Errorf("%+v has %v", key, block.Rules)
		}
	}
	if len(p.rules) < 2 {
		t.Fatalf("a process of 200 ms has %d blocks", len(p.rules))
	}

	// The kernel goes on with the old file's rules until Go hears of the new one.
	leaf := p.program.Stacks[0].Registers.PC
	p.mapProgram(1, "/bin/new")
	p.sample(event.Sample{PID: 1, Space: 77, UserStack: event.Unwound, User: []uint64{leaf, leaf}})
	result, w := w.Cut()
	if all := p.stacks(result); len(p.rules) != 0 || all.Matching(`^\[truncated\];\w+$`).Total() != 1 {
		t.Errorf("%d blocks are left, and the stack is%v", len(p.rules), all)
	}
	if result.UserStacks[unwind.CodeReplaced] != 1 {
		t.Errorf("the stack was cut because of %q, and not for its stale rules", result.CommonestFailure())
	}
	run(10)
	p.sideBand(event.SideBand{Kind: event.Exec, PID: 1})
	if installed := run(0); installed != 0 {
		t.Errorf("%d blocks outlive their program", installed)
	}
}

// The copied stacks of an event's storm would fill the ring long before the process has shown that it lasts.
func TestRulesAreInstalledAtOnceInAStorm(t *testing.T) {
	p := newReplay(t, "amd64")
	w := p.start()
	p.exec(1, "/bin/a")
	installed := 0
	// All of these come in one batch, and at one time.
	p.add(func(at uint64, handler event.Handler) {
		for i := 0; installed == 0 && i < 2000; i++ {
			sample := p.recorded(1, i)
			sample.Source, sample.TID, sample.Values, sample.Space, sample.Time = ticks, 1, []int64{1, 1}, 77, at
			handler.Sample(&sample)
			if i%16 == 0 {
				time.Sleep(time.Duration(i) * 10 * time.Microsecond) // for the workers, which load the program
			}
			p.locked(func() { installed = len(p.rules) })
		}
	})
	if w.Cut(); installed == 0 {
		t.Error("no rules were installed in the course of the storm")
	}
}

// Reading kallsyms can pass over a BPF program while others are being unloaded, as just after another kprof has ended.
func TestTracingProgramWithNoNameIsLeftOut(t *testing.T) {
	const unnamed = 0xffffffffc0001000
	p := newReplay(t, "amd64")
	w := p.start()
	span := event.Span{Owner: 1, Since: p.Now()}
	p.sample(event.Sample{Source: waits, PID: 1, Span: span, Kernel: append([]uint64{unnamed}, inKernel("bpf_trace_run4 __schedule ext4_sync")...)})
	p.interval(span, 1, true)
	expectRows(t, p.stacks(w.End()).By("waits"), "module", "ext4_sync;__schedule module=ext4")
}
