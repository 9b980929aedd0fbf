package cfi

import (
	"testing"

	"github.com/kprof/kprof/internal/unwind"
)

func TestPLTExpressionBecomesSimple(t *testing.T) {
	for pc, want := range map[uint64]int64{0x1030: 8, 0x1036: 8, 0x103b: 16} {
		rule := unwind.EntryRule(unwind.AMD64)
		rule.CFAExpression = "\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22"
		reduceToSP(rule, pc)
		if got := rule.Simplify(unwind.AMD64); got != (unwind.SimpleRule{Kind: unwind.Computed, Offset: want, ReturnAt: -8}) {
			t.Errorf("at %#x: %+v", pc, got)
		}
	}
}
