package top

import (
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/base/outfile"
	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
)

// save writes the windows as one profile in the current folder, named by its start, and says how that went.
func save(windows []*profile.Profile, sum *stacks.Set) string {
	if len(windows) == 0 {
		return "There is nothing to save yet."
	}
	merged, err := profile.Merge(windows)
	if err != nil {
		return err.Error()
	}
	sumComments(merged, sum)
	path := pprof.Name(time.Unix(0, merged.TimeNanos))
	if err := outfile.Write(path, func(w io.Writer) error { return pprof.Write(w, merged) }); err != nil {
		return err.Error()
	}
	return "Saved " + path
}

// sumComments replaces the windows' losses and kworker times, of which Merge keeps one of each value, with their sums.
func sumComments(merged *profile.Profile, sum *stacks.Set) {
	notes := schema.ParseComments(merged.Comments)
	notes.Metadata = slices.DeleteFunc(notes.Metadata, func(entry schema.Property) bool { return stacks.IsSummed(entry.Key) })
	add := func(key, value string) {
		notes.Metadata = append(notes.Metadata, schema.Property{Key: key, Value: value})
	}
	add(schema.KeyLostSamples, strconv.FormatInt(sum.Lost, 10))
	if sum.HasOffCPU {
		add(schema.KeyLostOffCPU, sum.LostOffCPU.String())
	}
	if sum.Kworkers.Known {
		add(schema.KeyWorkerTime, sum.Kworkers.Time.String())
	}
	if sum.Kworkers.HasCauses {
		add(schema.KeyCausedTime, sum.Kworkers.Caused.String())
	}
	merged.Comments = notes.Comments()
}
