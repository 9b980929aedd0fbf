package sampler

import (
	"time"
	"unsafe"

	"github.com/kprof/kprof/internal/unwind"
	"github.com/kprof/kprof/internal/unwind/rulecache"
)

const (
	blockWays = uint32(bpfLimitBLOCK_WAYS)
	// A block keeps its slot at least this long, so that more hot code than fits is not installed over and over.
	minBlockLifetime = uint64(5 * time.Second)
)

// slot is an entry of the kernel's table of unwind rules, which is a set-associative cache.
type slot struct {
	rulecache.Key
	installedAt uint64
}

// firstSlot has the hash of find_block in bpf/unwind.h.
func (s *Sampler) firstSlot(key rulecache.Key) uint32 {
	return uint32((key.Space ^ key.Address) * 0x9e3779b97f4a7c15 >> (64 - s.settings.BlockBits))
}

// Install is part of rulecache.Store.
func (s *Sampler) Install(key rulecache.Key, rules func() (*rulecache.Block, rulecache.Guard)) (evicted rulecache.Key, ok bool) {
	first := s.firstSlot(key)
	oldest, now := first, s.clock.Now()
	for i := first; i < first+blockWays; i++ {
		if s.slots[i].installedAt < s.slots[oldest].installedAt {
			oldest = i
		}
	}
	old := s.slots[oldest]
	if old.installedAt != 0 && now < old.installedAt+minBlockLifetime {
		return rulecache.Key{}, false
	}
	block, guard := rules()
	if block == nil {
		return rulecache.Key{}, false
	}
	if old.installedAt != 0 {
		s.Remove(old.Key)
	}

	// The kernel copies a value in no set order, so the key goes in only once the rest is there.
	value := packBlock(block, guard)
	if !s.putBlock(oldest, &value) {
		return old.Key, false
	}
	value.Space, value.Address = key.Space, key.Address
	s.slots[oldest] = slot{key, now}
	return old.Key, s.putBlock(oldest, &value)
}

// Remove is part of rulecache.Store.
func (s *Sampler) Remove(key rulecache.Key) {
	for i, first := uint32(0), s.firstSlot(key); i < blockWays; i++ {
		if s.slots[first+i].Key == key {
			// A reader that overlaps this write finds either its old rule or zeros, which are no rule.
			s.putBlock(first+i, new(bpfBlock))
			s.slots[first+i] = slot{}
		}
	}
}

func (s *Sampler) putBlock(at uint32, value *bpfBlock) bool {
	return s.objects.Maps[bpfMapBlocks].Put(unsafe.Pointer(&at), unsafe.Pointer(value)) == nil
}

func packBlock(block *rulecache.Block, guard rulecache.Guard) bpfBlock {
	packed := bpfBlock{GuardAddress: guard.Address, GuardValue: guard.Value, RuleAt: block.RuleAt}
	for i, rule := range block.Rules {
		to := &packed.Rules[i]
		to.KindAndOffset, to.PcOffset, to.FpOffset = int32(rule.Offset)|int32(kindOf(rule)), int16(rule.ReturnAt), int16(rule.FPAt)
	}
	return packed
}

func kindOf(rule unwind.SimpleRule) bpfRuleKind {
	switch {
	case rule.Kind == unwind.Start:
		return bpfRuleKindRULE_END
	case rule.Kind == unwind.FrameRecord:
		return bpfRuleKindRULE_FRAME_RECORD
	case rule.Kind == unwind.SignalContext:
		return bpfRuleKindRULE_SIGNAL
	case rule.Kind == unwind.Goroutine:
		return bpfRuleKindRULE_GOROUTINE
	case rule.Kind == unwind.CgoCall:
		return bpfRuleKindRULE_CGO_CALL
	case rule.Kind == unwind.Computed && rule.FromFP:
		return bpfRuleKindRULE_FP
	case rule.Kind == unwind.Computed:
		return bpfRuleKindRULE_SP
	}
	return bpfRuleKindRULE_UNKNOWN
}
