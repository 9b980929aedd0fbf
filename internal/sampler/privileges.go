package sampler

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// HasCapability reports whether kprof has a capability, such as unix.CAP_BPF.
func HasCapability(capability int) bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[capability/32].Effective&(1<<(capability%32)) != 0
}

// CheckPrivileges says why kprof may not sample, if that can be told without trying.
func CheckPrivileges() error {
	if !HasCapability(unix.CAP_SYS_ADMIN) && (!HasCapability(unix.CAP_BPF) || !HasCapability(unix.CAP_PERFMON)) {
		if os.Geteuid() == 0 {
			return errors.New("sampling needs CAP_BPF and CAP_PERFMON, which root lacks here; in a container, add them or run it privileged")
		}
		return errors.New("sampling needs root, or CAP_BPF and CAP_PERFMON; run kprof with sudo")
	}
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return errors.New("/proc is missing or belongs to another PID namespace; mount this namespace's own, as unshare --mount-proc does")
	}
	return nil
}

// Lockdown returns the kernel's lockdown mode, or "" if it cannot be read.
func Lockdown() string {
	modes, _ := os.ReadFile("/sys/kernel/security/lockdown")
	_, chosen, _ := strings.Cut(string(modes), "[")
	chosen, _, _ = strings.Cut(chosen, "]")
	return chosen
}

var errLockedDown = errors.New("the kernel's lockdown mode is confidentiality, which forbids sampling kernel stacks; boot with lockdown=integrity")

const fileLimitFix = "raise the limit on open files (ulimit -n)"

// verifierLog returns the verifier's reasons for refusing a program. A refusal by a security policy has none.
func verifierLog(err error) []string {
	if refusal, ok := errors.AsType[*ebpf.VerifierError](err); ok {
		return refusal.Log
	}
	return nil
}

func explainBPFError(doing string, err error) error {
	switch {
	case Lockdown() == "confidentiality":
		return errLockedDown
	case errors.Is(err, unix.EMFILE):
		return fmt.Errorf("cannot %s: %w; %s", doing, unix.EMFILE, fileLimitFix)
	case errors.Is(err, unix.EPERM) && !KernelIsAtLeast(5, 11):
		return fmt.Errorf("cannot %s: %w; this kernel charges BPF maps to locked memory, so run with CAP_SYS_RESOURCE or raise ulimit -l", doing, unix.EPERM)
	case errors.Is(err, unix.EPERM):
		return fmt.Errorf("cannot %s: %w; run kprof as the host's root, outside any user namespace or seccomp filter that forbids bpf", doing, unix.EPERM)
	case !KernelIsAtLeast(5, 10) || errors.Is(err, unix.ENOSYS):
		return fmt.Errorf("cannot %s: %w; kprof needs Linux 5.10 or later, built with BPF", doing, err)
	case len(verifierLog(err)) > 0:
		return fmt.Errorf("cannot %s: %w; report the verifier's refusal as a fault in kprof, with the output of uname -a", doing, err)
	}
	return fmt.Errorf("cannot %s: %w; kprof doctor may say why", doing, err)
}

func explainPerfError(event Event, err error) error {
	paranoid, _ := Sysctl("perf_event_paranoid")
	denied := errors.Is(err, unix.EACCES) || errors.Is(err, unix.EPERM)
	switch {
	case errors.Is(err, unix.EMFILE):
		return fmt.Errorf("cannot open a perf event on each CPU: %w; %s", err, fileLimitFix)
	case denied && Lockdown() == "confidentiality":
		return errLockedDown
	case denied && paranoid > 2 && !HasCapability(unix.CAP_SYS_ADMIN):
		return fmt.Errorf("kernel.perf_event_paranoid is %d, which allows perf events only with CAP_SYS_ADMIN; add that capability, or set the sysctl to 2", paranoid)
	case denied:
		return fmt.Errorf("cannot open a perf event: %w; check for kernel lockdown, and for a seccomp or security policy that forbids perf_event_open", err)
	case event.Kind == PacedCounter && errors.Is(err, unix.ENOENT):
		return fmt.Errorf("this kernel does not count %s; it needs Linux 5.13 or later", event.Name)
	case event.IsHardware():
		return fmt.Errorf("this machine has no PMU that can sample %s, as is usual in a virtual machine; use -e cpu-clock", event.Name)
	}
	return fmt.Errorf("cannot open a perf event: %w; kprof doctor may say why", err)
}

func needsBTF(what string, err error) error {
	return fmt.Errorf("%s needs the kernel's BTF (%w); use a kernel built with CONFIG_DEBUG_INFO_BTF", what, err)
}
