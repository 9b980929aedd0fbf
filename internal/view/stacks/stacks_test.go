package stacks_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
	"github.com/kprof/kprof/internal/view/wording"
)

// tally spells each row as "self/total", in samples or in seconds of waiting.
func tally(set *stacks.Set, value stacks.Value, by stacks.By) map[string]string {
	rows := map[string]string{}
	for _, row := range set.Tally(value, by.Grouping()) {
		name := strings.TrimSpace(row.CallSite + " " + row.Callee)
		if name == "" {
			name = row.Name
		}
		rows[name] = fmt.Sprintf("%d/%d", row.Self.Samples+row.Self.Off/1e9, row.Total.Samples+row.Total.Off/1e9)
	}
	return rows
}

func expect(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestModuleTotalsStopAtInterruptsAndCountSharedCode(t *testing.T) {
	set := stackstest.Sum(t, stackstest.Profile(stackstest.Mixed()...))
	expect(t, tally(set, stacks.CPU, stacks.ByModule), map[string]string{
		"user": "30/95", "ext4": "25/40", "jbd2": "15/15", "vmlinux": "16/66", "nf_tables": "10/10",
		"lio:lio_vf": "4/4", "lio": "0/4", "lio_vf": "0/4",
	})
	for module, want := range map[string]int64{"ext4": 40, "lio_vf": 4, "lio:lio_vf": 4, "nf-tables": 10, "ext": 0} {
		expect(t, set.Through(module).Total.Samples, want)
	}
	expect(t, set.Modules["lio_vf"].Kind, schema.KindBuiltin)
}

func TestWaitsLookPastTheScheduler(t *testing.T) {
	rows := tally(stackstest.Sum(t, stackstest.Profile(stackstest.Mixed()...)), stacks.OffCPU, stacks.ByFunction)
	expect(t, []string{rows["jbd2_log_wait_commit"], rows["do_nanosleep"], rows["main"], rows["__schedule"], rows["compute"]},
		[]string{"3/3", "1/1", "0/4", "", ""})

	// Time on a CPU in the scheduler is the scheduler's.
	rows = tally(stackstest.Sum(t, stackstest.Profile(stackstest.Stack("main vmlinux`schedule", 2))), stacks.CPU, stacks.ByFunction)
	expect(t, rows["schedule"], "2/2")
}

func TestRecursionCountsOnce(t *testing.T) {
	set := stackstest.Sum(t, stackstest.Profile(stackstest.Stack("main walk walk walk", 3)))
	expect(t, tally(set, stacks.CPU, stacks.ByFunction), map[string]string{"main": "0/3", "walk": "3/3"})
	expect(t, tally(set, stacks.CPU, stacks.ByCallSite), map[string]string{"main+0x2a/0x100 walk": "0/3", "walk+0x2a/0x100 walk": "3/3"})
}

func TestSubsystemTotalsNeedSourceFiles(t *testing.T) {
	row := stackstest.Stack("main ext4`ext4_write vmlinux`alloc_pages", 5)
	row.Subsystem = "kernel"
	p := stackstest.Profile(row)
	expect(t, tally(stackstest.Sum(t, p), stacks.CPU, stacks.BySubsystem), map[string]string{"kernel": "5/5", "fs/ext4": "0/5", "user": "0/5"})
	expect(t, stackstest.Sum(t, p).HasTotals(stacks.BySubsystem), true)
	for _, function := range p.Function {
		function.Filename = ""
	}
	expect(t, stackstest.Sum(t, p).HasTotals(stacks.BySubsystem), false)
}

func TestCallSites(t *testing.T) {
	for name, test := range map[string]struct {
		change func(p *profile.Profile, caller *profile.Location)
		want   stacks.Key
	}{
		"a call as the last instruction": {
			func(_ *profile.Profile, caller *profile.Location) { caller.Address += 0x100 - 0x2a },
			stacks.Key{CallSite: "caller+0x100/0x100", File: "fs/ext4/file.c", Line: 42},
		},
		"inlined code gives the line but not the symbol": {
			func(_ *profile.Profile, caller *profile.Location) {
				inlined := profile.Line{Function: &profile.Function{Name: "helper", Filename: "helper.h"}, Line: 7}
				caller.Line = append([]profile.Line{inlined}, caller.Line...)
			},
			stacks.Key{CallSite: "caller+0x2a/0x100", File: "helper.h", Line: 7},
		},
		"two functions of that name at that address": {
			func(p *profile.Profile, caller *profile.Location) {
				p.Comments = append(p.Comments, fmt.Sprintf("#function %#x 0x20 caller", caller.Address-1))
			},
			stacks.Key{File: "fs/ext4/file.c", Line: 42},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := stackstest.Profile(stackstest.Stack("ext4`caller vmlinux`callee", 1))
			test.change(p, p.Sample[0].Location[1])
			test.want.Name, test.want.Module, test.want.Callee = "caller", "ext4", "callee"
			expect(t, stackstest.Sum(t, p).Tally(stacks.CPU, stacks.ByCallSite.Grouping())[0].Key, test.want)
		})
	}
}

func TestProfilesAddUpByName(t *testing.T) {
	first, second := stackstest.Profile(stackstest.Mixed()...), stackstest.Recording{Start: stackstest.Start.Add(time.Hour), Base: 0x7000}.Profile(stackstest.Mixed()...)
	first.Comments, second.Comments = append(first.Comments, "lost samples: 2"), append(second.Comments, "lost samples: 2")
	set := stackstest.Sum(t, first, second)
	expect(t, []any{len(set.Stacks), set.Total.Samples, set.Duration, set.End.Sub(set.Start), wording.Warnings(&set.About)},
		[]any{len(stackstest.Mixed()), int64(200), 20 * time.Second, time.Hour + 10*time.Second, []string{"4 samples were lost"}})
}

func TestProfileWithoutLabelsOrNames(t *testing.T) {
	p := stackstest.Profile(stackstest.Stack("main ext4`ext4_write vmlinux`memcpy", 3), stackstest.Stack("main", 1), stackstest.Stack("", 2))
	p.Comments = nil
	for _, sample := range p.Sample {
		sample.Label = nil
	}
	p.Sample[1].Location[0].Line = nil
	p.Mapping[0], p.Mapping[2] = p.Mapping[2], p.Mapping[0]
	set := stackstest.Sum(t, p)
	expect(t, tally(set, stacks.CPU, stacks.ByModule), map[string]string{"ext4": "3/3", "user": "3/6", "vmlinux": "0/3"})
	expect(t, tally(set, stacks.CPU, stacks.ByProcess), map[string]string{"app": "6/6"})
	expect(t, tally(set, stacks.CPU, stacks.ByFunction)["app+0x32a"], "1/4")
}

func TestLimits(t *testing.T) {
	set := stackstest.Sum(t, stackstest.Profile(stackstest.Stack(strings.Repeat("f ", 2*stacks.MaxDepth)+strings.Repeat("x", 2*stacks.MaxName), 1)))
	frames := set.Stacks[0].Frames
	expect(t, []any{len(frames), frames[len(frames)-1].Name, len(frames[0].Name)},
		[]any{stacks.MaxDepth, schema.Truncated, stacks.MaxName + len("…")})
}

func TestRefusals(t *testing.T) {
	for want, change := range map[string]func(*profile.Profile){
		"negative values":           func(p *profile.Profile) { p.Sample[0].Value[1] = -1 },
		"too large":                 func(p *profile.Profile) { p.Sample[0].Value[1] = math.MaxInt64 },
		"no sample types":           func(p *profile.Profile) { p.SampleType, p.Sample = nil, nil },
		"it measures cycles, which": func(p *profile.Profile) { p.SampleType[1] = &profile.ValueType{Type: "cycles", Unit: "count"} },
	} {
		p := stackstest.Profile(stackstest.Stack("main", 1))
		change(p)
		if _, err := stacks.From(stackstest.Profile(), p); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func compare(t *testing.T, before, after *profile.Profile) *stacks.Comparison {
	t.Helper()
	c, err := stacks.Compare(stackstest.Sum(t, before), stackstest.Sum(t, after), "")
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestComparisonIsOfRatesAndByName(t *testing.T) {
	// The new kernel has moved f into a module, and the recording is half as long at ten times the frequency.
	c := compare(t,
		stackstest.Profile(stackstest.Stack("main vmlinux`f", 300), stackstest.Stack("main grew", 100)),
		stackstest.Recording{Duration: 5 * time.Second, Frequency: 1000, Base: 0x9000}.Profile(stackstest.Stack("main grew", 3000), stackstest.Stack("main ext4`f", 1500)))
	for _, by := range []stacks.By{stacks.ByFunction, stacks.ByCallSite} {
		got := map[string]string{}
		for _, row := range c.Tally(by) {
			got[strings.TrimPrefix(row.Name+row.Callee, "main")] = wording.Delta(c.New.Event, row.Self)
		}
		delete(got, "")
		expect(t, got, map[string]string{"f": "0", "grew": "+500 ms"})
	}
}

// Sampling one unchanged load twice must seldom show a change, at any size, and a doubling must show.
func TestNoise(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 0))
	poisson := func(mean float64) (n int64) {
		for sum := random.ExpFloat64(); sum < mean; sum += random.ExpFloat64() {
			n++
		}
		return n
	}
	const functions = 1000
	for _, test := range []struct{ mean, factor, least, most float64 }{{0.05, 1, 0, 0.005}, {1, 1, 0, 0.005}, {50, 1, 0, 0.005}, {50, 2, 0.95, 1}} {
		var before, after []stackstest.Row
		for i := range functions {
			before = append(before, stackstest.Stack(fmt.Sprint("f", i), poisson(test.mean)))
			after = append(after, stackstest.Stack(fmt.Sprint("f", i), poisson(10*test.mean*test.factor)))
		}
		flagged := 0.0
		for _, row := range compare(t, stackstest.Profile(before...), stackstest.Recording{Frequency: 1000}.Profile(after...)).Tally(stacks.ByFunction) {
			if !row.Self.WithinNoise() {
				flagged += 1.0 / functions
			}
		}
		if flagged < test.least || flagged > test.most+1e-9 {
			t.Errorf("%+v: %.3f of the rows are beyond noise", test, flagged)
		}
	}
}
