package sampler

import (
	"math"
	"slices"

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
		if rule.Offset < 0 || rule.Offset > math.MaxInt32 || !isNearWord(rule.ReturnAt) || !isNearWord(rule.FPAt) {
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

func isNearWord(offset int64) bool { return offset == int64(int16(offset)) && offset%8 == 0 }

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
