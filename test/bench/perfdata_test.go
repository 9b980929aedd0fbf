package bench

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/base/testenv"
	h "github.com/kprof/kprof/test/harness"
)

// BenchmarkPerfData converts DWARF recordings of 200 MB, in turns with perf report.
func BenchmarkPerfData(b *testing.B) {
	testenv.NeedRoot(b)
	const python = "import json, re, time\nwhile time.process_time() < 6: sorted(re.findall(r'\\w+', json.dumps([{'a': i} for i in range(999)])))"
	for name, command := range map[string][]string{"25 frames of C": {h.Workload(b, "cpu.c"), "deep", "6", "25"}, "Python": {"python3", "-c", python}} {
		dir := b.TempDir()
		metered(b, dir, append([]string{"perf", "record", "-o", "perf.data", "-e", "cpu-clock", "-F", "4000", "--call-graph", "dwarf"}, command...)...).Succeed()
		recording, err := os.Stat(dir + "/perf.data")
		h.Must(b, err)
		convert := []string{h.Kprof(b), "convert", "perf.data", "-o", "out.pb.gz"}
		readers := []struct {
			name    string
			command []string
		}{
			{"perf report --no-inline", []string{"perf", "report", "--stdio", "--no-inline"}},
			{"perf report", []string{"perf", "report", "--stdio"}},
			{"kprof convert", convert},
			{"kprof convert, with no cache of the kernel", append([]string{"env", "KPROF_CACHE=off"}, convert...)},
		}
		walls, speeds, cpus, peaks := make([][]float64, len(readers)), make([][]float64, len(readers)), make([][]float64, len(readers)), make([][]float64, len(readers))
		for turn := range *repeats {
			for i, reader := range readers {
				var c cost
				start := time.Now()
				c.add(b, metered(b, dir, reader.command...).Succeed())
				walls[i], cpus[i], peaks[i] = append(walls[i], time.Since(start).Seconds()), append(cpus[i], c.cpu), append(peaks[i], c.megabytes)
				speeds[i] = append(speeds[i], walls[0][turn]/walls[i][turn])
			}
		}
		rows := [][]string{{"", "seconds", "times as fast", "CPU s", "peak MB"}}
		for i, reader := range readers {
			rows = append(rows, []string{reader.name, spread(walls[i], "%.2f"), spread(speeds[i], "%.1f"), spread(cpus[i], "%.2f"), spread(peaks[i], "%.0f")})
		}
		printTable(fmt.Sprintf("%s, %d MB", name, recording.Size()/1e6), rows)
	}
}
