package record

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/base/testenv"
	h "github.com/kprof/kprof/test/harness"
)

// inFolder prepares a program that has a folder as its home, where perf keeps its cache.
func inFolder(t *testing.T, dir, program string, args ...string) *h.Process {
	testenv.NeedRoot(t)
	p := h.Command(t, program, args...)
	p.Dir, p.Env = dir, append(p.Env, "HOME="+dir)
	return p
}

func perfRecord(t *testing.T, dir string, args ...string) *h.Process {
	return inFolder(t, dir, "perf", append([]string{"record", "-o", "perf.data", "--no-bpf-event", "-F", "2000"}, args...)...)
}

// convertPerfData converts a folder's perf.data, and returns kprof's messages too.
func convertPerfData(t *testing.T, dir string) (h.Stacks, string) {
	kprof := inFolder(t, dir, h.Kprof(t), "convert", "perf.data", "--no-lines", "-o", "cpu.pb.gz")
	return kprof.Profile(), kprof.Err.String()
}

func TestPerfDataHasPerfsSamples(t *testing.T) {
	const complete = `^_start;.*;main;(descend;){5}leaf`
	for name, test := range map[string]struct {
		flags, stack string
	}{
		"dwarf":            {"-e cpu-clock --call-graph dwarf", complete},
		"compressed, pipe": {"-e cpu-clock --call-graph dwarf -z -o -", complete},
		"threads":          {"-e cpu-clock --call-graph dwarf -z --threads --buildid-mmap", complete},
		"frame pointers":   {"-e cpu-clock,page-faults,kmem:kmalloc,syscalls:sys_enter_clock_gettime -g", `^\[truncated\];.*;main;(descend;){5}leaf`},
		"group":            {"-e {cpu-clock,page-faults}:S", `^\[truncated\];leaf$`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, program := t.TempDir(), h.Workload(t, "cpu.c")
			if strings.HasSuffix(test.flags, "-g") {
				program = h.Workload(t, "cpu.c", "-fno-omit-frame-pointer")
			}
			// The workload's output must stay out of a piped recording.
			args := append(strings.Fields(test.flags), "sh", "-c", `exec "$0" deep 0.1 5 >/dev/null`, program)
			if piped := perfRecord(t, dir, args...).Succeed().Out.String(); piped != "" {
				h.Must(t, os.WriteFile(filepath.Join(dir, "perf.data"), []byte(piped), 0o600))
			}
			all, _ := convertPerfData(t, dir)
			script := inFolder(t, dir, "perf", "script", "-i", "perf.data", "-F", "tid", "--hide-call-graph").Succeed()
			if want := len(strings.Fields(script.Out.String())); int(all.Total()) != want {
				t.Errorf("there are %.0f samples, and perf has %d", all.Total(), want)
			}
			ticks := all.Where("comm", "cpu").InUserMode().Filter(func(row h.Stack) bool { return row.Value[1] > 0 })
			ticks.ExpectMostly(t, test.stack, 0.9)
		})
	}
}

func TestPerfDataOfAProgramThatWasRebuilt(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	program := h.Copy(t, h.Workload(t, "kernel.c"), filepath.Join(dir, "app"))
	perfRecord(t, dir, "-e", "cpu-clock", "--call-graph", "dwarf", "--buildid-all", program, "files", "0.2", dir).Succeed()
	h.Must(t, os.Remove(program))
	h.Copy(t, h.Workload(t, "cpu.c"), program)

	all, _ := convertPerfData(t, dir)
	all.ExpectMostly(t, `^_start;.*;main;churn_files;`, 0.8)
	all.ExpectShare(t, "in a system call", all.Matching(`do_syscall_64|el0_svc`).Where("context", "task"), 0.3)
	h.ExpectText(t, inFolder(t, dir, h.Kprof(t), "annotate", "churn_files", "perf.data").Succeed().Out.String(), `(call|bl) .*unlink`)

	h.Must(t, os.RemoveAll(filepath.Join(dir, ".debug")))
	all, messages := convertPerfData(t, dir)
	all.Matching(`\bmain\b`).ExpectNone(t, "names from another build")
	h.ExpectText(t, messages, `/app has no names, because the file here is of another build`)
}

// A pipe has no build IDs, and no time of writing.
func TestPipedPerfDataOfAProgramThatWasJustWrittenOver(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	other, err := os.ReadFile(h.Workload(t, "cpu.c", "-Dleaf=renamed"))
	h.Must(t, err)
	program := h.Copy(t, h.Workload(t, "cpu.c"), filepath.Join(dir, "app"))
	piped := perfRecord(t, dir, "-e", "cpu-clock", "-o", "-", program, "deep", "0.1", "5").Succeed().Out.String()
	ended := time.Now()
	report := func() string {
		kprof := inFolder(t, dir, h.Kprof(t), "report", "--no-lines", "--by", "function", "-")
		kprof.Stdin = strings.NewReader(piped)
		return kprof.Succeed().Out.String()
	}
	h.ExpectText(t, report(), `\bleaf +app\b`)
	h.Must(t, os.WriteFile(program, other, 0o700))
	h.Must(t, os.Chtimes(program, ended, ended))
	h.ExpectText(t, report(), `/app has no names`)
}

func TestPerfDataThatWasKilled(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	perf := perfRecord(t, dir, "-e", "cpu-clock", "--call-graph", "dwarf", h.Workload(t, "cpu.c"), "deep", "60", "5").Begin()
	h.Eventually(t, "samples", func() bool {
		info, err := os.Stat(filepath.Join(dir, "perf.data"))
		return err == nil && info.Size() > 1<<20
	})
	h.Must(t, syscall.Kill(-perf.Process.Pid, syscall.SIGKILL))
	perf.Status()
	all, messages := convertPerfData(t, dir)
	all.ExpectMostly(t, `^_start;.*;main;(descend;){5}leaf`, 0.8)
	h.ExpectText(t, messages, "perf was killed")

	// Another user needs no privilege to read it, even from a pipe.
	contents, err := os.ReadFile(filepath.Join(dir, "perf.data"))
	h.Must(t, err)
	report := inFolder(t, "/", h.Kprof(t), "report", "--no-lines", "--by", "function", "-")
	report.Stdin, report.SysProcAttr.Credential = bytes.NewReader(contents), &syscall.Credential{Uid: 65534, Gid: 65534}
	h.ExpectText(t, report.Succeed().Out.String(), `\bleaf +cpu\b`)
}
