package harness

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/schema"
)

// Stack is a row of a profile, in a form that is easy to match.
type Stack struct {
	*profile.Sample
	// Path is the functions from the root to the leaf, joined by semicolons. User is the part in user code.
	Path, User string
}

// Stacks is some rows of a profile, weighed by one of its sample types.
type Stacks struct {
	Profile *profile.Profile
	Rows    []Stack
	value   int
}

// Parse reads a profile, and weighs its rows by their counts.
func Parse(t testing.TB, data []byte) Stacks {
	t.Helper()
	p, err := profile.Parse(bytes.NewReader(data))
	Must(t, err)
	stacks := Stacks{Profile: p}
	for _, sample := range p.Sample {
		var path []string
		users := 0
		for _, location := range slices.Backward(sample.Location) {
			for _, line := range slices.Backward(location.Line) {
				path = append(path, line.Function.Name)
			}
			if location.Address < schema.KernelSpace {
				users = len(path)
			}
		}
		stacks.Rows = append(stacks.Rows, Stack{sample, strings.Join(path, ";"), strings.Join(path[:users], ";")})
	}
	return stacks
}

// By weighs the rows by another sample type.
func (s Stacks) By(sampleType string) Stacks {
	s.value = slices.IndexFunc(s.Profile.SampleType, func(t *profile.ValueType) bool { return t.Type == sampleType })
	return s
}

// Filter keeps some rows.
func (s Stacks) Filter(keep func(Stack) bool) Stacks {
	s.Rows = slices.DeleteFunc(slices.Clone(s.Rows), func(row Stack) bool { return !keep(row) })
	return s
}

// Matching keeps the rows whose Path matches a regular expression.
func (s Stacks) Matching(pattern string) Stacks {
	matcher := regexp.MustCompile(pattern)
	return s.Filter(func(row Stack) bool { return matcher.MatchString(row.Path) })
}

// Where keeps the rows that have a label with that value.
func (s Stacks) Where(label string, value any) Stacks {
	return s.Filter(func(row Stack) bool { return row.Tag(label) == fmt.Sprint(value) })
}

// InUserMode keeps the rows whose leaf is user code.
func (s Stacks) InUserMode() Stacks { return s.Where(schema.LabelModule, schema.ModuleUser) }

// Complete keeps the rows whose stacks are not truncated.
func (s Stacks) Complete() Stacks {
	return s.Filter(func(row Stack) bool { return !strings.HasPrefix(row.Path, schema.Truncated) })
}

// Tag returns a label's value, text or number, or "".
func (row Stack) Tag(label string) string {
	if numbers := row.NumLabel[label]; len(numbers) > 0 {
		return fmt.Sprint(numbers[0])
	}
	return strings.Join(row.Label[label], ",")
}

// Total is the rows' weight.
func (s Stacks) Total() (total float64) {
	for _, row := range s.Rows {
		total += float64(row.Value[s.value])
	}
	return total
}

// Seconds is Total for a sample type in nanoseconds.
func (s Stacks) Seconds() float64 { return s.Total() / 1e9 }

// Comment returns the value of one of the profile's comments.
func (s Stacks) Comment(key string) string {
	notes := schema.ParseComments(s.Profile.Comments)
	return notes.Value(key)
}

// Span returns when the recording began and ended.
func (s Stacks) Span() (start, end time.Time) {
	return time.Unix(0, s.Profile.TimeNanos), time.Unix(0, s.Profile.TimeNanos+s.Profile.DurationNanos)
}

// LostSamples returns the profile's count of them.
func (s Stacks) LostSamples(t testing.TB) float64 {
	t.Helper()
	lost, err := strconv.ParseFloat(s.Comment(schema.KeyLostSamples), 64)
	Must(t, err)
	return lost
}

// UnwoundInKernel returns the share of the profile's user stacks that the BPF unwinder finished.
func (s Stacks) UnwoundInKernel(t testing.TB) float64 {
	t.Helper()
	var complete, all, inKernel int
	_, err := fmt.Sscanf(s.Comment(schema.KeyUserStacks), "%d whole of %d, %d unwound in the kernel", &complete, &all, &inKernel)
	Must(t, err)
	return float64(inKernel) / float64(max(all, 1))
}

// String lists the heaviest stacks.
func (s Stacks) String() string {
	weights := map[string]int64{}
	for _, row := range s.Rows {
		weights[row.Tag(schema.LabelComm)+": "+row.Path] += row.Value[s.value]
	}
	var out strings.Builder
	paths := slices.SortedFunc(maps.Keys(weights), func(a, b string) int { return cmp.Compare(weights[b], weights[a]) })
	for _, path := range paths[:min(len(paths), 8)] {
		fmt.Fprintf(&out, "\n%8d %.400s", weights[path], path)
	}
	return out.String()
}
