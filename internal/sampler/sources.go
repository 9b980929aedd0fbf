package sampler

import (
	"fmt"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"

	"github.com/kprof/kprof/internal/sampler/event"
)

// source is one origin of records: the BPF programs that make them, and how they are read.
type source struct {
	// samples describes its samples, and is nil if it gives only side-band events.
	// Those are attached by Open, and the others by Start.
	samples  *event.Source
	programs []string
	// optional says what is missing if the programs cannot be attached. If it is empty, the recording fails instead.
	optional string
	maps     map[string]uint32 // how many entries each needs, where that is more than one
	decoders map[bpfRecordKind]decoder
}

// A decoder hands a record on as an event.
type decoder func(record []byte, handler event.Handler)

// chooseSources is the table of sources. Each returns nil if the recording has no use for it.
// Their order is that of the profile's sample types, so a new one goes last.
func chooseSources(config *Config, kernel *kernelSetup) (chosen []*source) {
	for _, choose := range []func(*Config, *kernelSetup) *source{moduleSource, forkSource, softirqSource, tickSource, waitSource, causeSource, wakerSource} {
		if s := choose(config, kernel); s != nil {
			chosen = append(chosen, s)
		}
	}
	return chosen
}

// Sources describes the samples that the stream can hold. The first is that of Config.Event.
func (s *Sampler) Sources() (described []*event.Source) {
	for _, source := range s.sources {
		if source.samples != nil {
			described = append(described, source.samples)
		}
	}
	return described
}

// attach attaches a source's programs where their section names say.
func (s *Sampler) attach(source *source) error {
	for _, name := range source.programs {
		program, spec := s.objects.Programs[name], s.programs[name]
		var attached link.Link
		var err error
		switch {
		case spec.Type == ebpf.PerfEvent:
			continue // openCPU attaches it to each CPU's event
		case spec.Type == ebpf.RawTracepoint:
			attached, err = link.AttachRawTracepoint(link.RawTracepointOptions{Name: spec.AttachTo, Program: program})
		case spec.AttachType == ebpf.AttachTraceIter:
			s.sweeper, err = link.AttachIter(link.IterOptions{Program: program})
			attached = s.sweeper
		default:
			attached, err = link.AttachTracing(link.TracingOptions{Program: program})
		}
		if err != nil {
			return fmt.Errorf("attach to %s: %w", spec.AttachTo, err)
		}
		s.links = append(s.links, attached)
	}
	return nil
}
