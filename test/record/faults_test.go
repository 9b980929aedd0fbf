package record

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cilium/ebpf"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/sampler"
	h "github.com/kprof/kprof/test/harness"
)

func TestRefusals(t *testing.T) {
	t.Parallel()
	cases := map[string]string{
		"-p 4194303":                   `there is no process 4194303`,
		"--cgroup /no/such":            `cgroup`,
		"-F 100000000":                 `above the kernel's limit.*perf_event_max_sample_rate`,
		"-C 8000":                      `CPU 8000 is not online`,
		"-- no-such-command":           `no-such-command is not found`,
		"-- /etc/passwd":               `cannot be run`,
		"-o /no/such/x -- touch began": `the folder /no/such does not exist`,
		"--kallsyms /etc/passwd":       `/etc/passwd`,
	}
	if cycles, _ := sampler.NamedEvent("cycles"); sampler.ProbeEvent(cycles) != nil {
		cases["-e cycles"] = `no PMU.*use -e cpu-clock`
	}
	for args, want := range cases {
		run := h.Record(t, strings.Fields(args)...)
		if status := run.Status(); status != 1 {
			t.Errorf("%s: status %d", args, status)
		}
		h.ExpectText(t, run.Err.String(), `^kprof: .*`+want+`.*\n$`)
		expectNoFiles(t, run.Dir)
	}
}

func expectNoFiles(t *testing.T, dir string) {
	t.Helper()
	if files, _ := os.ReadDir(dir); len(files) > 0 {
		t.Errorf("left behind: %v", files)
	}
}

func TestNoPrivilege(t *testing.T) {
	t.Parallel()
	run := h.Record(t, "-o", "/dev/null")
	run.Dir, run.SysProcAttr.Credential = "/", &syscall.Credential{Uid: 65534, Gid: 65534}
	if run.Status() != 1 {
		t.Error("it did not fail")
	}
	h.ExpectText(t, run.Err.String(), `needs root.*sudo`)
}

func TestExitStatusIsTheCommands(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]int{"exit 7": 7, "kill -9 $$": 137, "exec sleep 600": 0} {
		run := h.Record(t, "-d", "2", "--", "sh", "-c", script)
		if status := run.Status(); status != want {
			t.Errorf("%s: status %d, want %d", script, status, want)
		}
		if _, err := os.Stat(run.Dir + "/cpu.pb.gz"); err != nil {
			t.Error(err)
		}
	}
}

func TestCommandKeepsItsPriorityAndTimerSlack(t *testing.T) {
	t.Parallel()
	const script = "nice; cat /proc/self/timerslack_ns"
	if got, want := h.Record(t, "--", "sh", "-c", script).Succeed().Out.String(), testenv.Run(t, "sh", "-c", script); got != want {
		t.Errorf("its niceness and slack are %q, want %q", got, want)
	}
}

func TestMonitorThreadGetsTimerSlack(t *testing.T) {
	t.Parallel()
	// Go's monitor is the second thread that the process makes.
	const script = `monitor=$(ls -U /proc/$PPID/task | sed -n 2p); until grep -x 1000000 /proc/$monitor/timerslack_ns; do sleep 0.1; done`
	h.ExpectText(t, h.Record(t, "-d", "20", "--", "sh", "-c", script).Succeed().Out.String(), `^1000000\n$`)
}

func TestOutputs(t *testing.T) {
	t.Parallel()
	run := h.Record(t, "-q", "-g", "-o", "-", "-o", "a.html", "-o", "a.svg", "-o", "a.folded", "--", h.Workload(t, "cpu.c"), "split", "0.2").Succeed()
	h.Parse(t, []byte(run.Out.String())).ExpectMostly(t, `split`, 0.9)
	h.ExpectText(t, run.Err.String(), `^[\d.]+\n$`) // the command's output, and no summary
	for name, want := range map[string]string{"a.html": `(?is)^<!doctype html.*seventy`, "a.svg": `(?s)<svg.*seventy`, "a.folded": `;main;split;seventy \d+\n`} {
		h.ExpectText(t, testenv.Run(t, "cat", run.Dir+"/"+name), want)
	}
}

func TestClosedPipesLoseNoProfile(t *testing.T) {
	t.Parallel()
	run := h.Record(t, "-o", "-", "-o", "cpu.pb.gz", "--", "sh", "-c", "exec $0 split 0.2 >/dev/null", h.Workload(t, "cpu.c"))
	reader, writer, err := os.Pipe()
	h.Must(t, err)
	reader.Close()
	defer writer.Close()
	run.Stdout, run.Stderr = writer, writer
	status := run.Status()
	if data, err := os.ReadFile(run.Dir + "/cpu.pb.gz"); status != 1 || err != nil || h.Parse(t, data).Total() == 0 {
		t.Errorf("status %d, %v", status, err)
	}
}

func TestSummary(t *testing.T) {
	t.Parallel()
	run := h.Record(t, "--", h.Workload(t, "cpu.c"), "split", "0.2")
	all := run.Profile()
	// A late timer may lose a tick on any machine, and the warning of that comes first.
	counts := fmt.Sprintf(`(?sm)^%.0f samples in [^\n]*, %.0f lost`, all.Total(), all.LostSamples(t))
	h.ExpectText(t, run.Err.String(), counts+`.*Built-in modules: .*user \d.*seventy.*Next: kprof report cpu.pb.gz`)

	sleeper := h.Command(t, h.Workload(t, "waits.c"), "hang").Begin()
	h.ExpectText(t, h.Record(t, "-q", "-d", "100ms", "-p", sleeper.PID()).Succeed().Err.String(), `the profile is empty: .*--off-cpu`)
}

// sampling starts kprof on a busy process, and returns once it is taking samples.
func sampling(t *testing.T, args ...string) *h.Process {
	run := h.Record(t, append(args, "-p", busy(t, "busy").Begin().PID(), "--", "sh", "-c", "echo 1; exec sleep 600")...).Begin()
	h.Eventually(t, "sampling", func() bool { return run.Out.String() != "" })
	return run
}

func stop(t *testing.T, run *h.Process, signal syscall.Signal) h.Stacks {
	time.Sleep(500 * time.Millisecond)
	h.Must(t, run.Process.Signal(signal))
	return run.Profile()
}

func TestTwoAtOnceEndedBySignals(t *testing.T) {
	t.Parallel()
	first, second := sampling(t), sampling(t, "--off-cpu")
	stop(t, first, syscall.SIGINT).ExpectMostly(t, fromMain+`descend;leaf`, 0.95)
	stop(t, second, syscall.SIGTERM).ExpectMostly(t, fromMain+`descend;leaf`, 0.95)
}

func TestKillLeavesNothing(t *testing.T) {
	t.Parallel()
	run := sampling(t, "--off-cpu")
	programs := regexp.MustCompile(`prog_id:\s+(\d+)`).FindAllStringSubmatch(testenv.Run(t, "sh", "-c", "cat /proc/$0/fdinfo/* || true", run.PID()), -1)
	if len(programs) == 0 {
		t.Fatal("kprof has no BPF programs")
	}
	h.Must(t, syscall.Kill(-run.Process.Pid, syscall.SIGKILL))
	run.Status()
	for _, match := range programs {
		id, _ := strconv.Atoi(match[1])
		h.Eventually(t, "the program to go", func() bool {
			program, err := ebpf.NewProgramFromID(ebpf.ProgramID(id))
			program.Close()
			return err != nil
		})
	}
	expectNoFiles(t, run.Dir)
}

func TestLowOpenFileLimit(t *testing.T) {
	t.Parallel()
	worked := false
	// Go's runtime needs up to eight to start, beside any that are inherited.
	for limit := 12; !worked; limit++ {
		run := h.Command(t, "prlimit", fmt.Sprintf("--nofile=%d", limit), h.Record(t).Path, "-F", "999", "--", h.Workload(t, "cpu.c"), "deep", "0.2")
		status := run.Status()
		// A late timer has nothing to do with the limit.
		warned := strings.Contains(lossWarning.ReplaceAllString(run.Err.String(), ""), "warning")
		worked = status == 0 && !warned
		if worked {
			run.Profile().ExpectMostly(t, fromMain+`descend;leaf`, 0.9)
		} else {
			h.ExpectText(t, run.Err.String(), `open files.*ulimit -n`)
			for line := range strings.Lines(run.Err.String()) {
				if strings.Contains(line, "too many open files") {
					h.ExpectText(t, line, `too many open files[^;]*(; raise the limit on open files \(|raise )ulimit -n`)
				}
			}
		}
		if t.Failed() {
			t.Fatalf("with a limit of %d", limit)
		}
	}
}

func TestStormOfProcesses(t *testing.T) {
	script := `$0 spawn 5000 $1 deep 0 >/dev/null & $0 spawn 5000 $1 deep 0 >/dev/null; wait; $1 split 0.3`
	run := h.Record(t, "--", "sh", "-c", script, h.Workload(t, "lives.c"), h.Workload(t, "cpu.c", "-static"))
	all := run.Profile()
	all.Matching(`seventy`).ExpectMostly(t, fromMain+`split;seventy`, 1)
	if !strings.Contains(run.Err.String(), "were missed") {
		all.InUserMode().ExpectShare(t, "complete", all.InUserMode().Complete(), 0.9)
	}
	t.Logf("peak memory %d MB\n%s", run.ProcessState.SysUsage().(*syscall.Rusage).Maxrss>>10, &run.Err)
}
