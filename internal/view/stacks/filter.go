package stacks

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kprof/kprof/internal/schema"
)

// Filter chooses stacks. A stack must pass every part of it, and the zero Filter keeps all.
type Filter struct {
	Where []Condition // add to it with AddWhere
	// A stack must have a match for each of Focus and for none of Ignore, among its own functions and those of its cause.
	Focus, Ignore []*regexp.Regexp
	Modules       []string      // a stack must pass through one of them
	From, To      time.Duration // since Set.Start; a To of 0 is the end
	Native        bool          // keeps NativeFrames, and takes no stack away
}

// Condition keeps the stacks whose label has one of the values, or with Not, none of them.
// In a value, * stands for any text, and None for a label that is absent.
type Condition struct {
	Label  string
	Not    bool
	Values []string
}

// ParseCondition reads LABEL=VALUE[,VALUE] or LABEL!=VALUE[,VALUE]. A comma in a value is written \,.
func ParseCondition(s string) (Condition, error) {
	name, list, _ := strings.Cut(s, "=")
	name, not := strings.CutSuffix(name, "!")
	c := Condition{Label: clean(strings.TrimSpace(name)), Not: not}
	for value := range strings.SplitSeq(strings.ReplaceAll(list, `\,`, "\x00"), ",") {
		c.Values = append(c.Values, clean(strings.ReplaceAll(value, "\x00", ",")))
	}
	if c.Label == "" || slices.Contains(c.Values, "") {
		return c, fmt.Errorf("a label or a value is missing; write LABEL=VALUE[,VALUE] or LABEL!=VALUE, with %s for no value", None)
	}
	return c, nil
}

// String spells the condition as ParseCondition takes it.
func (c Condition) String() string {
	operator, values := "=", make([]string, len(c.Values))
	if c.Not {
		operator = "!="
	}
	for i, value := range c.Values {
		values[i] = escapeCommas(value)
	}
	return c.Label + operator + strings.Join(values, ",")
}

func escapeCommas(value string) string { return strings.ReplaceAll(value, ",", `\,`) }

// has reports whether a stack's label has a value. A kworker answers to its own name and to the one that tables give it.
func (c Condition) has(stack *Stack, value string) bool {
	return matches(value, cmp.Or(stack.Label(c.Label), None)) || c.Label == schema.LabelComm && matches(value, stack.Process)
}

func (c Condition) keeps(stack *Stack) bool {
	return c.Not != slices.ContainsFunc(c.Values, func(value string) bool { return c.has(stack, value) })
}

// matches compares a text with a pattern in which only * is special. path.Match would also give a meaning to the brackets and slashes in names.
func matches(pattern, s string) bool {
	part, pattern, more := strings.Cut(pattern, "*")
	s, ok := strings.CutPrefix(s, part)
	if !more {
		return ok && s == ""
	}
	for ok {
		if part, pattern, more = strings.Cut(pattern, "*"); !more {
			return strings.HasSuffix(s, part)
		}
		_, s, ok = strings.Cut(s, part)
	}
	return false
}

// AddWhere adds a condition. A label has only one value, so two conditions on it become one with the values of both.
func (f *Filter) AddWhere(c Condition) {
	at := slices.IndexFunc(f.Where, func(known Condition) bool { return known.Label == c.Label && known.Not == c.Not })
	f.Where = slices.Clone(f.Where)
	if at < 0 {
		f.Where = append(f.Where, c)
	} else {
		f.Where[at].Values = slices.Concat(f.Where[at].Values, c.Values)
	}
}

// Needs reports whether the filter reads a label, which the Builder must then keep.
func (f *Filter) Needs(label string) bool {
	return f.Native && label == NativeFrames || slices.ContainsFunc(f.Where, func(c Condition) bool { return c.Label == label })
}

// HasRange reports whether the filter keeps only a part of the time.
func (f *Filter) HasRange() bool { return f.From != 0 || f.To != 0 }

// Slices reports whether the filter has any part but Modules.
func (f *Filter) Slices() bool { return f.HasRange() || len(f.Where)+len(f.Focus)+len(f.Ignore) > 0 }

// IsZero reports whether the filter keeps everything.
func (f *Filter) IsZero() bool { return !f.Slices() && len(f.Modules) == 0 }

// Apply returns the stacks that the filter keeps, which may be none; Check says whether that is the user's mistake.
// What passes all but Modules becomes the result's Whole, so that shares are shares of the slice. Apply it to a whole set, once.
func (f *Filter) Apply(s *Set) *Set {
	if f.IsZero() {
		return s
	}
	var focus, ignore []func(*Stack) bool
	for _, pattern := range f.Focus {
		focus = append(focus, hasFunction(pattern))
	}
	for _, pattern := range f.Ignore {
		ignore = append(ignore, hasFunction(pattern))
	}
	s = s.Filter(func(stack *Stack) bool {
		return !slices.ContainsFunc(f.Where, func(c Condition) bool { return !c.keeps(stack) }) &&
			!slices.ContainsFunc(focus, func(has func(*Stack) bool) bool { return !has(stack) }) &&
			!slices.ContainsFunc(ignore, func(has func(*Stack) bool) bool { return has(stack) })
	})
	if f.HasRange() {
		s = s.between(f.From, cmp.Or(f.To, math.MaxInt64))
	}
	s.Whole, s.Filtered = s.Total, *f
	if len(f.Modules) > 0 {
		s = s.Through(f.Modules...)
	}
	return s
}

// hasFunction returns a test for a stack with a function that matches. It tries each frame once.
func hasFunction(pattern *regexp.Regexp) func(*Stack) bool {
	tried := map[*Frame]bool{}
	return func(stack *Stack) bool {
		return slices.ContainsFunc(stack.Frames, func(frame *Frame) bool {
			found, known := tried[frame]
			if !known {
				found = pattern.MatchString(frame.Name)
				tried[frame] = found
			}
			return found
		})
	}
}
