package wording

import (
	"strconv"
	"strings"
	"time"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/view/stacks"
)

// Filter names what a set was filtered by, to follow "Stacks": "through ext4 or jbd2, where comm=fio, without idle, from 1.8 s to 2.3 s".
// It returns "" for a set that is whole.
func Filter(s *stacks.Set) string {
	f := &s.Filtered
	var parts []string
	if len(f.Modules) > 0 {
		parts = append(parts, "through "+strings.Join(f.Modules, " or "))
	}
	if slice := Slice(f); slice != "" {
		parts = append(parts, slice)
	}
	return strings.Join(parts, ", ")
}

// Slice is Filter without the modules.
func Slice(f *stacks.Filter) string {
	var parts, conditions []string
	for _, condition := range f.Where {
		conditions = append(conditions, condition.String())
	}
	if conditions != nil {
		parts = append(parts, "where "+strings.Join(conditions, " and "))
	}
	for _, pattern := range f.Focus {
		parts = append(parts, "with "+text.Printable(pattern.String()))
	}
	for _, pattern := range f.Ignore {
		parts = append(parts, "without "+text.Printable(pattern.String()))
	}
	switch {
	case f.To != 0:
		parts = append(parts, "from "+seconds(f.From)+" to "+seconds(f.To))
	case f.From != 0:
		parts = append(parts, "from "+seconds(f.From)+" on")
	}
	return strings.Join(parts, ", ")
}

func seconds(d time.Duration) string { return strconv.FormatFloat(float64(d)/1e9, 'f', -1, 64) + " s" }
