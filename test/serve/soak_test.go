package serve

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/kprof/kprof/test/harness"
)

var soakTime = flag.Duration("soak", 20*time.Minute, "how long BenchmarkSoak runs")

// Each round runs a new binary for 60 ms of CPU, deletes it, and runs ten short processes.
const churn = `i=0
while :; do
	i=$((i + 1))
	cp "$1" churn-$i && ./churn-$i split 0.06 >/dev/null && rm churn-$i
	for _ in 0 1 2 3 4 5 6 7 8 9; do /bin/true; done
	sleep 0.4
done`

// Two compilers at a time take whatever CPU is left.
const builds = `while :; do ls "$1"/*.c | nice -n 19 xargs -P 2 -n 1 sh -c 'gcc -O2 -g -w -shared -fPIC $0 -o $$.so 2>/dev/null; rm -f $$.so'; done`

type footprint struct {
	at                                time.Time
	megabytes, cpu, files, deadImages float64
}

func (s *server) footprint() footprint {
	maps, err := os.ReadFile("/proc/" + s.PID() + "/maps")
	harness.Must(s.t, err)
	return footprint{
		time.Now(), s.metric("process_resident_memory_bytes") / 1e6, s.metric("process_cpu_seconds_total"),
		s.metric("process_open_fds"), float64(strings.Count(string(maps), "/churn-")),
	}
}

// BenchmarkSoak runs two servers on a machine full of builds and churn: one keeps files, and one has every destination.
//
//	go test ./test/serve -run '^$' -bench Soak -benchtime 1x -timeout 30m -v
func BenchmarkSoak(b *testing.B) {
	sink := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/x-protobuf")
	}))
	defer sink.Close()
	harness.Kprof(b)
	harness.Command(b, "sh", "-c", builds, "sh", harness.Root()+"/test/workloads").Begin()
	harness.Command(b, "sh", "-c", churn, "sh", harness.Workload(b, "cpu.c")).Begin()
	files := []string{"--dir", "profiles", "--keep", "5m"}
	names := []string{"files", "all"}
	servers := []*server{start(b, files...), start(b, append(files, "--pyroscope", sink.URL, "--otlp", sink.URL)...)}

	const steps = 20
	history := make([][]footprint, len(servers))
	for step := range steps {
		time.Sleep(*soakTime / steps)
		for i, s := range servers {
			now := s.footprint()
			history[i] = append(history[i], now)
			fmt.Printf("%2d %-8s %5.1f MB %6.2f s of CPU %3.0f files %4.0f deleted binaries %6.0f samples\n",
				step+1, names[i], now.megabytes, now.cpu, now.files, now.deadImages, s.metric("kprof_samples_total"))
		}
	}
	for i, s := range servers {
		half, end := history[i][steps/2-1], history[i][steps-1]
		report := func(value float64, unit string) { b.ReportMetric(value, names[i]+"-"+unit) }
		report(s.peakMegabytes(), "peak-MB")
		report(half.megabytes, "halfway-MB")
		report(end.megabytes, "end-MB")
		report(100*(end.cpu-history[i][0].cpu)/end.at.Sub(history[i][0].at).Seconds(), "%CPU")
		report(end.files, "files")
		report(end.deadImages, "deleted-binaries")
		report(s.metric("kprof_lost_samples_total"), "lost")
		s.stop()
	}
	b.ReportMetric(0, "ns/op")
}

func (s *server) peakMegabytes() float64 {
	status, err := os.ReadFile("/proc/" + s.PID() + "/status")
	harness.Must(s.t, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, err = fmt.Sscan(rest, &kibibytes)
	harness.Must(s.t, err)
	return kibibytes * 1024 / 1e6
}
