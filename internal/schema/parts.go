package schema

import "time"

// PartPrefix begins the comment of a Part.
const PartPrefix = "#part "

// Part is a stretch of time that a sum of profiles covers. A sum lists its parts if they have gaps between them, or overlap.
type Part struct {
	Start  time.Duration // since the profile's start
	Length time.Duration
}

// End is since the profile's start.
func (p Part) End() time.Duration { return p.Start + p.Length }

func (n *Notes) addPart(start, length string) {
	const century = 100 * 365 * 24 * time.Hour
	var part Part
	var startErr, lengthErr error
	part.Start, startErr = time.ParseDuration(start)
	part.Length, lengthErr = time.ParseDuration(length)
	if startErr == nil && lengthErr == nil && min(part.Start, part.Length) >= 0 && max(part.Start, part.Length) < century {
		n.Parts = append(n.Parts, part)
	}
}

// PartsOf returns what a profile of some duration covers. It disregards parts that do not add up to that, as after pprof has merged it.
func (n *Notes) PartsOf(duration time.Duration) []Part {
	left := duration
	for _, part := range n.Parts {
		left = max(left-part.Length, -1)
	}
	if len(n.Parts) == 0 || left != 0 {
		return []Part{{Length: duration}}
	}
	return n.Parts
}

// Extent is the time from a profile's start to the end of its last part.
func (n *Notes) Extent(duration time.Duration) (extent time.Duration) {
	for _, part := range n.PartsOf(duration) {
		extent = max(extent, part.End())
	}
	return extent
}
