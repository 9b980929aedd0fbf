// Package peek reads the running kernel's code through a small BPF program, so it needs no /proc/kcore.
package peek

import (
	"errors"
	"fmt"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/sampler"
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
	code, err := read(address, uint32(size))
	if errors.Is(err, unix.EPERM) {
		return nil, fmt.Errorf("cannot read the running kernel's code: %w; run kprof as the host's root, outside any user namespace or seccomp filter that forbids bpf", unix.EPERM)
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the running kernel's code: %w", err)
	}
	return code, nil
}

// read runs the program once, by request. It is attached to nothing, and is gone on return.
func read(address uint64, size uint32) ([]byte, error) {
	// Before 5.11, maps count as locked memory. If the limit stays, a small map may still fit under it.
	_ = unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY})
	buffer, err := ebpf.NewMap(&ebpf.MapSpec{Name: "kprof_code", Type: ebpf.Array, KeySize: 4, ValueSize: size, MaxEntries: 1})
	if err != nil {
		return nil, err
	}
	defer buffer.Close()
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{
		Name: "kprof_peek", Type: ebpf.RawTracepoint, License: "Dual MIT/GPL",
		Instructions: asm.Instructions{
			asm.LoadMapValue(asm.R1, buffer.FD(), 0),
			asm.Mov.Imm(asm.R2, int32(size)),
			asm.LoadImm(asm.R3, int64(address), asm.DWord),
			asm.FnProbeReadKernel.Call(),
			asm.Return(),
		},
	})
	if err != nil {
		return nil, err
	}
	defer program.Close()
	result, err := program.Run(&ebpf.RunOptions{})
	if err != nil {
		return nil, err
	}
	if result != 0 {
		return nil, unix.Errno(-int32(result))
	}
	return buffer.LookupBytes(uint32(0))
}
