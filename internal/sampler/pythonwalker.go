package sampler

import (
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"
)

// pythonWalker puts off loading the code that walks Python's frames until an interpreter is seen. That code is a third
// of what the verifier has to check. Only a clock's programs are replaced: a gap would cost other events their exact counts.
type pythonWalker struct {
	isLeftOut bool
	load      func() (map[string]*ebpf.Program, error) // nil until loading has begun; it waits for the result
}

// preparePythonWalker begins to load the programs that have the walker, unless that has been done.
func (s *Sampler) preparePythonWalker() {
	if !s.pythonWalker.isLeftOut || s.pythonWalker.load != nil {
		return
	}
	s.pythonWalker.load = sync.OnceValues(func() (map[string]*ebpf.Program, error) {
		spec, err := s.readObject()
		if err != nil {
			return nil, err
		}
		return s.loadPrograms(spec.Programs, programsNamed(bpfProgTakeSample, bpfProgRecoverSample), s.unusedFunctions(false), nil)
	})
	go s.pythonWalker.load() //nolint:errcheck // Whoever waits for it gets the error.
}

// addPythonWalker replaces the clock's programs with those that have the walker. The timers run on, so no tick is lost.
func (s *Sampler) addPythonWalker() {
	if !s.pythonWalker.isLeftOut || !s.started {
		return
	}
	s.preparePythonWalker()
	programs, err := s.pythonWalker.load()
	s.pythonWalker = pythonWalker{}
	if err == nil {
		err = s.replacePrograms(programs)
	}
	if err != nil {
		s.config.Warn("Python processes have only native frames: %v", explainBPFError("load the program that walks theirs", err))
	}
}

func (s *Sampler) replacePrograms(programs map[string]*ebpf.Program) error {
	for key, program := range programs {
		s.objects.Programs[key].Close() // Its link keeps it loaded.
		s.objects.Programs[key] = program
	}
	recovery := program{name: bpfProgRecoverSample}.key()
	attached, err := attachProgram(programs[recovery], ebpf.RawTracepoint, ebpf.AttachNone, s.programs[recovery].AttachTo)
	if err != nil {
		return err
	}
	s.links.put(recovery, attached)
	for cpu, events := range s.cpus {
		if err := s.relinkClock(cpu, events); err != nil {
			s.config.Warn("CPU %d is no longer sampled: %v", cpu, err)
		}
	}
	return nil
}

// relinkClock attaches the present program to a CPU's clock, in place of the one that it has.
func (s *Sampler) relinkClock(cpu int, events *cpuEvents) error {
	if events.clock == nil {
		return nil
	}
	events.clock.Close()
	if s.linkClock(events) == nil {
		return nil
	}
	// A child that kprof has just forked still holds the old link, which keeps its program attached. A new clock has none.
	events.stop()
	unix.Close(events.sampling[0])
	events.sampling = nil
	if err := s.openSampling(cpu, events); err != nil {
		return err
	}
	return events.start()
}

// linkClock attaches the program to a CPU's clock in the way that can be undone, which came with Linux 5.15.
func (s *Sampler) linkClock(cpu *cpuEvents) (err error) {
	cpu.clock, err = link.AttachRawLink(link.RawLinkOptions{
		Target: cpu.sampling[0], Program: s.objects.Programs[program{name: bpfProgTakeSample}.key()], Attach: ebpf.AttachPerfEvent,
	})
	return err
}

// closePythonWalker releases programs that were loaded and never attached.
func (s *Sampler) closePythonWalker() {
	if s.pythonWalker.load != nil {
		programs, _ := s.pythonWalker.load()
		(&ebpf.Collection{Programs: programs}).Close()
	}
}
