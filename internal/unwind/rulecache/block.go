package rulecache

import (
	"math"
	"slices"

	"github.com/kprof/kprof/internal/unwind"
)

// The kernel keeps rules for BlockSize bytes of code at a time, with up to BlockRules distinct ones among them.
const (
	BlockSize  = 256
	BlockRules = 32
)

// Block is the rules for BlockSize bytes of code.
type Block struct {
	// Rules[0] is of the kind unwind.Unknown, which leaves a frame to Go.
	Rules  []unwind.SimpleRule
	RuleAt [BlockSize]uint8 // an index of Rules for each byte
}

// Key is an aligned address in an address space.
type Key struct{ Space, Address uint64 }

// Guard is a word of a process's memory that changes if another file takes a block's place. It may be zero.
type Guard struct{ Address, Value uint64 }

// Store is the kernel's table of blocks.
type Store interface {
	// Install asks for a block only if there is room for it. It returns the key of the block that gave way, if any.
	Install(key Key, block func() (*Block, Guard)) (evicted Key, ok bool)
	Remove(Key)
}

// NewBlock leaves out the rules that the kernel's form cannot hold, and those past BlockRules.
func NewBlock(rules *[BlockSize]unwind.SimpleRule) *Block {
	block := &Block{Rules: make([]unwind.SimpleRule, 1)}
	for i, rule := range rules {
		if i > 0 && rule == rules[i-1] {
			block.RuleAt[i] = block.RuleAt[i-1]
			continue
		}
		if rule.Offset < 0 || rule.Offset > math.MaxInt32 || !isNearWord(rule.ReturnAt) || !isNearWord(rule.FPAt) {
			continue
		}
		if !slices.Contains(block.Rules, rule) && len(block.Rules) < BlockRules {
			block.Rules = append(block.Rules, rule)
		}
		block.RuleAt[i] = uint8(max(slices.Index(block.Rules, rule), 0))
	}
	return block
}

func isNearWord(offset int64) bool { return offset == int64(int16(offset)) && offset%8 == 0 }
