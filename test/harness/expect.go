package harness

import (
	"regexp"
	"testing"

	"github.com/google/pprof/profile"
)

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
