package schema

import "math/bits"

// WaitBucket returns the range of lengths, in nanoseconds, that share a row with a wait. There are four to each doubling.
// The range runs from low up to, but not including, high.
func WaitBucket(length int64) (low, high int64) {
	const keptBits = 3
	dropped := max(bits.Len64(uint64(length))-keptBits, 0)
	low = length >> dropped << dropped
	return low, low + 1<<dropped
}
