package pprofout

import (
	"iter"
	"maps"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/schema"
)

// Timeline says when, and on which CPUs, the rows of a Recording happened.
type Timeline struct {
	Step    time.Duration
	Moments iter.Seq[Moment]
}

// Moment is a part of a row. The values of a row's moments add up to the row's.
type Moment struct {
	Row int // an index of Recording.Rows
	// At is since Recording.Start. It is exact for a long wait, and may then be negative.
	At     time.Duration
	CPU    int // negative if it is unknown
	Values []int64
}

// Samples yields a sample for each moment, given the profile that Build made of the rows.
// They are never all in memory at once: each is valid only until the next.
func (t *Timeline) Samples(p *profile.Profile) iter.Seq[*profile.Sample] {
	return func(yield func(*profile.Sample) bool) {
		sample := &profile.Sample{NumLabel: map[string][]int64{}}
		var at, cpu, start [1]int64
		for m := range t.Moments {
			row := p.Sample[m.Row]
			sample.Location, sample.Value, sample.Label, sample.NumUnit = row.Location, m.Values, row.Label, row.NumUnit
			clear(sample.NumLabel)
			maps.Copy(sample.NumLabel, row.NumLabel)

			at[0], cpu[0], start[0] = int64(max(m.At, 0).Truncate(t.Step)), int64(m.CPU), int64(m.At)
			sample.NumLabel[schema.LabelTime] = at[:]
			if m.CPU >= 0 {
				sample.NumLabel[schema.LabelCPU] = cpu[:]
			}
			if length := row.NumLabel[schema.LabelWaitLength]; len(length) > 0 && schema.IsLongWait(length[0], t.Step) {
				sample.NumLabel[schema.LabelWaitStart] = start[:]
			}
			if !yield(sample) {
				return
			}
		}
	}
}
