package main

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kprof/kprof/internal/objfile/debugfile"
	"github.com/kprof/kprof/internal/recorder"
	"github.com/kprof/kprof/internal/sampler"
	"github.com/kprof/kprof/internal/schema"
)

// minClockPeriod is the shortest period of the kernel's cpu-clock event, in nanoseconds.
const minClockPeriod = 10000

// samplingFlags choose what is sampled and how it is named, alike in record, top and serve.
type samplingFlags struct {
	kernelFlags
	targetFlags
	flags *pflag.FlagSet

	frequency         frequencyFlag
	count             uint64
	callGraph         string
	debugDirs, events []string

	offCPU, causes, idle, noLines, noRuntimes, copyStacks bool
	// timeline has a flag only in the commands that call registerTimeline.
	timeline bool
}

func (f *samplingFlags) register(flags *pflag.FlagSet, defaultFrequency int) {
	f.flags = flags
	f.frequency = frequencyFlag(defaultFrequency)
	flags.VarP(&f.frequency, "frequency", "F", "take `N` samples a second on each CPU, or max")
	f.targetFlags.register(flags)
	flags.BoolVar(&f.offCPU, "off-cpu", false, "also record time spent waiting")
	flags.BoolVar(&f.causes, "causes", false, "charge the work of kworkers to who caused it; with --off-cpu, also record who ends each wait, and with -e locks who held each lock")
	flags.StringArrayVarP(&f.events, "event", "e", nil, "the `EVENTS`, such as cpu-clock (the default), locks, allocs, pages, kmem:kmalloc or func:vfs_read; see kprof events; repeatable")
	flags.Uint64VarP(&f.count, "count", "c", 0, "take a sample every `N` events (bytes for allocs and pages), in place of -F; 1 takes them all")
	flags.BoolVar(&f.idle, "idle", false, "also keep the idling of idle CPUs, beside the interrupts that they take")
	flags.BoolVar(&f.noLines, "no-lines", false, "skip DWARF: no source lines and no inlined frames")
	flags.BoolVar(&f.noRuntimes, "no-runtimes", false, "do not name the functions of Python and Java: keep only native frames")
	flags.StringArrayVar(&f.debugDirs, "debug-dir", nil, "look for debug files in `DIR` before "+debugfile.SystemDir+"; repeatable")
	flags.BoolVar(&f.copyStacks, "copy-stacks", false, "never unwind in the kernel: copy every user stack to kprof")
	registerCallGraph(flags, &f.callGraph)
	f.kernelFlags.register(flags)
}

func (f *samplingFlags) registerTimeline(flags *pflag.FlagSet) {
	flags.BoolVar(&f.timeline, "timeline", false, "keep when and on which CPU each sample was taken, and each long wait apart")
}

func (f *samplingFlags) config(con *console) (recorder.Config, error) {
	config := recorder.Config{
		Sampler: sampler.Config{Frequency: uint64(f.frequency), Period: f.count, Idle: f.idle, OffCPU: f.offCPU, Causes: f.causes, CopyStacks: f.copyStacks, NoRuntimes: f.noRuntimes},
		NoLines: f.noLines, DebugDirs: f.debugDirs, Warn: con.warnf,
		Servers: debugfile.ClientFromEnvironment(con.show),
	}
	if strings.HasPrefix(f.callGraph, "lbr") {
		con.warnf("--call-graph lbr: kprof reads no branch records; it unwinds each stack, which needs no flag")
	}
	if f.timeline {
		config.TimeStep = schema.TimeStep
	}
	var err error
	if config.Kernel, err = f.options(con); err != nil {
		return config, err
	}
	if err := f.chooseEvents(&config.Sampler); err != nil {
		return config, err
	}
	for _, dir := range f.debugDirs {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			con.warnf("--debug-dir %s is not a folder", dir)
		}
	}
	return config, f.chooseTargets(f.flags, &config.Sampler)
}

func (f *samplingFlags) chooseEvents(config *sampler.Config) (err error) {
	if len(f.events) == 0 {
		f.events = []string{schema.EventClock}
	}
	if config.Events, err = sampler.ParseEvents(f.events); errors.As(err, new(sampler.SpellingError)) {
		return usageErrorf("-e: %w", err)
	} else if err != nil {
		return err
	}
	// Beside other events a clock keeps to -F, and -c is for those others.
	hasClock, hasOthers := config.Has(sampler.Clock), slices.ContainsFunc(config.Events, func(e sampler.Event) bool { return e.Kind != sampler.Clock })
	byFrequency, byCount := f.flags.Changed("frequency"), f.flags.Changed("count")
	switch {
	case byFrequency && byCount && hasClock != hasOthers:
		return usageErrorf("-F and -c both set the rate; give one of them")
	case f.frequency == 0 || byCount && f.count == 0:
		return usageErrorf("the rate must be at least 1")
	case byCount && !hasOthers && f.count < minClockPeriod:
		return usageErrorf("-c counts nanoseconds of cpu-clock, and must be at least %d; -F is simpler", minClockPeriod)
	}
	config.HoldFrequency = byFrequency && !hasClock
	return nil
}
