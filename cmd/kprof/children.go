package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kprof/kprof/internal/process"
	"github.com/kprof/kprof/internal/recorder"
)

// watchChildren warns, once, if the processes of -p leave the work to children that are not recorded, as a server's
// master does. It looks at growing intervals, and a last time in finish.
func watchChildren(config *recorder.Config) (finish func()) {
	pids := config.Sampler.PIDs
	if pids == nil || config.Sampler.Descendants != nil {
		return func() {}
	}
	// Later children are recorded, so they must not be listed.
	children, parents := process.Descendants(pids), map[uint32]process.Status{}
	if len(children) == 0 {
		return func() {}
	}
	for _, pid := range pids {
		parents[pid], _ = process.ReadStatus(pid)
	}
	stop := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		for pause, last := 2*time.Second, false; !last; pause = min(2*pause, time.Minute) {
			select {
			case <-time.After(pause):
			case <-stop:
				last = true
			}
			if advice := adviseOnChildren(usedSince(parents), usedSince(children)); advice != "" {
				config.Warn("%s", advice)
				return
			}
		}
	})
	return func() {
		close(stop)
		watching.Wait()
	}
}

// usedSince returns the processes that have run since they were read, each with the CPU time that it has added.
func usedSince(before map[uint32]process.Status) map[uint32]process.Status {
	used := map[uint32]process.Status{}
	for pid, then := range before {
		if now, ok := process.ReadStatus(pid); ok && now.CPU > then.CPU {
			now.CPU -= then.CPU
			used[pid] = now
		}
	}
	return used
}

// adviseOnChildren returns "" unless the children were far busier than their parents.
func adviseOnChildren(parents, children map[uint32]process.Status) string {
	const leastCPU, leastRatio, mostListed = 30 * time.Millisecond, 4, 3
	total := func(used map[uint32]process.Status) (sum time.Duration) {
		for _, status := range used {
			sum += status.CPU
		}
		return sum
	}
	if total(children) < max(leastCPU, leastRatio*total(parents)) {
		return ""
	}
	busiest := slices.SortedFunc(maps.Keys(children), func(a, b uint32) int {
		return cmp.Or(cmp.Compare(children[b].CPU, children[a].CPU), cmp.Compare(a, b))
	})
	var names []string
	for _, pid := range busiest[:min(len(busiest), mostListed)] {
		names = append(names, fmt.Sprintf("%s %d", children[pid].Comm, pid))
	}
	if len(busiest) > mostListed {
		names = append(names, fmt.Sprintf("and %d more", len(busiest)-mostListed))
	}
	return fmt.Sprintf("-p leaves out the children that were already running (%s), and they used %v of CPU to their parent's %v; add --with-children",
		strings.Join(names, ", "), total(children), total(parents))
}
