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
	alignMappings(windows)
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

// alignMappings gives a module the same range in every window, where it spans only what that window sampled.
// Merge would take the difference for a relocation, and move the addresses out of their functions.
func alignMappings(windows []*profile.Profile) {
	ranges := map[string][2]uint64{}
	var mappings []*profile.Mapping
	for _, window := range windows {
		for _, m := range window.Mapping {
			if m.Start < schema.KernelSpace {
				continue
			}
			mappings = append(mappings, m)
			if known, ok := ranges[m.File]; ok {
				m.Start, m.Limit = min(m.Start, known[0]), max(m.Limit, known[1])
			}
			ranges[m.File] = [2]uint64{m.Start, m.Limit}
		}
	}
	for _, m := range mappings {
		m.Start, m.Limit = ranges[m.File][0], ranges[m.File][1]
	}
}

// sumLosses replaces the windows' counts of losses, of which Merge keeps one of each value, with their sums.
func sumLosses(merged *profile.Profile, sum *stacks.Set) {
	notes := schema.ParseComments(merged.Comments)
	notes.Facts = slices.DeleteFunc(notes.Facts, func(entry schema.Fact) bool {
		return entry.Key == schema.KeyLostSamples || entry.Key == schema.KeyLostOffCPU
	})
	notes.Facts = append(notes.Facts, schema.Fact{Key: schema.KeyLostSamples, Value: strconv.FormatInt(sum.Lost, 10)})
	if sum.HasOffCPU {
		notes.Facts = append(notes.Facts, schema.Fact{Key: schema.KeyLostOffCPU, Value: sum.LostOffCPU.String()})
	}
	merged.Comments = notes.Comments()
}
