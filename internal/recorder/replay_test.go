package recorder

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/process"
	"github.com/kprof/kprof/internal/process/cgroup"
	"github.com/kprof/kprof/internal/sampler"
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab/kernel"
	"github.com/kprof/kprof/internal/unwind/cfi/cfitest"
	"github.com/kprof/kprof/internal/unwind/rulecache"
	h "github.com/kprof/kprof/test/harness"
)

func TestMain(m *testing.M) { h.Main(m) }

const millisecond = uint64(time.Millisecond)

var (
	ticks = &event.Source{Values: []schema.ValueType{schema.Samples, sampler.CPUClock.ValueType()}}
	waits = &event.Source{Values: []schema.ValueType{schema.OffCPU, schema.Waits}, AtTracepoint: true, Waiting: true}
)

// The replays' kernel. Its functions are 0x100 apart, in this order.
var kernelFunctions = strings.Fields(`_stext vfs_write ext4_write:ext4 ext4_sync:ext4 __schedule bpf_trace_run4 do_idle handle_softirqs nft_do_chain:nf_tables
	hrtimer_interrupt asm_sysvec_apic_timer_interrupt kthread worker_thread process_one_work queue_work_on __queue_work __local_bh_enable_ip try_to_wake_up
	rwsem_down_write_slowpath down_write up_write queued_spin_lock_slowpath _raw_spin_lock io_schedule folio_wait_bit_common folio_wait_writeback
	__kmalloc_noprof kmemdup kmalloc_inode:ext4 perf_event_mmap _etext`)

func kernelAddress(index int) uint64 { return 0xffffffff81000000 + 0x100*uint64(index) }

// inKernel returns the addresses of some functions, leaf first.
func inKernel(names string) (addresses []uint64) {
	for name := range strings.FieldsSeq(names) {
		addresses = append(addresses, 8+kernelAddress(slices.IndexFunc(kernelFunctions, func(f string) bool { return strings.HasPrefix(f+":", name+":") })))
	}
	return addresses
}

// replay is a Stream, a Host, a clock and a table of rules, all under a test's control. Its time stands still between events.
type replay struct {
	testing.TB
	*Recorder
	program cfitest.Recording
	ready   chan struct{}
	// open is called before a file is opened, and may block or fail.
	open func(path string) error

	mutex  sync.Mutex // guards what follows
	now    uint64
	queued []func(event.Handler)
	losses event.Losses
	rules  map[rulecache.Key]*rulecache.Block
	shown  []string
}

// replayStream has the methods whose names a replay already has from its Recorder.
type replayStream struct{ *replay }

func newReplay(t testing.TB, arch string, configure ...func(*Config, *Inputs)) *replay {
	p := &replay{TB: t, program: cfitest.Load(arch), ready: make(chan struct{}, 1), now: 1000 * millisecond, rules: map[rulecache.Key]*rulecache.Block{}}
	var list strings.Builder
	for i, function := range kernelFunctions {
		name, module, inModule := strings.Cut(function, ":")
		if inModule {
			name += "\t[" + module + "]"
		}
		fmt.Fprintf(&list, "%x T %s\n", kernelAddress(i), name)
	}
	path := filepath.Join(t.TempDir(), "kallmodsyms")
	h.Must(t, os.WriteFile(path, []byte(list.String()), 0o600))
	symbols, err := kernel.Load(kernel.Options{Kallsyms: path})
	h.Must(t, err)

	config := Config{Sampler: sampler.Config{Events: []sampler.Event{sampler.CPUClock}, Frequency: 1000, OffCPU: true}, Warn: func(format string, args ...any) {
		p.locked(func() { p.shown = append(p.shown, fmt.Sprintf(format, args...)) })
	}}
	inputs := Inputs{Stream: replayStream{p}, Host: p, Cgroups: p, Mapper: new(elffile.Mapper), Kernel: symbols}
	for _, change := range configure {
		change(&config, &inputs)
	}
	p.Recorder = New(config, inputs)
	t.Cleanup(p.Close)
	return p
}

func (p *replay) locked(do func()) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	do()
}

func (p *replay) start() *Window {
	w, err := p.Start()
	h.Must(p, err)
	return w
}

// add queues an event that happens now, and moves the clock on by a millisecond.
func (p *replay) add(deliver func(at uint64, handler event.Handler)) {
	p.locked(func() {
		at := p.now
		p.queued, p.now = append(p.queued, func(handler event.Handler) { deliver(at, handler) }), at+millisecond
	})
}

func (p *replay) sideBand(e event.SideBand) {
	p.add(func(at uint64, handler event.Handler) {
		e.Time = at
		handler.SideBand(&e)
	})
}

// exec has a process run the recorded program, from a path.
func (p *replay) exec(pid uint32, path string) {
	p.sideBand(event.SideBand{Kind: event.Exec, PID: pid, Name: filepath.Base(path)})
	p.mapProgram(pid, path)
}

func (p *replay) mapProgram(pid uint32, path string) {
	region := event.Region{Start: cfitest.LoadAddress, End: cfitest.LoadAddress + 0x1000, Inode: uint64(len(path))}
	p.sideBand(event.SideBand{Kind: event.Map, PID: pid, Name: path, Region: region})
}

// sample queues a tick, unless the sample has a source of its own.
func (p *replay) sample(s event.Sample) {
	s.Source, s.TID, s.Values = cmp.Or(s.Source, ticks), cmp.Or(s.TID, s.PID), []int64{1, int64(millisecond)}
	p.add(func(at uint64, handler event.Handler) {
		s.Time = at
		handler.Sample(&s)
	})
}

// recorded returns a sample with one of the recorded stacks.
func (p *replay) recorded(pid uint32, index int) event.Sample {
	stack := p.program.Stacks[index%len(p.program.Stacks)]
	return event.Sample{PID: pid, UserStack: event.Copied, Registers: stack.Registers, Stack: stack.Stack}
}

// stacks reads a result as a user would: from its file.
func (p *replay) stacks(result Result) h.Stacks {
	return h.Parse(p, pprof.Stream{Profile: result.Profile, Samples: result.Timeline}.Pack())
}

func warningsOf(result Result) (warnings []string) {
	for _, property := range schema.ParseComments(result.Profile.Comments).Metadata {
		if property.Key == schema.KeyWarning {
			warnings = append(warnings, property.Value)
		}
	}
	return warnings
}

func (s replayStream) Machine() event.Machine {
	return event.Machine{Arch: s.program.Walker.Arch, AddressMask: s.program.Walker.AddressMask, MaxKernelFrames: 127, FiltersPIDs: true}
}

func (s replayStream) Deliver(handler event.Handler) (until uint64, err error) {
	var queued []func(event.Handler)
	s.locked(func() { queued, s.queued, until = s.queued, nil, s.now })
	for _, deliver := range queued {
		deliver(handler)
	}
	return until, nil
}

func (s replayStream) Hurry() {
	select {
	case s.ready <- struct{}{}:
	default:
	}
}

func (s replayStream) Losses() (losses event.Losses) {
	s.locked(func() { losses = s.losses })
	return losses
}

func (s replayStream) Install(key rulecache.Key, rules func() (*rulecache.Block, rulecache.Guard)) (rulecache.Key, bool) {
	block, _ := rules()
	if block != nil {
		s.locked(func() { s.rules[key] = block })
	}
	return rulecache.Key{}, block != nil
}

func (s replayStream) Remove(key rulecache.Key)     { s.locked(func() { delete(s.rules, key) }) }
func (s replayStream) Clock() event.Clock           { return s.replay }
func (s replayStream) Ready() <-chan struct{}       { return s.ready }
func (replayStream) Sources() []*event.Source       { return []*event.Source{ticks, waits} }
func (replayStream) ReadStack(*event.Sample) []byte { return nil }
func (replayStream) WorkerTime() event.WorkerTime   { return event.WorkerTime{} }
func (replayStream) CPUs() int                      { return 1 }
func (replayStream) Start() error                   { return nil }
func (replayStream) Flush()                         {}
func (replayStream) Stop()                          {}
func (replayStream) Close()                         {}

func (p *replay) Now() (now uint64) {
	p.locked(func() { now = p.now })
	return now
}

func (p *replay) Open(_ process.Lineage, mapping process.Mapping) (*process.File, error) {
	if p.open != nil {
		if err := p.open(mapping.Path); err != nil {
			return nil, err
		}
	}
	file, err := elffile.Parse(mapping.Path, p.program.Image)
	return &process.File{File: file, NumberIsUnique: true}, err
}

var noCgroup cgroup.Info

func (*replay) WallTime(at uint64) time.Time                        { return time.Unix(0, int64(at)) }
func (*replay) Mappings(process.Lineage) ([]process.Mapping, error) { return nil, process.ErrGone }
func (*replay) OpenGrowing(process.Lineage, process.Mapping) (*os.File, error) {
	return nil, process.ErrGone
}
func (*replay) JITMap(process.Lineage) (*process.JITMap, error) { return nil, process.ErrGone }
func (*replay) Comm(uint32) string                              { return "" }
func (*replay) IsGone(uint32) bool                              { return true }
func (*replay) Lookup(uint64, uint32, uint64) *cgroup.Info      { return &noCgroup }
func (*replay) Holds(string, *cgroup.Info) bool                 { return false }
