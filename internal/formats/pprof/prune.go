package pprof

import (
	"fmt"
	"slices"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/schema"
)

// maxPatternBytes bounds drop_frames and keep_frames together, since every function's name is matched against them.
const maxPatternBytes = 16 << 10

// pruner applies a profile's drop_frames and keep_frames to one stack at a time. It has the locations that hold a function
// to drop: with 1 if all of the location goes, and with 0 if only some calls that were inlined in it do.
type pruner map[*profile.Location]int

// newPruner takes the dropped functions' inlined calls out of the profile's locations.
// The library only prunes samples that are all in memory, so it is given one for each location, and its verdicts are kept.
func newPruner(p *profile.Profile) pruner {
	if p.DropFrames == "" {
		return nil
	}
	probe, plain := Stream{Profile: p}.Tables(), &profile.Location{}
	for _, location := range p.Location {
		probe.Sample = append(probe.Sample, &profile.Sample{Location: []*profile.Location{plain, location, plain}})
	}
	if len(p.DropFrames)+len(p.KeepFrames) > maxPatternBytes || probe.RemoveUninteresting() != nil {
		p.Comments = append(p.Comments, fmt.Sprintf("%s: no frames were dropped, because drop_frames or keep_frames is not a regular expression of up to %d KiB",
			schema.KeyWarning, maxPatternBytes>>10))
		return nil
	}
	cuts := pruner{}
	for i, sample := range probe.Sample {
		if left := len(sample.Location); left < 3 {
			cuts[p.Location[i]] = 2 - left
		}
	}
	return cuts
}

// prune drops, in place, the outermost unwanted function and all that it called. Those at the very root stay, as in pprof.
func (cuts pruner) prune(stack []*profile.Location) []*profile.Location {
	if len(cuts) == 0 {
		return stack
	}
	pastRoot := false
	for i, location := range slices.Backward(stack) {
		whole, unwanted := cuts[location]
		if unwanted && pastRoot {
			return slices.Delete(stack, 0, i+whole)
		}
		pastRoot = pastRoot || !unwanted
	}
	return stack
}
