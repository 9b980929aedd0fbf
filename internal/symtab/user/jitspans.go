package user

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
)

// MaxJITEntries is the limit on the pieces of code in an index of a JIT map or a jitdump.
const MaxJITEntries = 8 << 20

var errTooManyEntries = fmt.Errorf("it is over the limit of %d entries, or of a thousand for each address", MaxJITEntries)

// jitSpan is a piece of generated code. A later one has a greater order.
type jitSpan struct {
	start       uint64
	size, order uint32
}

func newJITSpan(start, size uint64, order int64) jitSpan {
	return jitSpan{start, uint32(min(size, math.MaxUint32, math.MaxUint64-start)), uint32(order)}
}

func (s jitSpan) end() uint64 { return s.start + uint64(s.size) }

// jitSpans finds the spans that cover an address. They may overlap, since runtimes reuse memory.
type jitSpans struct {
	sorted []jitSpan
	// reach has, for each group of spans, the greatest end in it or before it.
	reach []uint64
}

const spansInGroup = 32

func byStartThenNewest(a, b jitSpan) int {
	if a.start != b.start {
		return cmp.Compare(a.start, b.start)
	}
	return cmp.Compare(b.order, a.order)
}

// add merges in more spans. Unless history is wanted, it drops one that a newer neighbour hides.
func (s *jitSpans) add(more []jitSpan, keepHistory bool) {
	if len(more) == 0 {
		return
	}
	slices.SortFunc(more, byStartThenNewest)
	old, all := len(s.sorted), append(s.sorted, more...)
	for i := len(all) - 1; len(more) > 0; i-- {
		if last := len(more) - 1; old > 0 && byStartThenNewest(all[old-1], more[last]) > 0 {
			all[i], old = all[old-1], old-1
		} else {
			all[i], more = more[last], more[:last]
		}
	}

	s.sorted, s.reach = all[:0], s.reach[:0]
	var before jitSpan
	var reach uint64
	for _, span := range all {
		if !keepHistory && before.order > span.order && before.end() >= span.end() {
			continue
		}
		if len(s.sorted)%spansInGroup == 0 {
			s.reach = append(s.reach, 0)
		}
		s.sorted, before, reach = append(s.sorted, span), span, max(reach, span.end())
		s.reach[len(s.reach)-1] = reach
	}
	if len(s.sorted) < cap(s.sorted)/2 {
		s.sorted = slices.Clone(s.sorted)
	}
}

// covering visits the spans that hold an address, and returns how many spans it had to look at.
func (s *jitSpans) covering(address uint64, visit func(jitSpan)) (steps int) {
	after := sort.Search(len(s.sorted), func(i int) bool { return s.sorted[i].start > address })
	for i := after - 1; i >= 0 && s.reach[i/spansInGroup] > address; i-- {
		steps++
		if s.sorted[i].end() > address {
			visit(s.sorted[i])
		}
	}
	return steps
}

// stepsFor is how many spans may be looked at for some addresses.
func stepsFor(addresses int) int { return 1000 * (addresses + 100_000) }
