package serve

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/test/harness"
)

// watch serves profiles of a process that works until the test ends.
func watch(t *testing.T, args ...string) *server {
	t.Helper()
	testenv.NeedRoot(t)
	harness.Kprof(t)
	load := harness.Command(t, harness.Workload(t, "cpu.c"), "split", "600").Begin()
	return start(t, append([]string{"-F", "499", "--window", "1s", "-p", load.PID()}, args...)...)
}

func (s *server) awaitMetric(prefix string, least float64) {
	s.t.Helper()
	harness.Eventually(s.t, fmt.Sprint(prefix, " to reach ", least), func() bool {
		time.Sleep(50 * time.Millisecond)
		return s.metric(prefix) >= least
	})
}

// kept reads the files of --dir profiles, and checks that each begins where the last one ended.
func (s *server) kept() (windows []harness.Stacks, total float64) {
	paths, _ := filepath.Glob(s.Dir + "/profiles/*")
	for i, path := range paths {
		data, err := os.ReadFile(path)
		harness.Must(s.t, err)
		windows = append(windows, harness.Parse(s.t, data))
		total += windows[i].Total()
		if last := windows[max(i-1, 0)].Profile; i > 0 && last.TimeNanos+last.DurationNanos != windows[i].Profile.TimeNanos {
			s.t.Errorf("%s does not begin where the window before it ended", path)
		}
	}
	return windows, total
}

func TestWindowsHoldEverySampleOnce(t *testing.T) {
	t.Parallel()
	testenv.NeedRoot(t)
	harness.Kprof(t)
	// The load waits for a line, so that all its CPU time falls within the recording.
	load := harness.Command(t, "sh", "-c", `read -r _ && exec "$0" split 2.5`, harness.Workload(t, "cpu.c"))
	gate, err := load.StdinPipe()
	harness.Must(t, err)
	s := start(t, "-F", "499", "--window", "1s", "-p", load.Begin().PID(), "--dir", "profiles", "--label", "env=test")
	s.get("/healthz")
	timer := harness.StartTimer(t, 499)
	fmt.Fprintln(gate)

	// A pull spans all the windows, on the same sampler, and ends early with the load.
	pulled := harness.Parse(t, s.get("/debug/pprof/profile?seconds=300"))
	s.Succeed()
	windows, total := s.kept()
	if len(windows) < 3 || windows[0].Comment("label") != "env=test" {
		t.Fatalf("%d windows, the first with %q", len(windows), windows[0].Profile.Comments)
	}
	harness.ExpectNear(t, "CPU time in the windows", total/499, timer.Ticks().Of(load.Succeed().PID()).Seconds(), 0.15)
	if pulled.Total() > total || pulled.Total() < 0.8*total {
		t.Errorf("the pull has %v samples and the windows %v", pulled.Total(), total)
	}
	report := harness.Command(t, harness.Kprof(t), "report", s.Dir+"/profiles", "--since", "10m", "--by", "function")
	harness.ExpectText(t, report.Succeed().Out.String(), `seventy`)
}

func TestSIGTERMFlushesTheLastWindow(t *testing.T) {
	t.Parallel()
	pyroscope := newReceiver(t)
	s := watch(t, "--window", "10m", "--dir", "profiles", "--pyroscope", pyroscope.URL)
	s.get("/debug/pprof/profile?seconds=1")
	s.stop()
	windows, total := s.kept()
	if len(windows) != 1 || total == 0 || pyroscope.total() != total {
		t.Errorf("%d files with %v samples, and %v pushed", len(windows), total, pyroscope.total())
	}
}

func TestOverlappingPullsAndGoToolPprof(t *testing.T) {
	t.Parallel()
	s := watch(t)
	var pulls sync.WaitGroup
	bodies := make([][]byte, 3)
	for i := range bodies {
		pulls.Go(func() { bodies[i], _, _ = fetch(fmt.Sprint(s.url, "/debug/pprof/profile?seconds=", i+1)) })
	}
	top := testenv.Run(t, "env", "PPROF_TMPDIR="+t.TempDir(), "go", "tool", "pprof", "-top", "-tagfocus=module=user", s.url+"/debug/pprof/profile?seconds=1")
	harness.ExpectText(t, top, `(?s)Type: cpu.*seventy`)
	pulls.Wait()
	for i, body := range bodies {
		pulled := harness.Parse(t, body)
		pulled.ExpectMostly(t, `main;split;(seventy|thirty)`, 0.9)
		if length := time.Duration(pulled.Profile.DurationNanos); length < time.Duration(i+1)*time.Second {
			t.Errorf("asked for %d s, got %v", i+1, length)
		}
	}
	harness.ExpectText(t, string(s.get("/")), `(?is)^<!doctype html>.*seventy`)
}

func TestSlowClientIsCutOff(t *testing.T) {
	t.Parallel()
	s := watch(t, "-F", "19")
	connection, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
	harness.Must(t, err)
	defer connection.Close()
	fmt.Fprint(connection, "GET /metrics HTTP/1.1\r\n")
	// Meanwhile a pull outlasts the time that reading a request may take.
	harness.Parse(t, s.get("/debug/pprof/profile?seconds=6"))
	harness.Must(t, connection.SetDeadline(time.Now().Add(time.Minute)))
	if answer, err := io.ReadAll(connection); err != nil || strings.Contains(string(answer), "kprof_") {
		t.Errorf("%v: %s", err, answer)
	}
}

func TestPortInUse(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	defer taken.Close()
	second := harness.Command(t, harness.Kprof(t), "serve", "--listen", taken.Addr().String())
	if second.Status() != 1 {
		t.Errorf("status %d", second.Status())
	}
	harness.ExpectText(t, second.Err.String(), `^kprof: \S+ is in use.*--listen\n$`)
}
