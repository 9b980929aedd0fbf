package recorder

import (
	"slices"

	"github.com/kprof/kprof/internal/sampler"
	"github.com/kprof/kprof/internal/sampler/event"
)

// targets does the part of choosing processes that the stream has not done.
type targets struct {
	// parent is the process whose children are the command, or zero.
	parent uint32
	// launching is its children that do not run the command yet.
	launching map[uint32]bool
	// wanted is nil where the stream holds no others.
	wanted map[uint32]bool
	// threads are wanted beside those processes.
	threads []uint32
}

func newTargets(config *sampler.Config, machine event.Machine) targets {
	t := targets{launching: map[uint32]bool{}}
	if config.Children {
		t.parent = machine.OwnPID
	}
	if config.ChoosesProcesses() && !machine.FiltersPIDs {
		t.wanted, t.threads = map[uint32]bool{}, config.TIDs
		for _, pid := range config.WantedPIDs() {
			t.wanted[pid] = true
		}
	}
	return t
}

func (t *targets) apply(e *event.SideBand) {
	switch e.Kind {
	case event.Fork:
		isCommand := t.parent != 0 && e.Parent == t.parent
		setOrDelete(t.launching, e.PID, isCommand)
		if t.wanted != nil {
			setOrDelete(t.wanted, e.PID, isCommand || t.wanted[e.Parent])
		}
	case event.Exec:
		delete(t.launching, e.PID)
	case event.Gap:
		clear(t.launching)
	}
}

func (t *targets) wants(sample *event.Sample) bool {
	return !t.launching[sample.PID] && (t.wanted == nil || t.wanted[sample.PID] || slices.Contains(t.threads, sample.TID))
}

func setOrDelete(set map[uint32]bool, key uint32, member bool) {
	if member {
		set[key] = true
	} else {
		delete(set, key)
	}
}
