package recorder

import (
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/schema"
)

// Limits on a window. Past them a new stack keeps only its kernel frames, or else its leaf, and loses
// its process, so time is still charged to the right module and function.
const (
	MaxRows   = 1 << 20
	MaxFrames = 32 << 20
)

// rowKey is what the samples of one row have in common.
type rowKey struct {
	trace  *trace
	source *event.Source
	labels schema.Labels
	cause  handOver
	waker  waker
	length int64 // of a span, as schema.WaitBucket rounds it
	// cpu is that of the sample at hand, or -1. It is for the timeline, and is zero in a rowTable.
	cpu int32
}

// traces yields the row's own trace, and those that it refers to.
func (k *rowKey) traces(yield func(*trace) bool) {
	if !yield(k.trace) || k.waker.trace != nil && !yield(k.waker.trace) {
		return
	}
	for from := k.cause.from; from != nil && yield(from.trace); {
		from = from.cause.from
	}
}

func (k *rowKey) frames() (count int) {
	for t := range k.traces {
		count += t.depth()
	}
	return count
}

// rowTable adds up the values of equal samples. The zero value is empty.
type rowTable struct {
	index  map[rowKey]int32
	keys   []rowKey
	sums   []int64 // each row's values, one row after another
	frames int
	isFull bool // it has refused a row
}

// refuses reports whether a key would need a new row, and the limits leave no room for one.
func (t *rowTable) refuses(key rowKey) bool {
	if len(t.keys) < MaxRows && t.frames < MaxFrames {
		return false
	}
	_, known := t.index[key]
	t.isFull = t.isFull || !known
	return !known
}

// row returns the index of a row, which it adds if need be.
func (t *rowTable) row(key rowKey, columns int) int32 {
	i := key.trace.lastRow
	if int(i) >= len(t.keys) || t.keys[i] != key {
		i = t.find(key, columns)
		key.trace.lastRow = i
	}
	return i
}

func (t *rowTable) find(key rowKey, columns int) int32 {
	i, known := t.index[key]
	if !known {
		if t.index == nil {
			t.index = map[rowKey]int32{}
		}
		i = int32(len(t.keys))
		t.index[key], t.keys, t.sums = i, append(t.keys, key), append(t.sums, make([]int64, columns)...)
		t.frames += key.frames()
	}
	return i
}
