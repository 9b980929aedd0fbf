package stacks

import (
	"cmp"
	"math"
	"slices"

	"github.com/kprof/kprof/internal/schema"
)

// Lengths is a sparse histogram of how long waits lasted, in the buckets of schema.WaitBucket. The zero value is empty.
type Lengths struct {
	buckets []bucket // the shortest first
	longest int64
}

type bucket struct {
	low, count int64
	excess     int64 // the sum of what each wait lasted beyond low
}

// addRow takes the waits of a profile's row, which all fell in the bucket of one length. Their mean is the best estimate,
// unless it lies outside the bucket. That happens when a wait began in an earlier window, which has its count.
func (l *Lengths) addRow(length, amount, count int64) {
	low, high := schema.WaitBucket(min(max(length, 0), maxTotal))
	row, estimate := bucket{low: low, count: count}, low
	if mean := amount / max(count, 1); count > 0 && low <= mean && mean < high {
		row.excess, estimate = amount-low*count, mean
	}
	l.longest = max(l.longest, estimate)
	if row.count > 0 {
		l.addBucket(row)
	}
}

func (l *Lengths) addBucket(next bucket) {
	at, found := slices.BinarySearchFunc(l.buckets, next.low, func(b bucket, low int64) int { return cmp.Compare(b.low, low) })
	if !found {
		l.buckets = slices.Insert(l.buckets, at, bucket{low: next.low})
	}
	l.buckets[at].count += next.count
	l.buckets[at].excess += next.excess
}

// Merge adds the waits of another histogram.
func (l *Lengths) Merge(other *Lengths) {
	l.longest = max(l.longest, other.longest)
	for _, b := range other.buckets {
		l.addBucket(b)
	}
}

// Longest estimates the longest wait in nanoseconds. It is 0 if no length is known.
func (l *Lengths) Longest() int64 { return l.longest }

// Percentile estimates, by nearest rank, the length that so many percent of the waits did not exceed. It is 0 if none was counted.
func (l *Lengths) Percentile(percent int) int64 {
	var count int64
	for _, b := range l.buckets {
		count += b.count
	}
	rank := min(int64(math.Ceil(float64(count)*float64(percent)/100)), count)
	for _, b := range l.buckets {
		rank -= b.count
		if rank <= 0 {
			return min(b.low+b.excess/b.count, l.longest)
		}
	}
	return 0
}
