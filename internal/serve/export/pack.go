package export

import (
	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/schema"
)

// Pyroscope's default limits on a profile. They suit a collector too, whose next hop it often is.
const (
	maxPayloadSamples = 16000
	// This is its burst limit, less room for the labels that it counts too. A larger request gets a 429 every time.
	maxPayloadBytes = 2<<20 - 64<<10 // unpacked
	// It cuts a deeper stack at the leaf, which would charge the wrong function.
	maxDepth = 1000
)

// encoder returns a profile's unpacked body, and the size that Pyroscope will count for it.
type encoder func(*profile.Profile) (body []byte, weight int)

func encodePprof(p *profile.Profile) ([]byte, int) {
	body := pprof.Encode(p)
	return body, len(body)
}

// packWithinLimits halves a profile until its parts fit, so that none of a busy machine's samples is refused.
func packWithinLimits(p *profile.Profile, encode encoder) []Payload {
	if len(p.Sample) == 0 {
		return nil
	}
	if len(p.Sample) <= maxPayloadSamples {
		body, weight := encode(p)
		if weight <= maxPayloadBytes || len(p.Sample) == 1 && len(p.Sample[0].Location) <= 2 {
			payload := newPayload(p, pprof.Compress(body))
			payload.Weight = weight
			return []Payload{payload}
		}
	}
	if len(p.Sample) == 1 {
		only := *p.Sample[0]
		only.Location = truncate(only.Location, len(only.Location)/2+1, truncatedRoot())
		return packWithinLimits(withSamples(p, []*profile.Sample{&only}), encode)
	}
	half := len(p.Sample) / 2
	first, second := withSamples(p, p.Sample[:half]), withSamples(p, p.Sample[half:])
	return append(packWithinLimits(first, encode), packWithinLimits(second, encode)...)
}

// truncate returns a stack of at most some depth. In a deeper one, root takes the place of the outermost frames.
func truncate(stack []*profile.Location, depth int, root *profile.Location) []*profile.Location {
	if len(stack) <= depth {
		return stack
	}
	return append(stack[:depth-1:depth-1], root)
}

// truncatedRoot returns a frame for samples that are on their way to withSamples.
func truncatedRoot() *profile.Location {
	// Compact tells locations and functions apart by their IDs, and no profile has this one.
	const id = 1 << 62
	return &profile.Location{ID: id, Line: []profile.Line{{Function: &profile.Function{ID: id, Name: schema.Truncated, SystemName: schema.Truncated}}}}
}
