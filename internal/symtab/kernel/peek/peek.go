// Package peek reads the running kernel's code through a small BPF program, so it needs no /proc/kcore.
package peek

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/sampler"
	"github.com/kprof/kprof/internal/sampler/inspect"
)

// Check says why the kernel may not be read, if that can be told without trying.
func Check() error {
	has := sampler.HasCapability
	switch {
	case sampler.Lockdown() == "confidentiality":
		return errors.New("the kernel's lockdown mode is confidentiality, which forbids reading its code")
	case !has(unix.CAP_SYS_ADMIN) && (!has(unix.CAP_BPF) || !has(unix.CAP_PERFMON)):
		return errors.New("reading the running kernel's code needs root, or CAP_BPF, CAP_PERFMON and CAP_SYSLOG; run kprof with sudo")
	}
	return nil
}

// Read returns size bytes at an address. They must be code: inside a function of kallsyms, or where such a function jumps.
func Read(address, size uint64) ([]byte, error) {
	if err := Check(); err != nil {
		return nil, err
	}
	code, err := read(address, size)
	if errors.Is(err, unix.EPERM) {
		return nil, fmt.Errorf("cannot read the running kernel's code: %w; run kprof as the host's root, outside any user namespace or seccomp filter that forbids bpf", unix.EPERM)
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the running kernel's code: %w", err)
	}
	return code, nil
}

func read(address, size uint64) ([]byte, error) {
	// Before 5.11, maps count as locked memory. If the limit stays, a small map may still fit under it.
	_ = unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY})
	memory, err := inspect.OpenMemory()
	if err != nil {
		return nil, err
	}
	defer memory.Close()
	code := make([]byte, size)
	return code, memory.Read(address, code)
}
