package recorder

import (
	"testing"

	"github.com/kprof/kprof/internal/sampler/event"
)

func TestAllocationIsItsCallers(t *testing.T) {
	p, w := newEventReplay(t)
	sample := p.calling(1, "bpf_trace_run4 __kmalloc_noprof kmemdup kmalloc_inode vfs_write")
	sample.Source = allocs
	p.sample(sample)
	p.Stop()
	// A module's own wrapper is not the allocator, whatever it is called.
	expectRows(t, p.stacks(w.End()), "module", "USER;vfs_write;kmalloc_inode module=ext4")
}

func TestAllocationsThatReportMappingsToKprofAreLeftOut(t *testing.T) {
	p, w := newEventReplay(t)
	for _, source := range []*event.Source{allocs, kmallocs} {
		for _, kernel := range []string{"perf_event_mmap vfs_write", "vfs_write"} {
			sample := p.calling(1, "bpf_trace_run4 __kmalloc_noprof "+kernel)
			sample.Source = source
			p.sample(sample)
		}
	}
	p.Stop()
	expectRows(t, p.stacks(w.End()), "", "USER;vfs_write", "USER;vfs_write;__kmalloc_noprof")
}

func TestTracedCallBeginsWithItsFunctionAndCallSite(t *testing.T) {
	p, w := newEventReplay(t)
	for _, kernel := range []string{"ext4_write vfs_write kthread", "ext4_write kthread", "vfs_write kthread", "kthread"} {
		p.sample(event.Sample{Source: calls, PID: kworkerPID, Kernel: inKernel("bpf_trace_run4 " + kernel), Caller: inKernel("vfs_write")[0]})
	}
	p.Stop()
	expectRows(t, p.stacks(w.End()), "module", "kthread;vfs_write;ext4_write module=ext4")
}
