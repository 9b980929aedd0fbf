package export

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/serve/pyroscopetest"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

// pushes are the kinds of Destination that send requests.
var pushes = map[string]func(Endpoint, Labels) (Destination, error){"ingest": NewPyroscope, "otlp": NewHTTPCollector, "grpc": NewGRPCCollector}

// byEveryRoute sends a window to a new Pyroscope by each push, and as a pull that Alloy hands on.
func byEveryRoute(t *testing.T, labels Labels, window func() pprof.Stream, check func(*testing.T, *pyroscopetest.Server)) {
	for name, open := range pushes {
		t.Run(name, func(t *testing.T) {
			server := &pyroscopetest.Server{Now: stackstest.Start}
			destination := must(open(receiver(t, server.ServeHTTP), labels))
			for _, payload := range destination.Pack(window()) {
				if err := destination.Deliver(t.Context(), payload); err != nil {
					t.Fatal(err)
				}
			}
			check(t, server)
		})
	}
	t.Run("alloy", func(t *testing.T) {
		server := &pyroscopetest.Server{Now: stackstest.Start}
		if err := server.HandOn(pprof.Pack(labels.ForScraper(window().Profile))); err != nil {
			t.Fatal(err)
		}
		check(t, server)
	})
}

func windowOf(rows ...stackstest.Row) func() pprof.Stream {
	p := stackstest.Profile(rows...)
	return func() pprof.Stream { return pprof.Stream{Profile: p} }
}

func expectTotals(t *testing.T, server *pyroscopetest.Server, sampleType, label string, want map[string]int64) {
	t.Helper()
	if diff := cmp.Diff(want, server.Totals(sampleType, label)); diff != "" {
		t.Errorf("%s by %s (-want +got):\n%s", sampleType, label, diff)
	}
}

func TestCPUTimeLandsAsProcessCPU(t *testing.T) {
	byEveryRoute(t, usualLabels(), func() pprof.Stream { return timeline(3) }, func(t *testing.T, server *pyroscopetest.Server) {
		expectTotals(t, server, "cpu", "__name__", map[string]int64{"process_cpu": 30e6})
		expectTotals(t, server, "off_cpu", "service_name", map[string]int64{"kprof": 1e9})
	})
}

func TestTypesWithADashAreTaken(t *testing.T) {
	window := windowOf(stackstest.Event("page-faults", "main ext4`f", 53), stackstest.Event("context-switches", "main", 7))
	byEveryRoute(t, usualLabels(), window, func(t *testing.T, server *pyroscopetest.Server) {
		expectTotals(t, server, "page_faults", "module", map[string]int64{"ext4": 53})
		expectTotals(t, server, "context_switches", "module", map[string]int64{"user": 7})
	})
}

func TestTheMostLabelsAreTaken(t *testing.T) {
	row, pairs := stackstest.Stack("main", 1), []string(nil)
	for _, name := range pushableLabels {
		row = row.With(name, "v")
	}
	for i := range maxFixedLabels - 2 {
		pairs = append(pairs, fmt.Sprintf("l%d=v", i))
	}
	for _, pairs := range [][]string{nil, pairs} {
		byEveryRoute(t, must(ParseLabels("box", pairs, pushableLabels)), windowOf(row), func(t *testing.T, server *pyroscopetest.Server) {
			expectTotals(t, server, "cpu", "module", map[string]int64{"v": 10e6})
		})
	}
}

func TestDeepStacksKeepTheirLeaves(t *testing.T) {
	var huge []string
	for i := range 600 {
		huge = append(huge, fmt.Sprint(strings.Repeat("f", 4000), i))
	}
	for _, callers := range []string{strings.Repeat("recurse ", 1100), strings.Join(huge, " ")} {
		byEveryRoute(t, usualLabels(), windowOf(stackstest.Stack(callers+" ext4`leaf", 1)), func(t *testing.T, server *pyroscopetest.Server) {
			stack := server.Stored()[0].Sample[0].Location
			if leaf, root := nameOf(stack[0]), nameOf(stack[len(stack)-1]); leaf != "leaf" || root != schema.Truncated {
				t.Errorf("the stack runs from %.20s to %.20s", root, leaf)
			}
		})
	}
}

func nameOf(location *profile.Location) string { return location.Line[0].Function.Name }

func TestLargeWindowsKeepTheirTotals(t *testing.T) {
	for name, stackOf := range map[string]func(i int) (frames string, more bool){
		"samples": func(i int) (string, bool) { return fmt.Sprintf("a%d b%d", i%130, i/130), i < 16500 },
		"bytes":   func(i int) (string, bool) { return fmt.Sprint(strings.Repeat("f", 4000), i), i < 750 },
		// OTLP holds such stacks once, but Pyroscope repeats them and their names for each sample type.
		"waits": func(i int) (string, bool) { return fmt.Sprint(strings.Repeat("f", 4000), i), i < 300 },
	} {
		rows := []stackstest.Row{stackstest.Stack("main hot ext4`heavy", 1000)}
		cpu, waited := map[string]int64{"ext4": 10e9}, map[string]int64{}
		for i := 0; ; i++ {
			frames, more := stackOf(i)
			if !more {
				break
			}
			module := []string{"jbd2", "xfs"}[i%2]
			if frames += " " + module + "`f"; name == "waits" {
				rows, waited[module] = append(rows, stackstest.Wait(frames, time.Second).Times(1)), waited[module]+1e9
			} else {
				rows, cpu[module] = append(rows, stackstest.Stack(frames, 1)), cpu[module]+10e6
			}
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			byEveryRoute(t, usualLabels(), windowOf(rows...), func(t *testing.T, server *pyroscopetest.Server) {
				expectTotals(t, server, "cpu", "module", cpu)
				expectTotals(t, server, "off_cpu", "module", waited)
				if heavy := server.Stored()[0].Sample[0].Location; len(heavy) != 3 || nameOf(heavy[0]) != "heavy" {
					t.Errorf("the heaviest stack became %v", heavy)
				}
			})
		})
	}
}

func TestPullGivesUpLabelsLast(t *testing.T) {
	rows := []stackstest.Row{stackstest.Wait("main ext4`lock", time.Millisecond).WokenBy("janitor", "xfs`unlock")}
	for i := range 2200 {
		rows = append(rows, stackstest.Stack("main ext4`f", 1).With(schema.LabelSystemdUnit, fmt.Sprint(i, strings.Repeat("u", 1000))))
	}
	server := &pyroscopetest.Server{Now: stackstest.Start}
	must(0, server.HandOn(pprof.Pack(usualLabels().ForScraper(stackstest.Profile(rows...)))))
	expectTotals(t, server, "cpu", "module", map[string]int64{"ext4": 2200 * 10e6})
	// The one wait is all the time of its type, so it counts as heavy.
	expectTotals(t, server, "off_cpu", "waker", map[string]int64{"janitor": 1e6})
	units := server.Totals("cpu", schema.LabelSystemdUnit)
	if comments := server.Stored()[0].Comments; len(units) < 1000 || len(comments) != 1 || !strings.HasPrefix(comments[0], "warning: ") {
		t.Errorf("%d units are left, with the comments %q", len(units), comments)
	}
}

func TestShortenedWaitKeepsItsOwnLeaf(t *testing.T) {
	p := stackstest.Profile(stackstest.Wait("main", time.Second).WokenBy("janitor", "xfs`unlock"))
	if got := nameOf(foldToLeaf(p.Sample[0], truncatedRoot()).Location[0]); got != "__schedule" {
		t.Errorf("the leaf is %s", got)
	}
}

// Alloy waits only 3 s beyond the profile's length. The window is as many stacks as 256 busy CPUs give in 14 s at 19 Hz.
func BenchmarkForScraper(b *testing.B) {
	p, labels := stackstest.Profile(stackstest.Random(rand.New(rand.NewPCG(1, 2)), 256*14*19, 30)...), usualLabels()
	for b.Loop() {
		labels.ForScraper(p)
	}
}
