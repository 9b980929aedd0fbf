package stacks

import (
	"time"

	"github.com/kprof/kprof/internal/schema"
)

// Kworkers is the CPU time of all kworkers on the sampled CPUs, whether the profiles hold their stacks or not.
type Kworkers struct {
	Known bool // some profile says how much it was
	Time  time.Duration
	// Followed is the part of Time in profiles that were recorded with --causes, and Caused the part of that whose cause was found.
	Followed, Caused time.Duration
	HasCauses        bool
}

// add takes one profile's comments. A profile that pprof has merged has those of each of its parts.
func (k *Kworkers) add(metadata []schema.Property) {
	var all, caused int64
	var hasCauses bool
	for _, entry := range metadata {
		length, err := time.ParseDuration(entry.Value)
		switch {
		case err != nil || length < 0:
		case entry.Key == schema.KeyWorkerTime:
			all, k.Known = sum(all, int64(length)), true
		case entry.Key == schema.KeyCausedTime:
			caused, hasCauses = sum(caused, int64(length)), true
		}
	}
	k.Time = time.Duration(sum(int64(k.Time), all))
	if hasCauses {
		k.HasCauses = true
		k.Followed = time.Duration(sum(int64(k.Followed), all))
		k.Caused = time.Duration(sum(int64(k.Caused), min(caused, all)))
	}
}

// CausedShare is the fraction of the followed time whose cause was found.
func (k *Kworkers) CausedShare() float64 { return float64(k.Caused) / float64(max(k.Followed, 1)) }
