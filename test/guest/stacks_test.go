//go:build guest

package guest

import (
	"slices"

	"github.com/kprof/kprof/test/harness"
)

// without returns the rows that are not in part.
func without(all, part harness.Stacks) harness.Stacks {
	return all.Filter(func(row harness.Stack) bool {
		return !slices.ContainsFunc(part.Rows, func(other harness.Stack) bool { return other.Sample == row.Sample })
	})
}
