package doctor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/objfile/debugfile"
	"github.com/kprof/kprof/internal/process/cgroup"
	"github.com/kprof/kprof/internal/sampler"
	"github.com/kprof/kprof/internal/symtab/kernel"
	"github.com/kprof/kprof/internal/symtab/kernel/modules"
)

// Examine runs every check. It needs no privilege, and changes nothing.
func Examine(options kernel.Options) []Finding {
	options.Live = true
	symbols, kernelErr := kernel.Load(options)
	denied := sampler.CheckPrivileges()
	return []Finding{
		kernelRelease(), privileges(denied), btf(), ringBuffer(denied), causes(denied), paranoid(), kptrRestrict(kernelErr), lockdown(), pmu(denied),
		cgroups(), moduleSource(symbols, kernelErr), kernelDebugInfo(symbols), userDebugInfo(),
	}
}

// fromError splits one of kprof's errors, which read "cause; fix".
func fromError(verdict Verdict, topic string, err error) Finding {
	cause, fix, _ := strings.Cut(err.Error(), "; ")
	return Finding{verdict, topic, cause, fix}
}

func kernelRelease() Finding {
	var name unix.Utsname
	_ = unix.Uname(&name)
	f := Finding{OK, "kernel", unix.ByteSliceToString(name.Release[:]) + " on " + runtime.GOARCH, ""}
	if !sampler.KernelIsAtLeast(5, 10) {
		f.Verdict, f.Fix = Limited, "kprof is tested on Linux 5.10 and later; upgrade if the ring buffer check fails"
	}
	return f
}

func privileges(denied error) Finding {
	if denied != nil {
		return fromError(Broken, "privileges", denied)
	}
	var lacking []string
	for _, c := range []struct {
		number int
		name   string
	}{
		{unix.CAP_SYSLOG, "CAP_SYSLOG"}, {unix.CAP_SYS_PTRACE, "CAP_SYS_PTRACE"},
		{unix.CAP_DAC_READ_SEARCH, "CAP_DAC_READ_SEARCH"}, {unix.CAP_CHECKPOINT_RESTORE, "CAP_CHECKPOINT_RESTORE"},
	} {
		if !sampler.HasCapability(c.number) {
			lacking = append(lacking, c.name)
		}
	}
	if lacking != nil {
		return Finding{Limited, "privileges", "enough to sample, but not to name every frame", "add " + strings.Join(lacking, ", ")}
	}
	return Finding{OK, "privileges", "enough to sample and to name frames", ""}
}

func btf() Finding {
	if _, err := os.Stat("/sys/kernel/btf/vmlinux"); err != nil {
		return Finding{Limited, "BTF", "missing: no --off-cpu or --causes, and samples in the kernel get user stacks by frame pointer only", "use a kernel built with CONFIG_DEBUG_INFO_BTF"}
	}
	return Finding{OK, "BTF", "/sys/kernel/btf/vmlinux", ""}
}

func untried(topic string) Finding {
	return Finding{Limited, topic, "not tried, for want of privileges", "run sudo kprof doctor"}
}

// ringBuffer loads the real programs, which is the one sure test.
func ringBuffer(denied error) Finding {
	const topic = "ring buffer"
	if denied != nil {
		return untried(topic)
	}
	f := Finding{OK, topic, "the BPF programs load and attach", ""}
	s, err := sampler.Open(sampler.Config{Events: []sampler.Event{sampler.CPUClock}, Frequency: 1, Warn: func(format string, args ...any) {
		f = fromError(Limited, topic, fmt.Errorf(format, args...))
	}})
	if err != nil {
		return fromError(Broken, topic, err)
	}
	s.Close()
	return f
}

func causes(denied error) Finding {
	const topic = "causes"
	if denied != nil {
		return untried(topic)
	}
	s, err := sampler.Open(sampler.Config{Events: []sampler.Event{sampler.CPUClock}, Frequency: 1, Causes: true, Warn: func(string, ...any) {}})
	if err != nil {
		return fromError(Limited, topic, err)
	}
	defer s.Close()
	return linksFinding(topic, s.MissingLinks())
}

func linksFinding(topic string, missing []error) Finding {
	if len(missing) == 0 {
		return Finding{OK, topic, "queued and delayed work, writeback, io_uring's workers and wake-ups can be followed", ""}
	}
	var reasons []string
	for _, err := range missing {
		reasons = append(reasons, err.Error())
	}
	return Finding{Limited, topic, strings.Join(reasons, ". "), "use a distribution's kernel; the other links work, and this time stays with the worker"}
}

func paranoid() Finding {
	const topic = "perf_event_paranoid"
	level, ok := sampler.Sysctl(topic)
	switch {
	case !ok:
		return Finding{Broken, topic, "the kernel has no perf events", "use a kernel built with CONFIG_PERF_EVENTS"}
	case level > 2 && !sampler.HasCapability(unix.CAP_SYS_ADMIN):
		return Finding{Broken, topic, fmt.Sprintf("%d, which allows perf events only with CAP_SYS_ADMIN", level), "run as root, or: sudo sysctl kernel.perf_event_paranoid=2"}
	}
	return Finding{OK, topic, fmt.Sprint(level), ""}
}

func kptrRestrict(kernelErr error) Finding {
	const topic = "kptr_restrict"
	level, _ := sampler.Sysctl(topic)
	if errors.Is(kernelErr, kernel.ErrHiddenAddresses) {
		return fromError(Limited, topic, kernelErr)
	}
	return Finding{OK, topic, fmt.Sprint(level), ""}
}

func lockdown() Finding {
	switch mode := sampler.Lockdown(); mode {
	case "confidentiality":
		return Finding{Broken, "lockdown", "confidentiality, which forbids sampling kernel stacks", "boot with lockdown=integrity"}
	case "":
		return Finding{OK, "lockdown", "not reported by this kernel", ""}
	default:
		return Finding{OK, "lockdown", mode, ""}
	}
}

func pmu(denied error) Finding {
	if denied != nil {
		return untried("PMU")
	}
	cycles, _ := sampler.NamedEvent("cycles")
	if err := sampler.ProbeEvent(cycles); err != nil {
		return fromError(Limited, "PMU", err)
	}
	return Finding{OK, "PMU", "hardware events such as -e cycles can be sampled", ""}
}

func cgroups() Finding {
	if mount := cgroup.Mount(); mount != "" {
		return Finding{OK, "cgroup v2", mount, ""}
	}
	return Finding{Limited, "cgroup v2", "not mounted: no --cgroup, and no container or unit labels", "mount cgroup2 on /sys/fs/cgroup"}
}

func moduleSource(symbols *kernel.Table, err error) Finding {
	const topic = "module source"
	switch {
	case errors.Is(err, kernel.ErrHiddenAddresses):
		return Finding{Limited, topic, "unknown while the kernel's addresses are hidden", "see kptr_restrict above"}
	case err != nil:
		return fromError(Broken, topic, err)
	case symbols.Source() == modules.Inferred:
		return Finding{OK, topic, "inferred from kallsyms; modules.builtin.ranges would make it exact", ""}
	}
	return Finding{OK, topic, symbols.Source().String(), ""}
}

func kernelDebugInfo(symbols *kernel.Table) Finding {
	const topic = "kernel debug info"
	if symbols != nil && symbols.VmlinuxPath() != "" {
		return Finding{OK, topic, symbols.VmlinuxPath(), ""}
	}
	return Finding{Limited, topic, "none: kernel frames have names, but no lines", "install the kernel's -dbg or -debuginfo package, or give --vmlinux"}
}

func userDebugInfo() Finding {
	const topic = "user debug info"
	files, _ := filepath.Glob(debugfile.SystemDir + "/.build-id/*/*.debug")
	detail := fmt.Sprintf("%d files under %s", len(files), debugfile.SystemDir)
	if os.Getenv("DEBUGINFOD_URLS") != "" {
		return Finding{OK, topic, detail + ", and debuginfod", ""}
	}
	if len(files) == 0 {
		return Finding{Limited, topic, "none: stripped programs split into functions, but have few names", "install -dbgsym or -debuginfo packages, or set DEBUGINFOD_URLS"}
	}
	return Finding{OK, topic, detail, ""}
}
