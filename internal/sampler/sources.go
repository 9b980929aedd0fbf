package sampler

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"

	"github.com/kprof/kprof/internal/sampler/event"
)

// source is one origin of records: the BPF programs that make them, and how they are read.
type source struct {
	samples []*event.Source
	// sideBand says that it gives no samples, but what they need. It is attached by Open, and the others by Start.
	sideBand bool
	programs []program
	// optional says what is missing if the programs cannot be attached. If it is empty, the recording fails instead.
	optional string
	maps     map[string]uint32 // how many entries each needs, where that is more than one
	decoders map[bpfRecordKind]decoder
}

// program is a copy of one of the programs in bpf/.
type program struct {
	name   string
	event  int    // the index in Config.Events of the event that it samples, if it is one that asks
	target string // where it is attached, unless its section's name says
}

// key differs between the copies.
func (p program) key() string {
	return strings.TrimSuffix(fmt.Sprint(p.name, "/", p.event, "/", p.target), "/")
}

// copyOf leaves the unused functions out, and puts the event's index in place of the constant that own_event in bpf/pacer.h loads.
func (p program) copyOf(original *ebpf.ProgramSpec, unused []string) *ebpf.ProgramSpec {
	copied := *original
	copied.AttachTo, copied.Instructions = cmp.Or(p.target, copied.AttachTo), withoutFunctions(original.Instructions, unused)
	for i, instruction := range copied.Instructions {
		if instruction.IsConstantLoad(asm.DWord) && instruction.Constant == int64(bpfPlaceholderEVENT_PLACEHOLDER) {
			copied.Instructions[i].Constant = int64(p.event)
		}
	}
	return &copied
}

func programsNamed(names ...string) (programs []program) {
	for _, name := range names {
		programs = append(programs, program{name: name})
	}
	return programs
}

// A decoder hands a record on as an event.
type decoder func(record []byte, handler event.Handler)

// chooseSources is the table of sources. Each returns nil if the recording has no use for it.
// They are attached in this order.
func chooseSources(config *Config, kernel *kernelSetup) (chosen []*source) {
	for _, choose := range []func(*Config, *kernelSetup) *source{
		moduleSource, pythonSource, forkSource, softirqSource, tickSource, lockSource, waitSource, eventSource, causeSource, wakerSource, holderSource,
	} {
		if s := choose(config, kernel); s != nil {
			chosen = append(chosen, s)
		}
	}
	return chosen
}

// Sources describes the samples that the stream can hold, in the order of the profile's sample types.
// The first perf event and the waits lead, where the first release put them. The other events follow as they were given.
func (s *Sampler) Sources() (described []*event.Source) {
	events := s.config.Events
	lead := slices.IndexFunc(events, func(e Event) bool { return e.Kind == Clock })
	if lead < 0 {
		lead = slices.IndexFunc(events, func(e Event) bool { return e.Kind <= PacedCounter })
	}
	place := func(of *event.Source) int {
		i := slices.IndexFunc(events, func(e Event) bool { return e.Name == of.Event })
		if i >= 0 && i == lead {
			return -2
		}
		return i
	}
	for _, source := range s.sources {
		described = append(described, source.samples...)
	}
	slices.SortStableFunc(described, func(a, b *event.Source) int { return place(a) - place(b) })
	return described
}

// attach attaches a source's programs.
func (s *Sampler) attach(source *source) error {
	for _, p := range source.programs {
		spec := s.programs[p.key()]
		if spec.Type == ebpf.PerfEvent {
			continue // openCPU attaches it to each CPU's event
		}
		attached, err := attachProgram(s.objects.Programs[p.key()], spec.Type, spec.AttachType, spec.AttachTo)
		if err != nil {
			return fmt.Errorf("attach to %s: %w", spec.AttachTo, err)
		}
		if sweeper, ok := attached.(*link.Iter); ok {
			s.sweepers = append(s.sweepers, sweeper)
		}
		s.links.put(p.key(), attached)
	}
	return nil
}
