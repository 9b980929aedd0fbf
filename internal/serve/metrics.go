package serve

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/kprof/kprof/internal/serve/export"
)

// exposition writes Prometheus's text format. It is written here because the client library's init would slow
// every start of kprof.
type exposition struct {
	bytes.Buffer
	name string
}

// family begins a metric, whose name says whether it is a counter.
func (e *exposition) family(name, help string) *exposition {
	kind := "gauge"
	if strings.HasSuffix(name, "_total") {
		kind = "counter"
	}
	e.name = name
	fmt.Fprintf(e, "# HELP %[1]s %[2]s\n# TYPE %[1]s %[3]s\n", name, help, kind)
	return e
}

// series writes one value of the current family. The labels alternate between a name and its value.
func (e *exposition) series(value float64, labels ...string) {
	e.WriteString(e.name)
	separator := "{"
	for pair := range slices.Chunk(labels, 2) {
		fmt.Fprintf(e, `%s%s="%s"`, separator, pair[0], labelEscaper.Replace(pair[1]))
		separator = ","
	}
	if len(labels) > 0 {
		e.WriteString("}")
	}
	fmt.Fprintln(e, "", strconv.FormatFloat(value, 'f', -1, 64))
}

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func (s *server) serveMetrics(w http.ResponseWriter, _ *http.Request) {
	var e exposition
	s.totals.expose(&e)
	exposeQueues(&e, s.queues)
	e.family("kprof_profile_requests", "Requests for a profile that are under way.").series(float64(len(s.pulls)))
	exposeProcess(&e)
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = e.WriteTo(w)
}

func (t *totals) expose(e *exposition) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.counts.expose(e)
	e.family("kprof_windows_total", "Windows that have ended.").series(float64(t.windows))
	e.family("kprof_samples_total", "Samples in those windows.").series(float64(t.samples))
	e.family("kprof_lost_samples_total", "Ticks that gave no sample.").series(float64(t.lostSamples))
	e.family("kprof_lost_off_cpu_seconds_total", "Waiting time lost because kprof fell behind.").series(t.lostWaitTime.Seconds())
	e.family("kprof_user_stacks_total", "User stacks, by whether they were followed to their end.")
	e.series(float64(t.completeStacks), "outcome", "whole")
	e.series(float64(t.truncatedStacks), "outcome", "truncated")
}

func exposeQueues(e *exposition, queues []*export.Queue) {
	counts := make([]export.Counts, len(queues))
	for i, queue := range queues {
		counts[i] = queue.Counts()
	}
	each := func(pick func(export.Counts) uint64, labels ...string) {
		for i, queue := range queues {
			e.series(float64(pick(counts[i])), append([]string{"destination", queue.Name()}, labels...)...)
		}
	}
	e.family("kprof_export_windows_total", "Windows delivered.")
	each(func(c export.Counts) uint64 { return c.Delivered })
	e.family("kprof_export_failures_total", "Attempts at delivery that failed.")
	each(func(c export.Counts) uint64 { return c.Failures })
	e.family("kprof_export_dropped_windows_total", "Windows given up on, in whole or in part.")
	each(func(c export.Counts) uint64 { return c.Refused }, "reason", "refused")
	each(func(c export.Counts) uint64 { return c.Overflow }, "reason", "queue_full")
	each(func(c export.Counts) uint64 { return c.Expired }, "reason", "too_old")
	e.family("kprof_export_queued_windows", "Windows waiting to be delivered.")
	each(func(c export.Counts) uint64 { return uint64(c.Queued) })
	e.family("kprof_export_queued_bytes", "Memory that the waiting windows take.")
	each(func(c export.Counts) uint64 { return uint64(c.QueuedBytes) })
}

func exposeProcess(e *exposition) {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil {
		e.family("process_cpu_seconds_total", "CPU time that kprof's process has used.").series(time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds())
	}
	var virtual, resident int
	statm, _ := os.ReadFile("/proc/self/statm")
	if _, err := fmt.Sscan(string(statm), &virtual, &resident); err == nil {
		e.family("process_resident_memory_bytes", "kprof's resident memory.").series(float64(resident * os.Getpagesize()))
	}
	if open, err := os.ReadDir("/proc/self/fd"); err == nil {
		e.family("process_open_fds", "kprof's open file descriptors.").series(float64(len(open)))
	}
}
