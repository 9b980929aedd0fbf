package sampler

import (
	"fmt"

	"github.com/cilium/ebpf/btf"

	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/schema"
)

// causeSource samples the tasks that hand work over. It comes after the sources whose samples refer to them.
func causeSource(config *Config, kernel *kernelSetup) *source {
	if !config.Causes {
		return nil
	}
	samples := &event.Source{Role: event.Submitter, AtTracepoint: true}
	sample := newSampleDecoder(samples, kernel)
	table := func(bits bpfLimit) uint32 { return 1<<bits + uint32(bpfLimitTABLE_WAYS) }
	return &source{
		samples: samples, programs: kernel.linkPrograms,
		maps: map[string]uint32{
			bpfMapQueuedWork: table(bpfLimitQUEUED_WORK_BITS), bpfMapRunningWork: table(bpfLimitRUNNING_WORK_BITS),
			bpfMapDirtyFiles: table(bpfLimitDIRTY_FILE_BITS), bpfMapSentCauses: table(bpfLimitSENT_CAUSE_BITS),
			bpfMapSites: table(bpfLimitSITE_BITS), bpfMapScratches: uint32(bpfScratchSlotSLOT_WAKER) + 1,
		},
		decoders: map[bpfRecordKind]decoder{bpfRecordKindRECORD_CAUSE: func(record []byte, handler event.Handler) {
			sample.ID = decodeCause(sample.decode(record).Value).ID
			handler.Sample(&sample.Sample)
		}},
	}
}

// wakerSource samples whatever ends a wait that is being recorded.
func wakerSource(config *Config, kernel *kernelSetup) *source {
	if !config.OffCPU || !kernel.hasWakers {
		return nil
	}
	samples := &event.Source{Role: event.Waker, AtTracepoint: true}
	sample := newSampleDecoder(samples, kernel)
	return &source{
		samples: samples, programs: []string{bpfProgOnWaking},
		decoders: map[bpfRecordKind]decoder{bpfRecordKindRECORD_WAKER: func(record []byte, handler event.Handler) {
			sample.Span.Owner = sample.decode(record).Waiter
			handler.Sample(&sample.Sample)
		}},
	}
}

var causeKinds = [...]string{
	bpfCauseKindCAUSE_WORKQUEUE: schema.CauseWorkqueue,
	bpfCauseKindCAUSE_WRITEBACK: schema.CauseWriteback,
	bpfCauseKindCAUSE_IO_URING:  schema.CauseIOUring,
}

func decodeCause(word uint64) event.Cause {
	return event.Cause{ID: word >> bpfCauseBitsCAUSE_ID_SHIFT, Kind: causeKinds[word>>bpfCauseBitsCAUSE_KIND_SHIFT&uint64(bpfCauseBitsCAUSE_KIND_MASK)]}
}

// MissingLinks says which kinds of hand-over cannot be followed on this kernel, and why. It needs Config.Causes.
func (s *Sampler) MissingLinks() []error { return s.missingLinks }

// findLinks looks in BTF for what each kind of hand-over needs. One that is missing leaves the others working.
func (k *kernelSetup) findLinks(kernel *btf.Spec) {
	found := func(what string, find func(*fields) []string) bool {
		f := &fields{kernel: kernel}
		programs := find(f)
		if f.missing != nil {
			k.missingLinks = append(k.missingLinks, fmt.Errorf("--causes cannot follow %s on this kernel: %w", what, f.missing))
			return false
		}
		k.linkPrograms = append(k.linkPrograms, programs...)
		return true
	}
	k.settings.FollowsWork = found("queued work", k.findQueuedWork)
	found("delayed work", k.findDelayedWork)
	found("writeback", k.findWriteback)
	k.settings.FollowsIoUring = found("io_uring's workers", k.findIOUring)
	k.hasWakers = found("wake-ups", func(f *fields) []string {
		k.positions.WokenTask = f.argument("sched_waking", "task_struct")
		return nil
	})
}

func (k *kernelSetup) findQueuedWork(f *fields) []string {
	readWorkerLayout(f, &k.layout)
	k.layout.WorkFunction = f.offset("work_struct", "func")
	k.positions.QueuedWork, k.positions.QueuedPoolQueue = f.argument("workqueue_queue_work", "work_struct"), f.argument("workqueue_queue_work", "pool_workqueue")
	k.positions.StartedWork = f.argument("workqueue_execute_start", "work_struct")
	return []string{bpfProgStartWork, bpfProgQueueWork}
}

func (k *kernelSetup) findDelayedWork(f *fields) []string {
	k.findQueuedWork(f)
	k.layout.DelayedWorkTimer, k.layout.TimerFlags = f.offset("delayed_work", "timer"), f.offset("timer_list", "flags")
	k.positions.StartedTimer = f.argument("timer_start", "timer_list")
	return []string{bpfProgDelayWork}
}

func (k *kernelSetup) findWriteback(f *fields) []string {
	k.findQueuedWork(f)
	layout, positions := &k.layout, &k.positions
	layout.MappingHost, layout.MappingSize = f.offset("address_space", "host"), f.offset("address_space", "nrpages")
	layout.MappingOperations = f.offset("address_space", "a_ops")
	layout.MappingPages, layout.NodeMarks = f.offset("address_space", "i_pages.xa_head"), f.offset("xa_node", "marks")
	layout.InodeNumber, layout.InodeGeneration, layout.InodeMapping = f.offset("inode", "i_ino"), f.offset("inode", "i_generation"), f.offset("inode", "i_mapping")
	layout.ControlToWrite = f.offset("writeback_control", "nr_to_write")
	positions.WrittenInode = f.argument("writeback_single_inode_start", "inode")
	positions.WritebackControl = f.argument("writeback_single_inode", "writeback_control")
	positions.PagesToWrite = positions.WritebackControl + 1

	tracepoint, page, program := "writeback_dirty_folio", "folio", bpfProgDirtyFolio
	if tracepointArguments(f.kernel, tracepoint) == nil {
		tracepoint, page, program = "writeback_dirty_page", "page", bpfProgDirtyPage
	}
	positions.DirtiedPage, positions.DirtiedMapping = f.argument(tracepoint, page), f.argument(tracepoint, "address_space")
	// Without these, each folio counts as one page.
	folios := &fields{kernel: f.kernel}
	if order, head := folios.offset("folio", "_folio_order", "_flags_1"), folios.constant("pageflags", "PG_head"); folios.missing == nil {
		layout.FolioOrder, layout.PageHeadBit = order, head
	}
	return []string{bpfProgEndWriteback, bpfProgStartWriteback, program}
}

func (k *kernelSetup) findIOUring(f *fields) []string {
	const tracepoint = "io_uring_queue_async_work"
	k.layout.TaskIoWorker, k.layout.IoWorkerWork = f.offset("task_struct", "worker_private", "pf_io_worker"), f.offset("io_worker", "cur_work")
	// Older kernels pass the work item itself, and newer ones the request that holds it.
	older := &fields{kernel: f.kernel}
	k.positions.QueuedRequest = older.argument(tracepoint, "io_wq_work")
	if older.missing != nil {
		k.positions.QueuedRequest, k.layout.RequestWork = f.argument(tracepoint, "io_kiocb"), f.offset("io_kiocb", "work")
	}
	// Older kernels pass untyped pointers here. The new request always comes last but one, before the one that it follows.
	linked := tracepointArguments(f.kernel, "io_uring_link")
	if len(linked) < 2 {
		return []string{bpfProgQueueIo}
	}
	k.positions.LinkedRequest, k.layout.LinkedRequestWork = uint32(len(linked)-2), f.offset("io_kiocb", "work")
	return []string{bpfProgQueueIo, bpfProgLinkIo}
}
