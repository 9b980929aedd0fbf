package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	runtimepprof "runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kprof/kprof/internal/base/outfile"
	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/formats/input"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
	"github.com/kprof/kprof/internal/view/wording"
)

var everyGrouping = []string{"module", "subsystem", "function", "process", "callsite"}

// writeFixture is the script command "fixture KIND FILE", which makes up a profile.
func writeFixture(ts *testscript.TestScript, _ bool, args []string) {
	p := stackstest.Profile(stackstest.Mixed()...)
	write := p.Write
	switch args[0] {
	case "mixed":
	case "uncompressed":
		write = p.WriteUncompressed
	case "hostile":
		write = stackstest.Profile(stackstest.HostileRows()...).Write
	case "caused":
		write = stackstest.Caused().Write
	case "events":
		write = stackstest.Events().Write
	case "stalls":
		write = stackstest.Stalls().Write
	case "empty":
		write = stackstest.Profile().Write
	case "faults":
		p.SampleType[1].Type, p.SampleType[1].Unit, p.DefaultSampleType = "page-faults", "count", "page-faults"
		ts.Check(p.ScaleN([]float64{1, 1e-5, 1}))
	case "later":
		// An hour on, after a reboot, for twice as long at twice the frequency. Only jbd2 has changed: it takes three times the CPU.
		rows := stackstest.Mixed()
		for i := range rows {
			rows[i].Samples, rows[i].Waited = 4*rows[i].Samples, 2*rows[i].Waited
		}
		rows[2].Samples *= 3
		write = stackstest.Recording{Start: stackstest.Start.Add(time.Hour), Duration: 20 * time.Second, Frequency: 200, Base: 0x5000}.Profile(rows...).Write
	case "cut":
		var whole strings.Builder
		ts.Check(p.Write(&whole))
		write = func(w io.Writer) error { _, err := io.WriteString(w, whole.String()[:whole.Len()/2]); return err }
	default:
		ts.Fatalf("no fixture %q", args[0])
	}
	ts.Check(outfile.Write(ts.MkAbs(args[1]), write))
}

// runView runs the kprof that testscript.Main has put on the path.
func runView(t *testing.T, args ...string) string {
	t.Helper()
	return testenv.Run(t, "kprof", args...)
}

func viewJSON[T any](t *testing.T, args ...string) (out T) {
	t.Helper()
	if err := json.Unmarshal([]byte(runView(t, append(args, "--json")...)), &out); err != nil {
		t.Fatal(err)
	}
	return out
}

// totalsOf adds profiles up with none of the views' code.
func totalsOf(t *testing.T, paths ...string) (total stacks.Weight, seconds float64) {
	t.Helper()
	for _, path := range paths {
		p, err := input.Open(path, input.Options{})
		if err != nil {
			t.Fatal(err)
		}
		seconds += float64(p.DurationNanos) / 1e9
		for sample := range p.All() {
			values := append(slices.Clone(sample.Value), 0)
			total.Add(stacks.Weight{Samples: values[0], On: values[1], Off: values[2]})
		}
	}
	return total, seconds
}

// checkEveryView checks that each view of a file or folder adds up to the profiles in it.
func checkEveryView(t *testing.T, input string, value stacks.Value, files ...string) {
	total, seconds := totalsOf(t, files...)
	want, flag := value.Of(total), "--value="+string(value)
	check := func(view string, got, want int64) {
		t.Helper()
		if got != want || want == 0 {
			t.Errorf("%s %s: %d, want %d", view, flag, got, want)
		}
	}
	for _, by := range everyGrouping {
		var self int64
		for _, row := range viewJSON[struct{ Rows []struct{ Self, Total int64 } }](t, "report", input, flag, "--by", by).Rows {
			self += row.Self
			if row.Total > want {
				t.Errorf("report --by %s %s: a total of %d is more than all %d", by, flag, row.Total, want)
			}
		}
		check("report --by "+by, self, want)

		type change struct{ Self struct{ New, Change float64 } }
		rate, rows := 0.0, viewJSON[struct{ Rows []change }](t, "diff", input, input, flag, "--by", by).Rows
		for _, row := range rows {
			rate += row.Self.New + math.Abs(row.Self.Change)
		}
		// Rates are rounded to three places.
		if math.Abs(rate-float64(want)/seconds) > 0.001*float64(len(rows)) {
			t.Errorf("diff --by %s %s: %f a second, want %f", by, flag, rate, float64(want)/seconds)
		}
	}

	var folded int64
	for line := range strings.Lines(runView(t, "flame", input, flag, "--format", "folded")) {
		count, _ := strconv.ParseInt(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 10, 64)
		folded += count
	}
	if value == stacks.CPU {
		check("folded", folded, total.Samples)
	} else {
		check("folded", folded, want/1000)
	}

	root := "<title>all: " + wording.Amount(stacks.Measure{Unit: stacks.Nanoseconds}, float64(want)) + " of "
	if !strings.Contains(runView(t, "flame", input, flag, "--format", "svg", "-o", "-"), root) {
		t.Errorf("svg %s lacks %q", flag, root)
	}
	check("html", pageTotal(t, runView(t, "flame", input, flag, "-o", "-")), want)
}

// pageTotal adds up the stacks in a web page's data by the value that it opens on, as internal/view/flame/tracks.go lays them out.
func pageTotal(t *testing.T, page string) (total int64) {
	t.Helper()
	var data struct {
		Value  string
		Values []struct {
			Value   string
			On, Off int
		}
		Tracks []struct{ Amounts []int64 }
	}
	if err := json.Unmarshal([]byte(regexp.MustCompile(`"application/json">([^<]*)<`).FindStringSubmatch(page)[1]), &data); err != nil {
		t.Fatal(err)
	}
	for _, value := range data.Values {
		for i, track := range data.Tracks {
			for _, amount := range track.Amounts {
				if value.Value == data.Value && (i == value.On || i == value.Off) {
					total += amount
				}
			}
		}
	}
	return total
}

// checkModules checks that a module's row, overview and page agree on its total.
func checkModules(t *testing.T, input string) {
	type row struct {
		Name  string
		Total int64
	}
	graphs := t.TempDir()
	runView(t, "flame", input, "--value=wall", "--split", graphs)
	for _, module := range viewJSON[struct{ Rows []row }](t, "report", input, "--value=wall").Rows {
		overview := viewJSON[struct {
			Last    []row `json:"last_functions"`
			Entries []row `json:"entry_points"`
			Users   []row
		}](t, "report", input, "--value=wall", "--module", module.Name)
		for _, answers := range [][]row{overview.Last, overview.Entries, overview.Users} {
			var sum int64
			for _, answer := range answers {
				sum += answer.Total
			}
			if sum != module.Total {
				t.Errorf("%s: a table of its overview has %d, want %d", module.Name, sum, module.Total)
			}
		}
		if strings.Contains(module.Name, ":") {
			continue
		}
		page, err := os.ReadFile(filepath.Join(graphs, module.Name+".html"))
		if err != nil {
			t.Fatal(err)
		}
		if got := pageTotal(t, string(page)); got != module.Total {
			t.Errorf("%s: its page has %d, want %d", module.Name, got, module.Total)
		}
	}
}

func TestViewsConserveTotals(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random, dir := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
			var files []string
			for i := range 1 + random.IntN(3) {
				recording := stackstest.Recording{Duration: time.Duration(1e6 + random.IntN(1e11)), Frequency: 1 + random.Int64N(999)}
				rows := append(stackstest.Random(random, 20+random.IntN(200), 2+random.IntN(30)), stackstest.Stack("", 1))
				files = append(files, filepath.Join(dir, fmt.Sprint(i, ".pb.gz")))
				if err := outfile.Write(files[i], recording.Profile(rows...).Write); err != nil {
					t.Fatal(err)
				}
			}
			checkEveryView(t, dir, []stacks.Value{stacks.CPU, stacks.OffCPU, stacks.Wall}[seed%3], files...)
			checkModules(t, dir)
		})
	}
}

// Each release that changes the profile's format adds a profile here, and none is ever replaced.
func TestViewsOpenStoredProfiles(t *testing.T) {
	paths, _ := filepath.Glob("testdata/profiles/ledger-*.pb.gz")
	if len(paths) == 0 {
		t.Fatal("no stored profile")
	}
	for _, path := range paths {
		checkEveryView(t, path, stacks.CPU, path)
		checkEveryView(t, path, stacks.OffCPU, path)
		checkModules(t, path)
		for args, want := range map[string]string{
			"":                              `ext4 +built-in +Fourth Extended Filesystem`,
			"--module ext4":                 `(?s)ext4_sync_file +__x64_sys_fdatasync\n.* ledger +sync_journal +fdatasync\n`,
			"--module ext4 --value off-cpu": `░ +ledger +sync_journal +fdatasync\n`,
			"--by callsite":                 `apply_entries\+0xe/0x15 +checksum +ledger +ledger.c:39\n`,
			"--by subsystem":                `drivers/virtio\n`,
		} {
			if out := runView(t, append([]string{"report", path}, strings.Fields(args)...)...); !regexp.MustCompile(want).MatchString(out) {
				t.Errorf("report %s lacks %q:\n%s", args, want, out)
			}
		}
	}
}

func spinFor(cpu time.Duration) {
	used := func() time.Duration {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return time.Duration(usage.Utime.Nano())
	}
	for end := used() + cpu; used() < end; {
		for range 10_000 {
			rand.Uint64()
		}
	}
}

func TestViewsOpenGoProfiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "go.pprof")
	if err := outfile.Write(path, func(w io.Writer) error {
		defer runtimepprof.StopCPUProfile()
		defer spinFor(300 * time.Millisecond)
		return runtimepprof.StartCPUProfile(w)
	}); err != nil {
		t.Fatal(err)
	}
	checkEveryView(t, path, stacks.CPU, path)
	if out := runView(t, "report", path, "--by", "function"); !strings.Contains(out, ".spinFor ") || !strings.Contains(out, "at 100 Hz") {
		t.Errorf("got:\n%s", out)
	}
}
