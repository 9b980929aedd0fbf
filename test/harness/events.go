package harness

import (
	"strconv"
	"strings"
	"testing"
)

// ExpectKnownCounts checks a recording of the workload "known COUNT", with -e syscalls:sys_enter_dup,allocs,pages,minor-faults.
func (s Stacks) ExpectKnownCounts(t testing.TB, count float64, pageSize int, tolerance float64) {
	t.Helper()
	under := func(sampleType, function string) Stacks {
		return s.By(sampleType).Matching(`;main;` + function + `(;|$)`).Uninterrupted()
	}
	ExpectNear(t, "calls to dup in many_dups", under("sys_enter_dup", "many_dups").Total(), 3*count, tolerance)
	ExpectNear(t, "calls to dup in few_dups", under("sys_enter_dup", "few_dups").Total(), count, tolerance)

	files := under("alloc_objects", "open_files").Matching(`;(__alloc_file|alloc_empty_file)$`)
	ExpectNear(t, "files allocated", files.Total(), count, tolerance)

	// A few more are page tables, and the pages of the program itself.
	ExpectNear(t, "pages allocated", under("page_space", "touch_pages").Total()/float64(pageSize), count/4, max(tolerance, 0.02))
	ExpectNear(t, "page faults", under("minor-faults", "touch_pages").Total(), count/4, max(tolerance, 0.02))

	const allocators = `;(_*kmalloc\w*|kmem_cache_alloc\w*|_*alloc_(frozen_)?pages\w*|_*folio_alloc\w*|vma_alloc_folio\w*)$`
	s.Having("alloc_space").Matching(allocators).ExpectNone(t, "objects that are charged to the allocator")
	s.Having("page_space").Matching(allocators).ExpectNone(t, "pages that are charged to the allocator")
}

// ExpectKnownCalls checks a recording of that workload with -e func:vfs_read.
func (s Stacks) ExpectKnownCalls(t testing.TB, count, tolerance float64) {
	t.Helper()
	reads := s.Having("vfs_read").Matching(`;main;reads;`)
	ExpectNear(t, "calls to vfs_read", reads.Total(), 2*count, tolerance)
	reads.ExpectMostly(t, `;ksys_read;vfs_read$`, 1)
}

// Having keeps the rows of one event, and weighs them by that sample type.
func (s Stacks) Having(sampleType string) Stacks {
	s = s.By(sampleType)
	return s.Filter(func(row Stack) bool { return row.Value[s.value] != 0 })
}

// SleepsOnLocks adds up the waits for sleeping locks of the threads of a name, as perf lock contention does.
// It takes the lock tracepoints as perf script prints them, with the fields comm, tid, time, event and trace.
func SleepsOnLocks(script, thread string) (seconds, count float64) {
	began := map[string]float64{}
	for line := range strings.Lines(script) {
		fields := strings.Fields(line)
		if len(fields) < 6 || fields[0] != thread {
			continue
		}
		at, _ := strconv.ParseFloat(strings.TrimSuffix(fields[2], ":"), 64)
		wait := fields[1] + fields[4]
		switch {
		case fields[3] == "lock:contention_begin:" && !strings.Contains(fields[5], "SPIN"):
			began[wait] = at
		case fields[3] == "lock:contention_end:" && began[wait] != 0:
			seconds, count = seconds+at-began[wait], count+1
			delete(began, wait)
		}
	}
	return seconds, count
}
