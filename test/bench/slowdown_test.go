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

// BenchmarkSlowdown resolves differences of under 1%. In each turn a fixed amount of work keeps both CPUs busy for about a
// quarter of a second under a tool, and is compared with the same work just before that tool starts and just after it ends.
// The row of a tool that does nothing shows the method's own error.
func BenchmarkSlowdown(b *testing.B) {
	testenv.NeedRoot(b)
	program := h.Workload(b, "load.c")
	work := func() float64 { return h.Command(b, program, "60", "2", "22", "0", "1000").Succeed().Numbers()[0] }
	for _, hz := range []string{"99", "999"} {
		names := []string{"nothing", "kprof", "perf dwarf"}
		tools := [][]string{{"env"}, {h.Kprof(b), "-a", "-F", hz}, {"perf", "record", "-o", "perf.data", "-a", "-F", hz, "--call-graph", "dwarf"}}
		percents := make([][]float64, len(tools))
		before := work()
		for start := time.Now(); time.Since(start) < 2**budget; {
			for _, i := range rand.Perm(len(tools)) {
				during := whileRunning(b, tools[i], work)
				after := work()
				percents[i], before = append(percents[i], 100*((before+after)/2/during-1)), after
			}
		}
		rows := [][]string{{"", "median", "95% interval"}}
		for i, name := range names {
			rows = append(rows, []string{name, spread(percents[i], "%.1f"), medianInterval(percents[i])})
		}
		printTable(fmt.Sprintf("two busy processes at %s Hz: slowdown in %% over %d turns", hz, len(percents[0])), rows)
	}
}

// whileRunning measures work under a tool, which is then killed, since its output is of no use.
func whileRunning(b *testing.B, command []string, work func() float64) float64 {
	tool := h.Command(b, command[0], slices.Concat(command[1:], pacer)...)
	tool.Env = append(tool.Env, "HOME="+tool.Dir)
	_, err := tool.StdinPipe()
	h.Must(b, err)
	tool.Begin()
	h.Eventually(b, tool.String(), func() bool { return strings.Contains(tool.Out.String(), "ready") })
	rate := work()
	h.Must(b, syscall.Kill(-tool.Process.Pid, syscall.SIGKILL))
	tool.Status()
	h.Must(b, os.RemoveAll(tool.Dir))
	return rate
}
