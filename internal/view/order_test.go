package view_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/flame"
	"github.com/kprof/kprof/internal/view/report"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

// asForeign strips a profile of all that only kprof writes, and names its program.
func asForeign(p *profile.Profile, program string) *profile.Profile {
	p.Comments = nil
	for _, sample := range p.Sample {
		sample.Label, sample.NumLabel = nil, nil
	}
	main := &profile.Mapping{ID: uint64(len(p.Mapping) + 1), File: "/usr/bin/" + program}
	p.Mapping = slices.Insert(p.Mapping, 0, main)
	return p
}

func TestForeignProfileNamesItsProgramInAnyPosition(t *testing.T) {
	own := stackstest.Profile(stackstest.Stack("main", 1))
	foreign := asForeign(stackstest.Profile(stackstest.Stack("main", 2)), "server")
	for _, set := range []*stacks.Set{stackstest.Sum(t, foreign, own), stackstest.Sum(t, own, foreign)} {
		if got := set.Tally(stacks.CPU, stacks.ByProcess.Grouping())[0].Name; got != "server" {
			t.Errorf("the process is %s, want server", got)
		}
	}
}

// randomProfile draws from so few names and weights that rows tie and profiles contradict one another.
// Together, a few such profiles exceed the limits on metadata, warnings and causes of loss.
func randomProfile(random *rand.Rand) *profile.Profile {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	hasWaits := random.IntN(2) == 0
	rows := []stackstest.Row{stackstest.Stack("main ext4`f", 1)}
	for range 8 {
		frames := pick("main", "start") + " " + pick("f", "g", "libc.so.6`f") + " " +
			pick("", "vmlinux`f", "ext4`f", "ext4`g jbd2`f", "vmlinux`g ext4`f", "lio:lio_vf`f", "ext4`f vmlinux`asm_common_interrupt")
		row := stackstest.Stack(frames, 1)
		if hasWaits && random.IntN(3) == 0 {
			row = stackstest.Wait(frames, 10*time.Millisecond)
		}
		row.Process, row.Subsystem = pick("a", "b"), pick("", "fs", "mm")
		rows = append(rows, row)
	}
	start := stackstest.Start.Add(time.Duration(random.IntN(3)) * time.Minute)
	p := stackstest.Recording{Start: start, Frequency: 100 << random.IntN(2)}.Profile(rows...)
	if random.IntN(3) == 0 {
		return asForeign(p, pick("server", "client"))
	}
	for _, sample := range p.Sample {
		sample.NumLabel = map[string][]int64{schema.LabelPID: {1 + random.Int64N(2)}}
		sample.Label[schema.LabelModuleKind] = []string{pick("", "", schema.KindBPF, schema.KindLoadable)}
	}
	comments := []string{"#module ext4 " + pick(schema.KindBuiltin, schema.KindLoadable) + " " + pick("Old", "New", "")}
	for range 8 {
		comments = append(comments, fmt.Sprint("host: host", random.IntN(20)), fmt.Sprint("warning: number ", random.IntN(40)),
			fmt.Sprintf("warning: 3 samples were lost because of cause %d; %s", random.IntN(40), pick("wait", "retry")))
	}
	p.Comments = slices.Concat(comments, p.Comments, []string{"lost samples: 30", "kernel: " + pick("6.1", "6.6")})
	return p
}

// everyView returns the output of each view of a set, by a name for that view. A diff has other as its second side.
func everyView(t *testing.T, set, other *stacks.Set) map[string]string {
	t.Helper()
	outputs := map[string]string{}
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	keep := func(name string, write func(io.Writer) error) {
		var out strings.Builder
		check(write(&out))
		outputs[name] = out.String()
	}
	groupings := []stacks.By{stacks.ByModule, stacks.BySubsystem, stacks.ByFunction, stacks.ByProcess, stacks.ByCallSite}
	for _, value := range set.Values() {
		for _, by := range append(groupings, "") {
			shown, o := set, report.Options{By: by, Value: value}
			if by == "" {
				shown = set.Through("ext4")
			}
			keep(fmt.Sprint("report ", value, " ", by), func(w io.Writer) error { return report.Write(w, shown, o) })
			keep(fmt.Sprint("JSON ", value, " ", by), func(w io.Writer) error { return report.WriteJSON(w, shown, o) })
		}
		graph, err := flame.New(set, "", value)
		check(err)
		keep("HTML "+string(value), graph.WriteHTML)
		keep("SVG "+string(value), graph.WriteSVG)
		keep("folded "+string(value), graph.WriteFolded)
	}
	for side, pair := range map[string][2]*stacks.Set{"old": {set, other}, "new": {other, set}} {
		c, err := stacks.Compare(pair[0], pair[1], stacks.CPU)
		check(err)
		keep("diff graph as "+side, func(w io.Writer) error { return flame.WriteDiff(w, c) })
		for _, by := range groupings {
			o := report.Options{By: by}
			keep(fmt.Sprint("diff as ", side, " ", by), func(w io.Writer) error { return report.WriteDiff(w, c, o) })
			keep(fmt.Sprint("diff JSON as ", side, " ", by), func(w io.Writer) error { return report.WriteDiffJSON(w, c, o) })
		}
	}
	return outputs
}

// orders returns every permutation of the profiles.
func orders(profiles []*profile.Profile) (all [][]*profile.Profile) {
	if len(profiles) == 1 {
		return [][]*profile.Profile{profiles}
	}
	for _, rest := range orders(profiles[1:]) {
		for i := range profiles {
			all = append(all, slices.Insert(slices.Clone(rest), i, profiles[0]))
		}
	}
	return all
}

func TestNoViewDependsOnTheOrderOfProfiles(t *testing.T) {
	for seed := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, 0))
		other := stackstest.Sum(t, randomProfile(random))
		profiles := []*profile.Profile{randomProfile(random), randomProfile(random), randomProfile(random), randomProfile(random)}
		want := everyView(t, stackstest.Sum(t, profiles...), other)
		for i, order := range orders(profiles) {
			for name, got := range everyView(t, stackstest.Sum(t, order...), other) {
				if got != want[name] {
					t.Fatalf("seed %d, order %d, %s: got\n%.3000s\nwant\n%.3000s", seed, i, name, got, want[name])
				}
			}
		}
	}
}
