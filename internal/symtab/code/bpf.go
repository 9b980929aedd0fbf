package code

import (
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/cilium/ebpf"
	"github.com/kprof/kprof/internal/symtab"
	"golang.org/x/sys/unix"
)

var errBPFGone = errors.New("the BPF program has been unloaded or replaced since the recording, and its code was only in memory")

// recordedBPF returns the program at a function's address, if it is the recorded one. Another may have its name
// and its place, so it must also have been loaded before the recording ended.
func recordedBPF(function *Function) (*ebpf.ProgramInfo, error) {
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
			return nil, errBPFGone
		}
		return info, nil
	}
	if errors.Is(err, unix.EPERM) {
		return nil, fmt.Errorf("cannot list BPF programs to see that this is the recorded one: %w; run kprof with sudo", unix.EPERM)
	}
	if strings.HasPrefix(function.Symbol, "bpf_prog_") {
		return nil, errBPFGone // kallsyms lists a program for a while after it has been unloaded
	}
	return nil, errors.New("it is a BPF trampoline or dispatcher, which the kernel may have changed since the recording")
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

// addBPFLines takes source lines, and their text, from the program's BTF. Each holds from its address up to the next one's.
func (c *Code) addBPFLines(info *ebpf.ProgramInfo, function string) {
	lines, _ := info.LineInfos() // a program need not have any
	addresses, _ := info.JitedLineInfos()
	if len(lines) != len(addresses) {
		return
	}
	var starts []uint64
	var places []symtab.Line
	c.Text = map[symtab.Line]string{}
	for i, address := range addresses {
		if line := lines[i].Line; address-c.Start < uint64(len(c.Bytes)) {
			place := symtab.Line{File: line.FileName(), Line: int(line.LineNumber())}
			starts, places, c.Text[place] = append(starts, address), append(places, place), line.Line()
		}
	}
	c.Lines = func(address uint64) []symtab.Line {
		after := sort.Search(len(starts), func(i int) bool { return starts[i] > address })
		if after == 0 {
			return nil
		}
		return []symtab.Line{{Function: function, File: places[after-1].File, Line: places[after-1].Line}}
	}
}
