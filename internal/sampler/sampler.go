// Package sampler loads and attaches the BPF programs, and yields samples and changes in time order.
package sampler

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/base/deadline"
	"github.com/kprof/kprof/internal/sampler/event"
)

// Sampler is for one goroutine at a time, but for Wait and Interrupt.
type Sampler struct {
	config   Config
	settings bpfSettings
	objects  *ebpf.Collection
	rings    []*ring
	cpus     map[int]*cpuEvents
	poller   *poller
	links    []io.Closer
	places   []place // what the kernel's table of blocks holds
	sweeper  *link.Iter
	cgroup   *cgroupFilter
	late     lateTicks
	guard    deadline.Guard

	started       bool
	cpusCheckedAt uint64
	waitingStack  []byte
	queue         queue
}

// Open gets ready to sample. From now on changes are reported, so that what is read from /proc stays true.
func Open(config Config) (*Sampler, error) {
	if err := CheckPrivileges(); err != nil {
		return nil, err
	}
	if err := config.check(); err != nil {
		return nil, err
	}
	s := &Sampler{config: config, cpus: map[int]*cpuEvents{}, poller: newPoller()}
	if err := s.open(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Sampler) open() error {
	defer liftMemlock()()
	online, _, err := onlineCPUs()
	if err != nil {
		return err
	}
	if err := s.load(len(online)); err != nil {
		return err
	}
	for _, cpu := range online {
		if err := s.openCPU(cpu); err != nil {
			return err
		}
	}
	s.cpusCheckedAt = event.Now()

	for tracepoint, program := range map[string]string{"module_load": bpfProgModuleLoaded, "module_free": bpfProgModuleUnloaded} {
		// A kernel without modules has no such tracepoints.
		if err := s.attach(tracepoint, program); err != nil && !errors.Is(err, unix.ENOENT) {
			s.config.Warn("modules loaded from now on will have no names: %v", err)
		}
	}
	if s.recoversTicks() {
		if err := s.attach("hrtimer_expire_exit", bpfProgRecoverSample); err != nil {
			return err
		}
	}
	if s.settings.FilterPids {
		return errors.Join(s.attach("sched_process_fork", bpfProgFollowFork), s.attach("sched_process_exit", bpfProgFollowExit))
	}
	return nil
}

func (s *Sampler) attach(tracepoint, program string) error {
	attached, err := link.AttachRawTracepoint(link.RawTracepointOptions{Name: tracepoint, Program: s.objects.Programs[program]})
	if err != nil {
		return fmt.Errorf("attach to the tracepoint %s: %w", tracepoint, err)
	}
	s.links = append(s.links, attached)
	return nil
}

// Start begins sampling.
func (s *Sampler) Start() error {
	if s.config.OffCPU {
		if err := s.startWaits(); err != nil {
			return err
		}
	}
	s.started = true
	for _, cpu := range s.cpus {
		if err := cpu.start(); err != nil {
			return err
		}
	}
	return nil
}

// StopTicks ends the sampling of running threads. What was taken can still be drained.
func (s *Sampler) StopTicks() {
	s.started = false
	for _, cpu := range s.cpus {
		cpu.stop()
	}
}

// Wait returns after the timeout, or sooner if a buffer is filling or Interrupt was called.
func (s *Sampler) Wait(timeout time.Duration) { s.poller.wait(timeout) }

// Interrupt ends the Wait that is under way, or else the next.
func (s *Sampler) Interrupt() { s.poller.wake() }

// FiltersPIDs reports whether the kernel applies Config.PIDs and Config.Children. Without BTF it cannot.
func (s *Sampler) FiltersPIDs() bool { return s.settings.FilterPids }

// AddressMask clears the signature from a user return address.
func (s *Sampler) AddressMask() uint64 { return s.settings.AddressMask }

// CPUs returns how many CPUs are sampled.
func (s *Sampler) CPUs() (count int) {
	for _, cpu := range s.cpus {
		if cpu.sampling >= 0 {
			count++
		}
	}
	return count
}

// Close releases everything. Nothing is pinned, so the kernel does the same if kprof is killed.
func (s *Sampler) Close() {
	for _, attached := range s.links {
		attached.Close()
	}
	for _, cpu := range s.cpus {
		cpu.close()
	}
	for _, ring := range s.rings {
		ring.close()
	}
	if s.cgroup != nil {
		s.cgroup.close()
	}
	if s.objects != nil {
		s.objects.Close()
	}
}
