package export

import (
	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/formats/pprof"
)

// Pyroscope's default limits on a profile. They suit a collector too, whose next hop often takes 4 MiB.
const (
	maxPayloadSamples = 16000
	maxPayloadBytes   = 4<<20 - 64<<10 // unpacked
)

// packWithinLimits halves a profile until its parts fit, so that none of a busy machine's samples is refused.
func packWithinLimits(p *profile.Profile, encode func(*profile.Profile) []byte) []Payload {
	if len(p.Sample) == 0 {
		return nil
	}
	if len(p.Sample) <= maxPayloadSamples {
		if body := encode(p); len(body) <= maxPayloadBytes || len(p.Sample) == 1 {
			return []Payload{newPayload(p, pprof.Compress(body))}
		}
	}
	half := len(p.Sample) / 2
	first, second := withSamples(p, p.Sample[:half]), withSamples(p, p.Sample[half:])
	return append(packWithinLimits(first, encode), packWithinLimits(second, encode)...)
}
