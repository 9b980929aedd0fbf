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
	sumLosses(merged, sum)
	path := pprof.Name(time.Unix(0, merged.TimeNanos))
	if err := outfile.Write(path, func(w io.Writer) error { return pprof.Write(w, merged) }); err != nil {
		return err.Error()
	}
	return "Saved " + path
}

// sumLosses replaces the windows' counts of losses, of which Merge keeps one of each value, with their sums.
func sumLosses(merged *profile.Profile, sum *stacks.Set) {
	notes := schema.ParseComments(merged.Comments)
	notes.Metadata = slices.DeleteFunc(notes.Metadata, func(entry schema.Property) bool {
		return entry.Key == schema.KeyLostSamples || entry.Key == schema.KeyLostOffCPU
	})
	notes.Metadata = append(notes.Metadata, schema.Property{Key: schema.KeyLostSamples, Value: strconv.FormatInt(sum.Lost, 10)})
	if sum.HasOffCPU {
		notes.Metadata = append(notes.Metadata, schema.Property{Key: schema.KeyLostOffCPU, Value: sum.LostOffCPU.String()})
	}
	merged.Comments = notes.Comments()
}
