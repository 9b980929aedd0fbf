package stacks_test

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

// merged adds profiles up, and passes the sum through a file.
func merged(t *testing.T, profiles ...pprof.Stream) pprof.Stream {
	t.Helper()
	m := pprof.NewMerger()
	for _, p := range profiles {
		if err := m.Add(p); err != nil {
			t.Fatal(err)
		}
	}
	sum, err := pprof.Decode(bytes.NewReader(m.Stream().Pack()))
	if err != nil {
		t.Fatal(err)
	}
	return sum
}

// contents lists all that a view shows of a set's stacks, with times since an offset.
func contents(set *stacks.Set, since time.Duration) (lines []string) {
	for _, stack := range set.Stacks {
		line := fmt.Sprintf("%q %d %v", stack.Labels, len(stack.Waker), stack.Weight)
		for _, frame := range stack.Frames {
			line += fmt.Sprint(" ", frame.Function, frame.CallSite, frame.Line)
		}
		for _, m := range stack.Moments {
			line += fmt.Sprint(" ", max(m.Start-since, 0))
		}
		lines = append(lines, line)
	}
	return lines
}

func TestRewrittenProfilesShowWhatTheViewsDo(t *testing.T) {
	later, rebooted := stackstest.Stalls(), stackstest.Recording{Base: 0x5000}.Profile(stackstest.Mixed()...)
	later.TimeNanos += int64(time.Minute)
	rebooted.Comments = append(rebooted.Comments, "lost samples: 3")
	pattern := func(s string) []*regexp.Regexp { return []*regexp.Regexp{regexp.MustCompile(s)} }
	for name, test := range map[string]struct {
		profiles []*profile.Profile
		filters  []stacks.Filter
	}{
		"boots": {[]*profile.Profile{rebooted, stackstest.Caused(), rebooted}, []stacks.Filter{
			{}, {Modules: []string{"ext4", "lio"}}, {Focus: pattern("write"), Ignore: pattern("jbd2")},
			{Where: []stacks.Condition{{Label: "comm", Not: true, Values: []string{"app"}}}},
		}},
		"a gap": {[]*profile.Profile{later, stackstest.Stalls()}, []stacks.Filter{
			{}, {From: 2100 * time.Millisecond, To: 62200 * time.Millisecond}, {From: 61 * time.Second}, {To: 5010 * time.Millisecond},
		}},
	} {
		var streams []pprof.Stream
		for _, p := range test.profiles {
			streams = append(streams, pprof.Stream{Profile: p})
		}
		for _, filter := range test.filters {
			selected, _, err := filter.Select(merged(t, streams...))
			if err != nil {
				t.Fatal(err)
			}
			result := merged(t, selected)
			got, want := stackstest.Sum(t, result.Collect()), filter.Apply(stackstest.Sum(t, test.profiles...))
			if diff := cmp.Diff(contents(want, filter.From), contents(got, 0)); diff != "" || len(want.Stacks) == 0 {
				t.Errorf("%s, %+v: %s", name, filter, diff)
			}
			if got.Seconds(stacks.CPU) != want.Seconds(stacks.CPU) || got.Lost != want.Lost || got.Kworkers.Time != want.Kworkers.Time {
				t.Errorf("%s, %+v: got %+v, want %+v", name, filter, got.About, want.About)
			}
			if filter.Ignore != nil && slices.ContainsFunc(result.Function, func(f *profile.Function) bool { return strings.Contains(f.Name, "jbd2") }) {
				t.Error("the name of a function that was filtered out is still there")
			}
		}
	}
}

func TestSumOfUnlikeProfiles(t *testing.T) {
	sum := stackstest.Sum(t, merged(t, pprof.Stream{Profile: stackstest.Stalls()}, pprof.Stream{Profile: stackstest.Events()}).Collect())
	want := stackstest.Sum(t, stackstest.Stalls(), stackstest.Events())
	for _, value := range want.Values() {
		if value != stacks.Wall && value.Of(sum.Total) != value.Of(want.Total) {
			t.Errorf("%s: got %d, want %d", value, value.Of(sum.Total), value.Of(want.Total))
		}
	}
	warnings, _ := sum.OtherWarnings()
	if all := strings.Join(warnings, "\n"); sum.HasTimeline() || !strings.Contains(all, "no timeline") || !strings.Contains(all, "alloc_space") {
		t.Errorf("got %s", all)
	}
}
