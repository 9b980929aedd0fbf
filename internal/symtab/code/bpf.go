package code

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

var errBPFGone = errors.New("the BPF program has been unloaded or replaced since the recording, and its code was only in memory")

// checkBPF makes sure that the program at a function's address is the recorded one. Another may have its name
// and its place, so it must also have been loaded before the recording ended.
func checkBPF(function *Function) error {
	id, err := ebpf.ProgramGetNextID(0)
	for ; err == nil; id, err = ebpf.ProgramGetNextID(id) {
		info := programInfo(id)
		if info == nil {
			continue
		}
		if addresses, _ := info.JitedKsymAddrs(); !slices.Contains(addresses, uintptr(function.Start)) {
			continue
		}
		var now unix.Timespec
		loaded, ok := info.LoadTime()
		if !ok || unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) != nil || time.Now().Add(loaded-time.Duration(now.Nano())).After(function.Recording.End) {
			return errBPFGone
		}
		return nil
	}
	if errors.Is(err, unix.EPERM) {
		return fmt.Errorf("cannot list BPF programs to see that this is the recorded one: %w; run kprof with sudo", unix.EPERM)
	}
	return errors.New("it is a BPF trampoline or dispatcher, which the kernel may have changed since the recording")
}

// programInfo returns nil for a program that has just been unloaded.
func programInfo(id ebpf.ProgramID) *ebpf.ProgramInfo {
	program, err := ebpf.NewProgramFromID(id)
	if err != nil {
		return nil
	}
	defer program.Close()
	info, _ := program.Info()
	return info
}
