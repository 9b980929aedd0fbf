package sampler

import (
	"testing"

	"github.com/kprof/kprof/internal/unwind"
	"github.com/kprof/kprof/internal/unwind/rulecache"
)

func TestRulesThatDoNotFitAreLeftUnknown(t *testing.T) {
	var rules [rulecache.BlockSize]unwind.SimpleRule
	for i := range rules {
		rules[i] = unwind.SimpleRule{Kind: unwind.Computed, Offset: int64(8 * (1 + i/2)), ReturnAt: -8}
	}
	rules[0].ReturnAt = -1 << 20
	block := packBlock(rulecache.NewBlock(&rules), rulecache.Guard{})
	for i, rule := range rules {
		got, fits := block.Rules[block.RuleAt[i]].KindAndOffset, i > 0 && i/2 < len(block.Rules)-1
		if want := int32(rule.Offset) | int32(bpfRuleKindRULE_SP); fits && got != want || !fits && got != int32(bpfRuleKindRULE_UNKNOWN) {
			t.Errorf("rule %d is %#x", i, got)
		}
	}
}

func TestSharedLimitsAgree(t *testing.T) {
	if bpfLimitMAX_USER_FRAMES != unwind.MaxFrames || bpfLimitBLOCK_RULES != rulecache.BlockRules {
		t.Error("the kernel and Go have different limits")
	}
}
