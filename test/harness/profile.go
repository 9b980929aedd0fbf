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

// Whole keeps the rows that are not truncated.
func (s Stacks) Whole() Stacks {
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

// Fact returns the value of one of the profile's comments.
func (s Stacks) Fact(key string) string {
	notes := schema.ParseComments(s.Profile.Comments)
	return notes.Fact(key)
}

// Span returns when the recording began and ended.
func (s Stacks) Span() (start, end time.Time) {
	return time.Unix(0, s.Profile.TimeNanos), time.Unix(0, s.Profile.TimeNanos+s.Profile.DurationNanos)
}

// LostSamples returns the profile's count of them.
func (s Stacks) LostSamples(t testing.TB) float64 {
	t.Helper()
	lost, err := strconv.ParseFloat(s.Fact(schema.KeyLostSamples), 64)
	Must(t, err)
	return lost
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

// ExpectShare fails unless s has enough samples to judge by, and part is at least that share of it.
func (s Stacks) ExpectShare(t testing.TB, what string, part Stacks, least float64) {
	t.Helper()
	const enough = 20
	if share := part.Total() / s.Total(); s.Total() < enough || share < least {
		inPart := map[*profile.Sample]bool{}
		for _, row := range part.Rows {
			inPart[row.Sample] = true
		}
		rest := s.Filter(func(row Stack) bool { return !inPart[row.Sample] })
		t.Errorf("%s: %.1f%% of %.0f, want %.1f%%; the rest:%v", what, 100*share, s.Total(), 100*least, rest)
	}
}

// ExpectMostly fails unless that share of the rows match a regular expression.
func (s Stacks) ExpectMostly(t testing.TB, pattern string, least float64) {
	t.Helper()
	s.ExpectShare(t, pattern, s.Matching(pattern), least)
}

// ExpectNone fails if there are any rows.
func (s Stacks) ExpectNone(t testing.TB, what string) {
	t.Helper()
	if len(s.Rows) > 0 {
		t.Errorf("%s:%v", what, s)
	}
}

// ExpectNear fails unless got is within a share of want.
func ExpectNear(t testing.TB, what string, got, want, tolerance float64) {
	t.Helper()
	t.Logf("%s: %.4g against %.4g (%+.1f%%)", what, got, want, 100*(got/want-1))
	if near := got >= want*(1-tolerance) && got <= want*(1+tolerance); !near {
		t.Errorf("%s is %.4g, want %.4g within %.0f%%", what, got, want, 100*tolerance)
	}
}

// ExpectText fails unless some output matches a regular expression.
func ExpectText(t testing.TB, output, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(output) {
		t.Errorf("no %q in:\n%s", pattern, output)
	}
}
