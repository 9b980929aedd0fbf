package sampler

import (
	"math"
	"slices"
	"unsafe"

	"github.com/kprof/kprof/internal/unwind"
)

// BlockSize is how many bytes of code the kernel is taught at a time.
const BlockSize = uint64(bpfLimitBLOCK_SIZE)

// Block is the rules of BlockSize bytes of code, in the form that the kernel reads.
type Block struct{ packed bpfBlock }

// Guard is a word of a process's memory that changes if another file takes a block's place. It may be zero.
type Guard struct{ Address, Value uint64 }

// PackBlock leaves out the rules that do not fit, and so leaves those frames to Go.
func PackBlock(rules *[BlockSize]unwind.SimpleRule) *Block {
	block := new(Block)
	distinct := block.packed.Rules[:1] // the first stays unknown
	for i, rule := range rules {
		if i > 0 && rule == rules[i-1] {
			block.packed.RuleAt[i] = block.packed.RuleAt[i-1]
			continue
		}
		if rule.Offset < 0 || rule.Offset > math.MaxInt32 || !fitsInt16(rule.ReturnAt) || !fitsInt16(rule.FPAt) {
			continue
		}
		packed := distinct[0]
		packed.KindAndOffset, packed.PcOffset, packed.FpOffset = int32(rule.Offset)|int32(kindOf(rule)), int16(rule.ReturnAt), int16(rule.FPAt)
		if !slices.Contains(distinct, packed) && len(distinct) < cap(distinct) {
			distinct = append(distinct, packed)
		}
		block.packed.RuleAt[i] = uint8(max(slices.Index(distinct, packed), 0))
	}
	return block
}

func fitsInt16(n int64) bool { return n == int64(int16(n)) }

func kindOf(rule unwind.SimpleRule) bpfRuleKind {
	switch {
	case rule.Kind == unwind.Start:
		return bpfRuleKindRULE_END
	case rule.Kind == unwind.FrameRecord:
		return bpfRuleKindRULE_FRAME_RECORD
	case rule.Kind == unwind.Computed && rule.FromFP:
		return bpfRuleKindRULE_FP
	case rule.Kind == unwind.Computed:
		return bpfRuleKindRULE_SP
	}
	return bpfRuleKindRULE_UNKNOWN
}

// BlockCapacity is how many blocks the kernel can hold.
func (s *Sampler) BlockCapacity() int { return int(s.objects.Maps[bpfMapBlocks].MaxEntries()) }

// Teach gives the kernel the rules for the code at an aligned address of an address space.
func (s *Sampler) Teach(space, address uint64, block *Block, guard Guard) error {
	key, value := bpfBlockKey{Space: space, Address: address}, block.packed
	value.GuardAddress, value.GuardValue = guard.Address, guard.Value
	return s.objects.Maps[bpfMapBlocks].Put(unsafe.Pointer(&key), unsafe.Pointer(&value))
}

// Forget undoes Teach.
func (s *Sampler) Forget(space, address uint64) {
	_ = s.objects.Maps[bpfMapBlocks].Delete(unsafe.Pointer(&bpfBlockKey{Space: space, Address: address}))
}
