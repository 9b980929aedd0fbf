package sampler

import (
	"time"
	"unsafe"

	"github.com/kprof/kprof/internal/sampler/event"
)

const (
	blockWays = uint32(bpfLimitBLOCK_WAYS)
	// A block keeps its place this long, so that more hot code than fits is not taught over and over.
	blockTenure = uint64(5 * time.Second)
)

// BlockKey is an aligned address in an address space.
type BlockKey struct{ Space, Address uint64 }

type place struct {
	BlockKey
	taughtAt uint64
}

// The hash is that of find_block in bpf/unwind.h.
func (s *Sampler) firstPlace(key BlockKey) uint32 {
	return uint32((key.Space ^ key.Address) * 0x9e3779b97f4a7c15 >> (64 - s.settings.BlockBits))
}

// Teach gives the kernel a block's rules, unless there is no room. It returns the block that gave way, if any.
func (s *Sampler) Teach(key BlockKey, rules func() (*Block, Guard)) (evicted BlockKey, ok bool) {
	first := s.firstPlace(key)
	oldest, now := first, event.Now()
	for i := first; i < first+blockWays; i++ {
		if s.places[i].taughtAt < s.places[oldest].taughtAt {
			oldest = i
		}
	}
	old := s.places[oldest]
	if old.taughtAt != 0 && now < old.taughtAt+blockTenure {
		return BlockKey{}, false
	}
	block, guard := rules()
	if block == nil {
		return BlockKey{}, false
	}
	if old.taughtAt != 0 {
		s.Forget(old.BlockKey)
	}

	// The kernel copies a value in no set order, so the key goes in only once the rest is there.
	value := block.packed
	value.GuardAddress, value.GuardValue = guard.Address, guard.Value
	if ok = s.putBlock(oldest, &value); ok {
		value.Space, value.Address = key.Space, key.Address
		s.places[oldest] = place{key, now}
		ok = s.putBlock(oldest, &value)
	}
	return old.BlockKey, ok
}

// Forget undoes Teach.
func (s *Sampler) Forget(key BlockKey) {
	for i, first := uint32(0), s.firstPlace(key); i < blockWays; i++ {
		if s.places[first+i].BlockKey == key {
			// A reader that overlaps this write finds either its old rule or zeros, which are no rule.
			s.putBlock(first+i, new(bpfBlock))
			s.places[first+i] = place{}
		}
	}
}

func (s *Sampler) putBlock(at uint32, value *bpfBlock) bool {
	return s.objects.Maps[bpfMapBlocks].Put(unsafe.Pointer(&at), unsafe.Pointer(value)) == nil
}
