package recorder

import (
	"errors"

	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/process"
	"github.com/kprof/kprof/internal/process/cgroup"
	"github.com/kprof/kprof/internal/sampler"
	"github.com/kprof/kprof/internal/symtab/kernel"
)

// Open returns a Recorder of the running machine. It does everything that can fail, and takes no sample yet.
func Open(config Config) (*Recorder, error) {
	r := newRecorder(config)
	targets, err := process.WatchTargets(config.Sampler.PIDs, config.Sampler.TIDs)
	if err != nil {
		return nil, err
	}
	// The sampler comes first, so that no module is loaded unseen after kallsyms is read.
	config.Sampler.Warn = r.warnOpenWindows
	stream, err := sampler.Open(config.Sampler)
	if err != nil {
		targets.Close()
		return nil, err
	}
	symbols, err := r.loadKernel()
	if err != nil {
		stream.Close()
		targets.Close()
		return nil, err
	}
	mapper := new(elffile.Mapper)
	r.targets = targets
	r.connect(Inputs{
		Stream: stream, Host: process.NewLive(stream.Clock(), mapper), Cgroups: cgroup.NewResolver(), Mapper: mapper,
		Kernel: symbols, BPFFunctions: sampler.BPFFunctions(),
	})
	return r, nil
}

// loadKernel returns nil if the kernel hides its addresses, since the user frames are still worth having.
func (r *Recorder) loadKernel() (*kernel.Table, error) {
	options := r.config.Kernel
	options.Live, options.Warn = true, r.log.Into(&r.standing)
	options.NoLines, options.DebugDirs, options.Servers = r.config.NoLines, r.config.DebugDirs, r.config.Servers
	options.OnlyByAddress, options.NewerBPF = !r.config.Sampler.Has(sampler.Locks), sampler.NewerBPFFunctions()
	symbols, err := kernel.Load(options)
	if errors.Is(err, kernel.ErrHiddenAddresses) {
		options.Warn("kernel frames will have no names: %v", err)
		return nil, nil
	}
	return symbols, err
}
