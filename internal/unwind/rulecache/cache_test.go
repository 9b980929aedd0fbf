package rulecache

import (
	"testing"
	"time"

	"github.com/kprof/kprof/internal/unwind"
)

type countingStore map[Key]bool

func (s countingStore) Install(key Key, _ func() (*Block, Guard)) (Key, bool) {
	s[key] = true
	return Key{}, true
}

func (s countingStore) Remove(key Key) { delete(s, key) }

// installed returns how many blocks a process has after some misses at 100 Hz, each of ten frames in code not seen before.
func installed(misses int, outcome unwind.Outcome) int {
	store, space := countingStore{}, new(Space)
	cache := New(store, 8)
	cache.Seen(space, 1, 0)
	address := uint64(0)
	for i := range misses {
		miss := Miss{Time: uint64(i) * uint64(10*time.Millisecond), Outcome: outcome}
		for range 10 {
			address += 1 << 20
			miss.Frames = append(miss.Frames, unwind.Frame{Address: address})
		}
		cache.Missed(space, miss)
	}
	return len(store)
}

func TestRulesCostNoMoreThanTheCopiesDid(t *testing.T) {
	if blocks := installed(10, unwind.Complete); blocks != 0 {
		t.Errorf("a short process got %d blocks", blocks)
	}
	if blocks := installed(1000, unwind.Complete); blocks != 1000 {
		t.Errorf("1,000 misses brought %d blocks", blocks)
	}
}

func TestStacksThatWereCutGetAllTheirRules(t *testing.T) {
	if blocks := installed(3, unwind.PastCopy); blocks < 20 {
		t.Errorf("three stacks of ten frames brought %d blocks", blocks)
	}
}
