package harness

import (
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/schema"
)

// OnCPU keeps the rows that are not waits.
func (s Stacks) OnCPU() Stacks { return s.Where(schema.LabelState, "") }

// Uninterrupted keeps the rows that have no frame of an interrupt or a softirq. It reads no label.
func (s Stacks) Uninterrupted() Stacks {
	return s.Filter(func(row Stack) bool {
		for function := range strings.SplitSeq(row.Path, ";") {
			if schema.IsInterruptEntry(function) {
				return false
			}
		}
		return true
	})
}

// ExpectLabels fails unless that share of the rows have each LABEL=VALUE. An empty value asks for no such label.
func (s Stacks) ExpectLabels(t testing.TB, least float64, pairs ...string) {
	t.Helper()
	for _, pair := range pairs {
		label, value, _ := strings.Cut(pair, "=")
		s.ExpectShare(t, pair, s.Where(label, value), least)
	}
}
