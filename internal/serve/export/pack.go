package export

import (
	"bytes"
	"compress/gzip"
	"slices"

	"github.com/google/pprof/profile"
)

// Pyroscope's default limits on a profile. They suit a collector too, whose next hop often takes 4 MiB.
const (
	maxParcelSamples = 16000
	maxParcelBytes   = 4<<20 - 64<<10 // unpacked
)

// packWithinLimits halves a profile until its parts fit, so that a busy machine's windows arrive whole.
func packWithinLimits(p *profile.Profile, encode func(*profile.Profile) []byte) []Parcel {
	if len(p.Sample) == 0 {
		return nil
	}
	if len(p.Sample) <= maxParcelSamples {
		if body := encode(p); len(body) <= maxParcelBytes || len(p.Sample) == 1 {
			return []Parcel{newParcel(p, compress(body))}
		}
	}
	half := len(p.Sample) / 2
	first, second := withSamples(p, p.Sample[:half]), withSamples(p, p.Sample[half:])
	return append(packWithinLimits(first, encode), packWithinLimits(second, encode)...)
}

// Pprof returns a profile as a gzipped file. Nothing else may use the profile meanwhile.
func Pprof(p *profile.Profile) []byte { return compress(encodePprof(p)) }

func encodePprof(p *profile.Profile) []byte {
	var encoded bytes.Buffer
	_ = p.WriteUncompressed(&encoded) // a Buffer takes every write
	return encoded.Bytes()
}

func compress(data []byte) []byte {
	var packed bytes.Buffer
	// The default level was an eighth of all that serve costs.
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = writer.Write(data)
	_ = writer.Close()
	return slices.Clone(packed.Bytes()) // without the room to grow, since it may be kept for long
}
