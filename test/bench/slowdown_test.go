package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/base/testenv"
	h "github.com/kprof/kprof/test/harness"
)

// BenchmarkSlowdown resolves differences of about 1%. In each turn a fixed amount of work keeps both CPUs busy for about a
// quarter of a second under a tool, and is compared with the same work just before that tool starts and just after it ends.
// The work runs twice under the tool, since kprof opens each binary when it is first sampled, and perf only in its report.
// The rows of a tool that does nothing show the method's own error.
func BenchmarkSlowdown(b *testing.B) {
	testenv.NeedRoot(b)
	program := h.Workload(b, "load.c")
	work := func() float64 { return h.Command(b, program, "60", "2", "22", "0", "1000").Succeed().Numbers()[0] }
	for _, hz := range []string{"99", "999"} {
		names := []string{"nothing", "kprof", "perf dwarf"}
		tools := [][]string{{"env"}, {h.Kprof(b), "-a", "-F", hz}, {"perf", "record", "-o", "perf.data", "-a", "-F", hz, "--call-graph", "dwarf"}}
		percents := make([][2][]float64, len(tools))
		before := work()
		for start := time.Now(); time.Since(start) < 2**budget; {
			for _, i := range rand.Perm(len(tools)) {
				during := whileRunning(b, tools[i], work)
				after := work()
				for run, rate := range during {
					percents[i][run] = append(percents[i][run], 100*((before+after)/2/rate-1))
				}
				before = after
			}
		}
		rows := [][]string{{"", "first run", "95% interval", "second run", "95% interval"}}
		for i, name := range names {
			first, second := percents[i][0], percents[i][1]
			rows = append(rows, []string{name, spread(first, "%.1f"), medianInterval(first), spread(second, "%.1f"), medianInterval(second)})
		}
		printTable(fmt.Sprintf("two busy processes at %s Hz: slowdown in %% over %d turns", hz, len(percents[0][0])), rows)
	}
}

// whileRunning measures work twice under a tool, which is then killed, since its output is of no use.
func whileRunning(b *testing.B, command []string, work func() float64) [2]float64 {
	tool := h.Command(b, command[0], slices.Concat(command[1:], pacer)...)
	tool.Env = append(tool.Env, "HOME="+tool.Dir)
	_, err := tool.StdinPipe()
	h.Must(b, err)
	tool.Begin()
	h.Eventually(b, tool.String(), func() bool { return strings.Contains(tool.Out.String(), "ready") })
	rates := [2]float64{work(), work()}
	h.Must(b, syscall.Kill(-tool.Process.Pid, syscall.SIGKILL))
	tool.Status()
	h.Must(b, os.RemoveAll(tool.Dir))
	return rates
}
