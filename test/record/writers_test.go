package record

import (
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	h "github.com/kprof/kprof/test/harness"
)

// These match what kworkers do for the writers, in recordings with and without causes.
// No marker may follow, since the same functions also lie on the root side of the work that they queue.
const (
	compression   = `;compress_file_range[^[]*$`
	ext4Writeback = `;wb_workfn;[^[]*;ext4_(do_)?writepages[^[]*$`
)

func mountCompressed(t *testing.T) string { return h.Mount(t, "btrfs", "compress-force=zstd") }

// writing returns a command that runs a script with a folder as $0. The script has writers.c as the programs much,
// little, both and syncer, and cpu.c as bystander.
func writing(t *testing.T, folder, script string) []string {
	programs := t.TempDir()
	for _, name := range []string{"much", "little", "both", "syncer"} {
		h.Must(t, os.Symlink(h.Workload(t, "writers.c"), filepath.Join(programs, name)))
	}
	h.Must(t, os.Symlink(h.Workload(t, "cpu.c"), filepath.Join(programs, "bystander")))
	return []string{"sh", "-ec", `PATH=$1:$PATH; ` + script, folder, programs}
}

func recordCauses(t *testing.T, command []string, flags ...string) h.Stacks {
	return h.Record(t, slices.Concat(flags, []string{"--causes", "--no-lines", "-F", "4999", "--"}, command)...).Profile().By("cpu")
}

// machine is the reference for amounts of work: a recording of the whole machine that follows no causes.
// Recordings that run at once have different frequencies, or their ticks would keep step.
// They are high, so that sampling error is far less than the ten points that the tests allow.
var machine = []string{"-a", "-F", "4801"}

var lossWarnings = regexp.MustCompile(`.* lost .*\n`)

// watch starts a recording for each list of flags, and returns a function that ends them all at once.
func watch(t *testing.T, flagLists ...[]string) (end func() []h.Stacks) {
	var runs []*h.Process
	for _, flags := range flagLists {
		runs = append(runs, h.Record(t, slices.Concat(flags, []string{"--no-lines", "--", "sh", "-c", "echo 1; exec sleep 600"})...).Begin())
	}
	for _, run := range runs {
		awaitOutput(t, run, "1")
	}
	return func() (profiles []h.Stacks) {
		for _, run := range runs {
			h.Must(t, run.Process.Signal(syscall.SIGTERM))
		}
		for _, run := range runs {
			profiles = append(profiles, run.Profile().By("cpu"))
			t.Log(strings.Join(run.Args[1:], " "), "\n", strings.Join(lossWarnings.FindAllString(run.Err.String(), -1), ""))
		}
		return profiles
	}
}

// expectThreeToOne fails unless the first part is 75% of the two, within ten points.
func expectThreeToOne(t *testing.T, much, little h.Stacks) {
	t.Helper()
	share := much.Total() / (much.Total() + little.Total())
	t.Logf("the split is %.1f:%.1f", 100*share, 100-100*share)
	if near := math.Abs(share-0.75) <= 0.1; !near {
		t.Errorf("the split is not 75:25 within ten points:%v%v", much, little)
	}
}

// expectFound fails unless the time that has the right cause is at least 90% of the reference's, and not far above it.
func expectFound(t *testing.T, found, whole float64) {
	t.Helper()
	t.Logf("%.3f s of the reference's %.3f s (%.1f%%) have the right cause", found, whole, 100*found/whole)
	if whole < 0.05 || found < 0.9*whole || found > 1.2*whole {
		t.Error("want 90% to 120%, of at least 0.05 s")
	}
}
