package sampler

import (
	"fmt"

	"github.com/cilium/ebpf/btf"

	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/sampler/inspect"
	"github.com/kprof/kprof/internal/schema"
)

// causeSource samples the tasks that hand work over. It comes after the sources whose samples refer to them.
func causeSource(config *Config, kernel *kernelSetup) *source {
	if !config.Causes {
		return nil
	}
	samples := &event.Source{Role: event.Submitter, AtTracepoint: true}
	sample := newSampleDecoder(samples, kernel)
	return &source{
		samples: []*event.Source{samples}, programs: programsNamed(kernel.linkPrograms...),
		maps: map[string]uint32{
			bpfMapQueuedWork: tableSize(bpfLimitQUEUED_WORK_BITS), bpfMapRunningWork: tableSize(bpfLimitRUNNING_WORK_BITS),
			bpfMapDirtyFiles: tableSize(bpfLimitDIRTY_FILE_BITS), bpfMapSentCauses: tableSize(bpfLimitSENT_CAUSE_BITS),
			bpfMapSites: tableSize(bpfLimitSITE_BITS), bpfMapScratches: uint32(bpfScratchSlotSLOT_WAKER) + 1,
		},
		decoders: map[bpfRecordKind]decoder{bpfRecordKindRECORD_CAUSE: func(record []byte, handler event.Handler) {
			sample.ID = decodeCause(sample.decode(record).Value).ID
			handler.Sample(&sample.Sample)
		}},
	}
}

// tableSize is how many entries a table of bpf/table.h has.
func tableSize(bits bpfLimit) uint32 { return 1<<bits + uint32(bpfLimitTABLE_WAYS) }

// wakerSource samples whatever ends a wait that is being recorded. If that was a wait for a lock, the waker may be its holder.
func wakerSource(config *Config, kernel *kernelSetup) *source {
	if !config.OffCPU && !config.Has(Locks) || !kernel.hasWakers {
		return nil
	}
	wakers := &event.Source{Role: event.Waker, AtTracepoint: true}
	holders := &event.Source{Role: event.Holder, AtTracepoint: true, Within: event.Unlocking}
	sample := newSampleDecoder(nil, kernel)
	return &source{
		samples: []*event.Source{wakers, holders}, programs: programsNamed(bpfProgOnWaking),
		decoders: map[bpfRecordKind]decoder{bpfRecordKindRECORD_WAKER: func(record []byte, handler event.Handler) {
			waiter := sample.decode(record).Waiter
			if config.OffCPU {
				sample.Source, sample.Span.Owner = wakers, waiter
				handler.Sample(&sample.Sample)
			}
			if config.Has(Locks) {
				sample.Source, sample.Lock = holders, event.Lock{Address: uint64(waiter | fromStackOwner), FromStack: true}
				handler.Sample(&sample.Sample)
			}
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
	found := func(what string, find func(*inspect.Fields) []string) bool {
		f := &inspect.Fields{Kernel: kernel}
		programs := find(f)
		if f.Missing != nil {
			k.missingLinks = append(k.missingLinks, fmt.Errorf("--causes cannot follow %s on this kernel: %w", what, f.Missing))
			return false
		}
		k.linkPrograms = append(k.linkPrograms, programs...)
		return true
	}
	k.settings.FollowsWork = found("queued work", k.findQueuedWork)
	found("delayed work", k.findDelayedWork)
	found("writeback", k.findWriteback)
	k.settings.FollowsIoUring = found("io_uring's workers", k.findIOUring)
	k.hasWakers = found("wake-ups", func(f *inspect.Fields) []string {
		k.positions.WokenTask = f.Argument("sched_waking", "task_struct")
		return nil
	})
}

func (k *kernelSetup) findQueuedWork(f *inspect.Fields) []string {
	readWorkerLayout(f, &k.layout)
	k.layout.WorkFunction = f.Offset("work_struct", "func")
	k.positions.QueuedWork, k.positions.QueuedPoolQueue = f.Argument("workqueue_queue_work", "work_struct"), f.Argument("workqueue_queue_work", "pool_workqueue")
	k.positions.StartedWork = f.Argument("workqueue_execute_start", "work_struct")
	return []string{bpfProgStartWork, bpfProgQueueWork}
}

func (k *kernelSetup) findDelayedWork(f *inspect.Fields) []string {
	k.findQueuedWork(f)
	k.layout.DelayedWorkTimer, k.layout.TimerFlags = f.Offset("delayed_work", "timer"), f.Offset("timer_list", "flags")
	k.positions.StartedTimer = f.Argument("timer_start", "timer_list")
	return []string{bpfProgDelayWork}
}

func (k *kernelSetup) findWriteback(f *inspect.Fields) []string {
	k.findQueuedWork(f)
	layout, positions := &k.layout, &k.positions
	layout.MappingHost, layout.MappingSize = f.Offset("address_space", "host"), f.Offset("address_space", "nrpages")
	layout.MappingOperations = f.Offset("address_space", "a_ops")
	layout.MappingPages, layout.NodeMarks = f.Offset("address_space", "i_pages.xa_head"), f.Offset("xa_node", "marks")
	layout.InodeNumber, layout.InodeGeneration, layout.InodeMapping = f.Offset("inode", "i_ino"), f.Offset("inode", "i_generation"), f.Offset("inode", "i_mapping")
	layout.ControlToWrite = f.Offset("writeback_control", "nr_to_write")
	positions.WrittenInode = f.Argument("writeback_single_inode_start", "inode")
	positions.WritebackControl = f.Argument("writeback_single_inode", "writeback_control")
	positions.PagesToWrite = positions.WritebackControl + 1

	tracepoint, page, program := "writeback_dirty_folio", "folio", bpfProgDirtyFolio
	if inspect.TracepointArguments(f.Kernel, tracepoint) == nil {
		tracepoint, page, program = "writeback_dirty_page", "page", bpfProgDirtyPage
	}
	positions.DirtiedPage, positions.DirtiedMapping = f.Argument(tracepoint, page), f.Argument(tracepoint, "address_space")
	// Without these, each folio counts as one page.
	folios := &inspect.Fields{Kernel: f.Kernel}
	if order, head := folios.Offset("folio", "_folio_order", "_flags_1"), folios.Constant("pageflags", "PG_head"); folios.Missing == nil {
		layout.FolioOrder, layout.PageHeadBit = order, head
	}
	return []string{bpfProgEndWriteback, bpfProgStartWriteback, program}
}

func (k *kernelSetup) findIOUring(f *inspect.Fields) []string {
	const tracepoint = "io_uring_queue_async_work"
	k.layout.TaskIoWorker, k.layout.IoWorkerWork = f.Offset("task_struct", "worker_private", "pf_io_worker"), f.Offset("io_worker", "cur_work")
	// Older kernels pass the work item itself, and newer ones the request that holds it.
	older := &inspect.Fields{Kernel: f.Kernel}
	k.positions.QueuedRequest = older.Argument(tracepoint, "io_wq_work")
	if older.Missing != nil {
		k.positions.QueuedRequest, k.layout.RequestWork = f.Argument(tracepoint, "io_kiocb"), f.Offset("io_kiocb", "work")
	}
	// Older kernels pass untyped pointers here. The new request always comes last but one, before the one that it follows.
	linked := inspect.TracepointArguments(f.Kernel, "io_uring_link")
	if len(linked) < 2 {
		return []string{bpfProgQueueIo}
	}
	k.positions.LinkedRequest, k.layout.LinkedRequestWork = uint32(len(linked)-2), f.Offset("io_kiocb", "work")
	return []string{bpfProgQueueIo, bpfProgLinkIo}
}
