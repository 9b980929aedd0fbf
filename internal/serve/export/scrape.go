package export

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/schema"
)

// ForScraper returns a window as one profile that Pyroscope takes from a scraper, which cannot split it.
// A profile that is too large gives up detail, but every total stays. The result shares nothing with the window.
func (l Labels) ForScraper(window *profile.Profile) *profile.Profile {
	p := l.reduce(window)
	usePlainTypeNames(p)
	if fullness(p) <= 1 {
		return p
	}
	// A flame graph shows neither addresses nor lines, so they go first. Aggregate fails only for a malformed profile.
	_ = p.Aggregate(true, true, true, false, false, false)
	p = p.Compact()
	loss := "its addresses and lines are left out"
	if fullness(p) > 1 {
		var folded int
		p, folded = foldLightest(p)
		loss += fmt.Sprintf(", and its %d lightest stacks are truncated", folded)
	}
	p.Comments = []string{schema.KeyWarning + ": the profile was over Pyroscope's limits, so " + loss + "; push with --pyroscope to keep all"}
	return p
}

// fullness is the larger of the shares that a profile takes of the two limits. Beyond the one on samples, it looks no further.
func fullness(p *profile.Profile) float64 {
	samples := float64(len(p.Sample)) / maxPayloadSamples
	if samples > 1 {
		return samples
	}
	return max(samples, float64(len(pprof.Encode(p)))/maxPayloadBytes)
}

// fold returns a sample with less detail and the same values, so that it adds up with others.
type fold func(sample *profile.Sample, root *profile.Location) *profile.Sample

// foldLightest keeps as many of the heaviest samples as fit, and folds the others. It returns how many those are.
func foldLightest(p *profile.Profile) (*profile.Profile, int) {
	sortHeaviestFirst(p)
	root := truncatedRoot()
	keeping := func(kept int, how fold) *profile.Profile {
		samples := slices.Clone(p.Sample)
		for i := kept; i < len(samples); i++ {
			samples[i] = how(samples[i], root)
		}
		return withSamples(p, samples)
	}
	// The gentlest fold is used that leaves half of the room to complete stacks.
	var how fold
	var least *profile.Profile
	for _, how = range []fold{foldToLeaf, foldToLabels, foldToModule, foldToValues} {
		if least = keeping(0, how); fullness(least) <= 0.5 {
			break
		}
	}
	for kept := min(len(p.Sample), maxPayloadSamples-len(least.Sample)); kept > 0; {
		fitted := keeping(kept, how)
		share := fullness(fitted)
		if share <= 1 {
			return fitted, len(p.Sample) - kept
		}
		kept = int(0.9 * float64(kept) / share)
	}
	return least, len(p.Sample)
}

// sortHeaviestFirst weighs each sample by its largest share of any sample type, so that no event crowds out another.
func sortHeaviestFirst(p *profile.Profile) {
	totals := make([]int64, len(p.SampleType))
	for _, sample := range p.Sample {
		for column, value := range sample.Value {
			totals[column] += value
		}
	}
	weight := func(sample *profile.Sample) (share float64) {
		for column, value := range sample.Value {
			share = max(share, float64(value)/float64(max(totals[column], 1)))
		}
		return share
	}
	slices.SortStableFunc(p.Sample, func(a, b *profile.Sample) int { return cmp.Compare(weight(b), weight(a)) })
}

// foldToLeaf keeps the labels and the function that is charged, which is never that of a waker or holder.
func foldToLeaf(sample *profile.Sample, root *profile.Location) *profile.Sample {
	marker := slices.IndexFunc(sample.Location, func(l *profile.Location) bool {
		return l.Mapping == nil && len(l.Line) == 1 && (l.Line[0].Function.Name == schema.WokenBy || l.Line[0].Function.Name == schema.HeldBy)
	})
	return &profile.Sample{Value: sample.Value, Label: sample.Label, Location: truncate(sample.Location[marker+1:], 2, root)}
}

func foldToLabels(sample *profile.Sample, root *profile.Location) *profile.Sample {
	folded := foldToValues(sample, root)
	folded.Label = sample.Label
	return folded
}

func foldToModule(sample *profile.Sample, root *profile.Location) *profile.Sample {
	folded := foldToValues(sample, root)
	folded.Label = map[string][]string{}
	for _, name := range []string{schema.LabelModule, schema.LabelModuleKind} {
		if values := sample.Label[name]; values != nil {
			folded.Label[name] = values
		}
	}
	return folded
}

func foldToValues(sample *profile.Sample, root *profile.Location) *profile.Sample {
	return &profile.Sample{Value: sample.Value, Location: []*profile.Location{root}}
}
