// Package sampler loads and attaches the BPF programs, drains their buffers, and yields events in time order.
package sampler

import (
	"errors"
	"os"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/sampler/event"
)

// Sampler is for one goroutine at a time, but for Ready and ReadStack.
type Sampler struct {
	config Config
	clock  event.Clock
	kernelSetup
	sources      []*source
	programs     map[string]ebpf.ProgramSpec // without their instructions
	objects      *ebpf.Collection
	closing      sync.RWMutex // held while objects is closed
	pythonWalker pythonWalker
	links        links
	sweepers     []*link.Iter
	cgroup       *cgroupFilter
	slots        []slot // what the kernel's table of unwind rules holds

	rings   []*ring
	cpus    map[int]*cpuEvents
	poller  *poller
	drainer drainer
	queue   queue

	started       bool
	cpusCheckedAt uint64
	late          lateTicks
	stackBuffers  sync.Pool
}

// Open gets ready to sample. From now on side-band events are reported, so that what is read from /proc stays true.
func Open(config Config) (*Sampler, error) {
	if err := CheckPrivileges(); err != nil {
		return nil, err
	}
	if err := config.check(); err != nil {
		return nil, err
	}
	s := &Sampler{config: config, clock: event.NewClock(), cpus: map[int]*cpuEvents{}, poller: newPoller()}
	if err := s.open(); err != nil {
		s.Close()
		return nil, err
	}
	s.drainer.ready = make(chan struct{}, 1)
	s.drainer.running.Go(s.keepDraining)
	return s, nil
}

func (s *Sampler) open() error {
	defer liftMemlock()()
	// The BPF object is parsed while the buffers are made.
	readObject := sync.OnceValues(s.readObject)
	go readObject() //nolint:errcheck // Whoever waits for it gets the error.
	online, _, err := onlineCPUs()
	if err != nil {
		return err
	}
	for _, b := range []**batch{&s.drainer.filling, &s.drainer.spare} {
		if *b, err = newBatch(); err != nil {
			return explainBPFError("set memory aside for samples", err)
		}
	}
	// Side-band events come first, so that they name kprof's own programs.
	for _, cpu := range online {
		events, err := s.openSideBand(cpu)
		if err != nil {
			return err
		}
		s.cpus[cpu] = events
	}
	if err := s.load(online, readObject); err != nil {
		return err
	}
	for cpu, events := range s.cpus {
		if err := s.openSampling(cpu, events); err != nil {
			return err
		}
	}
	s.cpusCheckedAt = s.clock.Now()
	return s.attachAll(true)
}

func (s *Sampler) attachAll(sideBand bool) error {
	for _, source := range s.sources {
		if source.sideBand != sideBand {
			continue
		}
		switch err := s.attach(source); {
		case err == nil, source.optional != "" && errors.Is(err, unix.ENOENT):
		case source.optional != "":
			s.config.Warn("%s: %v", source.optional, err)
		default:
			return err
		}
	}
	return nil
}

// Start begins sampling. Call Flush soon after it, to find the threads that were already waiting.
func (s *Sampler) Start() error {
	if err := s.attachAll(false); err != nil {
		return err
	}
	s.started = true
	for _, cpu := range s.cpus {
		if err := cpu.start(); err != nil {
			return err
		}
	}
	s.Hurry()
	return nil
}

// Stop ends the sampling of running threads. What was taken can still be delivered.
func (s *Sampler) Stop() {
	s.started = false
	for _, cpu := range s.cpus {
		cpu.stop()
	}
}

// Clock returns the clock that events are stamped with.
func (s *Sampler) Clock() event.Clock { return s.clock }

// Machine describes the running machine.
func (s *Sampler) Machine() event.Machine {
	var name unix.Utsname
	_ = unix.Uname(&name)
	return event.Machine{
		Host: unix.ByteSliceToString(name.Nodename[:]), Release: unix.ByteSliceToString(name.Release[:]),
		Arch: nativeArch(), AddressMask: s.settings.AddressMask, MaxKernelFrames: maxKernelFrames(),
		OwnPID: uint32(os.Getpid()), FiltersPIDs: s.settings.FilterPids,
	}
}

// CPUs returns how many CPUs are sampled.
func (s *Sampler) CPUs() (count int) {
	for _, cpu := range s.cpus {
		if cpu.isSampled {
			count++
		}
	}
	return count
}

// Close releases everything. Nothing is pinned, so the kernel does the same if kprof is killed.
func (s *Sampler) Close() {
	s.drainer.stopped.Store(true)
	s.poller.wake()
	s.drainer.running.Wait()
	s.links.close()
	for _, cpu := range s.cpus {
		cpu.close()
	}
	for _, ring := range s.rings {
		ring.close()
	}
	for _, b := range []*batch{s.drainer.filling, s.drainer.spare} {
		if b != nil {
			_ = unix.Munmap(b.memory)
		}
	}
	if s.cgroup != nil {
		s.cgroup.close()
	}
	s.closePythonWalker()
	if s.objects != nil {
		s.closing.Lock()
		defer s.closing.Unlock()
		s.objects.Close()
	}
}
