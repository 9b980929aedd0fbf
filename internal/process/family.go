package process

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// clockTick is the unit of CPU time in /proc, on both architectures.
const clockTick = 10 * time.Millisecond

// Status is what /proc/PID/stat says of a process.
type Status struct {
	Comm string
	// CPU is the time that all its threads have used.
	CPU    time.Duration
	parent uint32
	zombie bool
}

// ReadStatus returns false if there is no such process.
func ReadStatus(pid uint32) (Status, bool) {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return parseStat(string(line))
}

func parseStat(line string) (Status, bool) {
	const state, parent, userTime, systemTime = 0, 1, 11, 12
	// The name may itself hold spaces and parentheses.
	start, end := strings.IndexByte(line, '('), strings.LastIndexByte(line, ')')
	fields := strings.Fields(line[end+1:])
	if start < 0 || end < start || len(fields) <= systemTime {
		return Status{}, false
	}
	number := func(field int) uint64 {
		n, _ := strconv.ParseUint(fields[field], 10, 64)
		return n
	}
	return Status{
		Comm: line[start+1 : end], CPU: time.Duration(number(userTime)+number(systemTime)) * clockTick,
		parent: uint32(number(parent)), zombie: fields[state] == "Z",
	}, true
}

// Descendants returns the processes that are now below some others, without those others and without kprof.
func Descendants(pids []uint32) map[uint32]Status {
	all, children := map[uint32]Status{}, map[uint32][]uint32{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.ParseUint(entry.Name(), 10, 32)
		if err != nil || int(pid) == os.Getpid() {
			continue
		}
		if status, ok := ReadStatus(uint32(pid)); ok {
			all[uint32(pid)] = status
			children[status.parent] = append(children[status.parent], uint32(pid))
		}
	}
	found := map[uint32]Status{}
	var visit func(parent uint32)
	visit = func(parent uint32) {
		below := children[parent]
		delete(children, parent) // PIDs that were reused during the scan could form a cycle
		for _, child := range below {
			found[child] = all[child]
			visit(child)
		}
	}
	for _, pid := range pids {
		visit(pid)
	}
	for _, pid := range pids {
		delete(found, pid)
	}
	return found
}

// HasThread reports whether a thread belongs to a process.
func HasThread(pid, tid uint32) bool {
	_, err := os.Stat(fmt.Sprintf("/proc/%d/task/%d", pid, tid))
	return err == nil
}
