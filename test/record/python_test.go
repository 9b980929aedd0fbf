package record

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/schema"
	h "github.com/kprof/kprof/test/harness"
)

var python = flag.String("python", "/usr/bin/python3", "the interpreter that the tests of Python run")

func pythonScript() string { return filepath.Join(h.Root(), "test/workloads/stacks.py") }

func recordPython(t *testing.T, flags string, args ...string) h.Stacks {
	t.Helper()
	command := append([]string{"--no-lines", "--", testenv.Tool(t, *python), "-B", pythonScript()}, args...)
	return h.Record(t, append(strings.Fields(flags), command...)...).Profile()
}

// pythonFrames spells a row's Python frames as "function file:line", leaf first.
func pythonFrames(row h.Stack) (frames []string) {
	for _, location := range row.Location {
		if location.Mapping != nil && location.Mapping.File == schema.MappingPython {
			line := location.Line[0]
			frames = append(frames, fmt.Sprintf("%s %s:%d", line.Function.Name, line.Function.Filename, line.Line))
		}
	}
	return frames
}

// lineOf returns the line of the script that ends in a comment.
func lineOf(t *testing.T, comment string) int {
	source, err := os.ReadFile(pythonScript())
	h.Must(t, err)
	return 1 + slices.IndexFunc(strings.Split(string(source), "\n"), func(line string) bool { return strings.HasSuffix(line, "  # "+comment) })
}

func TestPythonIsBeneathItsFileSystem(t *testing.T) {
	t.Parallel()
	// A sample in ext4 that is not of a write is of an open, which cuts the file short, or a close.
	want := regexp.MustCompile(fmt.Sprintf(`^(\S*append %[1]s:%[2]d;\S*save %[1]s:%[3]d|\S*save %[1]s:(%[4]d|%[5]d));files %[1]s:%[6]d;<module> \S+$`,
		regexp.QuoteMeta(pythonScript()), lineOf(t, "writes"), lineOf(t, "appends"), lineOf(t, "opens"), lineOf(t, "appends")+1, lineOf(t, "saves")))
	inExt4 := recordPython(t, "", "files", h.Mount(t, "ext4", "rw")).Matching(`;ext4_(file_write_iter|setattr|release_file);`)
	right := inExt4.Complete().Filter(func(row h.Stack) bool { return want.MatchString(strings.Join(pythonFrames(row), ";")) })
	inExt4.ExpectShare(t, "with the right functions and lines", right, 0.97)
}

func TestCausesTellPythonFunctionsApart(t *testing.T) {
	t.Parallel()
	all := h.Record(t, "--no-lines", "--causes", "-F", "9999", "--", "sh", "-ec", `$0 -B $1 writers $2; sync -f $2`,
		testenv.Tool(t, *python), pythonScript(), h.Mount(t, "ext4", "rw")).Profile()
	// Only the flusher is judged. One item of the loop device can serve every file, and goes to the writer that queued it.
	written := all.Matching(`_writer;.*;\[writeback\];[^[]*$`)
	written.ExpectMostly(t, `;first_writer;`, 0.2)
	written.ExpectMostly(t, `;second_writer;`, 0.2)
}

func TestPythonStacks(t *testing.T) {
	t.Parallel()
	const natives = `(;[^;]+)*;`
	for name, c := range map[string]struct{ flags, args, want string }{
		"between native frames": {"", "through_c 0.2", `^_start;.*;<module>` + natives + `through_c(;[^;]+){3,};_PyEval_EvalFrameDefault;größe` + natives + `spin(;|$)`},
		"with copied stacks":    {"--copy-stacks", "through_c 0.1", `^_start;.*;<module>` + natives + `through_c(;[^;]+){3,};größe` + natives + `spin(;|$)`},
		"threads":               {"", "threads", `clone3?;.*_bootstrap;.*run;.*in_thread;(.*;)?spin(;|$)`},
		"asyncio":               {"", "tasks", `^_start;.*;tasks;.*run_forever;.*handle;.*fetch;(.*;)?spin(;|$)`},
		"forked workers":        {"", "workers", `^_start;.*;<module>;.*workers;(.*;)?spin(;|$)`},
		"deep":                  {"", "deep 100", `^_start;.*;deep;([^;]+;)*?(recurse;([^;]*[A-Z_+][^;]*;)*){101}spin(;|$)`},
		"too deep":              {"", "deep 2000", `^\[truncated\];.*recurse;(.*;)?spin(;|$)`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all := recordPython(t, c.flags, strings.Fields(c.args)...)
			// Only spin asks for the thread's time, and it is where nearly all of that goes once the script has begun.
			all.Matching(`;spin(;|$)|thread_cpu_clock_get`).ExpectMostly(t, c.want, 0.95)
			if found := all.Matching(c.want).By("cpu").Seconds(); found < 0.07 {
				t.Errorf("spin has %.3f s of at least 0.1:%v", found, all)
			}
		})
	}
}

// The script starts when kprof has gone back to reading its rings ten times a second, and ends before the next read.
func TestShortPythonScriptInAContainer(t *testing.T) {
	t.Parallel()
	run := h.Record(t, "--no-lines", "--", "sh", "-c", `sleep 0.45; exec unshare -mpf --mount-proc "$@"`, "sh", testenv.Tool(t, *python), "-B", pythonScript(), "through_c", "0.04")
	if all := run.Profile(); all.Matching(`^_start;.*;through_c;.*;spin(;|$)`).Total() < 20 {
		t.Errorf("spin has under half of its 40 samples:%v", all)
	}
}

// Nothing says that this command runs Python, so the walker is loaded only when the interpreter is seen.
func TestUnexpectedPythonScript(t *testing.T) {
	t.Parallel()
	wrapper := filepath.Join(t.TempDir(), "wrapper")
	h.Must(t, os.WriteFile(wrapper, fmt.Appendf(nil, "#!/bin/sh\nsleep 0.3\nexec %s -B %s through_c 0.2\n", testenv.Tool(t, *python), pythonScript()), 0o755))
	if all := h.Record(t, "--no-lines", "--", "sh", wrapper).Profile(); all.Matching(`^_start;.*;through_c;.*;spin(;|$)`).Total() < 100 {
		t.Errorf("spin has under half of its 200 samples:%v", all)
	}
}

func TestEmbeddedPython(t *testing.T) {
	t.Parallel()
	libraries, _ := filepath.Glob(filepath.Dir(*python) + "/../lib/*-linux-gnu/libpython3.*.so.1.0")
	if len(libraries) == 0 {
		libraries, _ = filepath.Glob(filepath.Dir(*python) + "/../lib/libpython3.*.so.1.0")
	}
	if len(libraries) == 0 {
		testenv.Missing(t, "libpython3")
	}
	all := h.Record(t, "--no-lines", "--", h.Workload(t, "embedder.c"), libraries[0], "-B", pythonScript(), "through_c", "0.3").Profile()
	all.ExpectMostly(t, `;main;Py_BytesMain;.*;<module>;.*through_c;.*;spin(;|$)`, 0.5)
}

func TestFreedPythonCodeKeepsNoName(t *testing.T) {
	t.Parallel()
	made := regexp.MustCompile(`^made_(\d+) <string>:(\d+)$`)
	seen := map[int]bool{}
	run := recordEvents(t, "-e", "syscalls:sys_enter_clock_nanosleep,syscalls:sys_enter_pselect6", "-c", "1", "--", testenv.Tool(t, *python), "-B", pythonScript(), "churn")
	for _, row := range run.Profile().Rows {
		frames := pythonFrames(row)
		if len(frames) == 0 {
			continue
		}
		match := made.FindStringSubmatch(frames[0])
		if match == nil {
			t.Fatalf("a sleep is in %v", frames)
		}
		number, _ := strconv.Atoi(match[1])
		if seen[number] || row.Value[0] != 1 || match[2] != strconv.Itoa(2+number%7) {
			t.Errorf("%s has %d sleeps, or the wrong line", frames[0], row.Value[0])
		}
		seen[number] = true
	}
	if len(seen) < 100 {
		t.Errorf("only %d of 200 functions were seen", len(seen))
	}
}

// The first wait is read from outside, and the later ones by the BPF program.
func TestPythonWaitsAgreeWithTraceback(t *testing.T) {
	t.Parallel()
	program := h.Command(t, *python, "-B", pythonScript(), "parked")
	input, err := program.StdinPipe()
	h.Must(t, err)
	program.Begin()
	h.Eventually(t, "the traceback", func() bool { return strings.HasSuffix(program.Out.String(), "\n") })
	var want []string
	h.Must(t, json.Unmarshal([]byte(program.Out.String()), &want))

	check := func(what string, run *h.Process) {
		all := run.Profile().By(schema.TypeOffCPU).Filter(func(row h.Stack) bool {
			return row.Tag(schema.LabelPID) == program.PID() && row.Tag(schema.LabelTID) != program.PID()
		})
		all.ExpectShare(t, what+" in "+strings.Join(want, "; "), all.Complete().Filter(func(row h.Stack) bool { return slices.Equal(pythonFrames(row), want) }), 0.7)
	}
	check("an old wait", h.Record(t, "--no-lines", "--off-cpu", "-p", program.PID(), "-d", "0.3"))

	// It gets a line every 10 ms until kprof has ended.
	run := h.Record(t, "--no-lines", "--off-cpu", "-p", program.PID(), "-d", "0.6").Begin()
	h.Eventually(t, "the profile", func() bool {
		_, err := input.Write([]byte("\n"))
		return err != nil || strings.Contains(run.Err.String(), "Wrote")
	})
	check("new waits", run)
}

func TestNoRuntimes(t *testing.T) {
	t.Parallel()
	all := recordPython(t, "--no-runtimes", "through_c", "0.05")
	all.Filter(func(row h.Stack) bool { return len(pythonFrames(row)) > 0 }).ExpectNone(t, "Python frames")
	all.ExpectMostly(t, `;Py_RunMain;`, 0.2)
}

func TestUnknownPythonHasOneWarning(t *testing.T) {
	t.Parallel()
	future := h.Copy(t, h.Workload(t, "futurepython.c", "-rdynamic"), t.TempDir()+"/python3.99")
	run := h.Record(t, "--no-lines", "--", "sh", "-c", "$0; $0", future)
	run.Profile().ExpectMostly(t, `^_start;.*;main;_PyEval_EvalFrameDefault`, 0.6)
	if messages := run.Err.String(); strings.Count(messages, "is Python 3.99, so it has only native frames") != 1 {
		t.Errorf("want one warning in:\n%s", messages)
	}
}

func TestPythonServerHasCompleteStacks(t *testing.T) {
	t.Parallel()
	server := h.PythonServer(t, *python)
	all := h.Record(t, "--no-lines", "-p", server.PID(), "-F", "2999", "-d", "1").Profile()
	// A thread that is ending has given up its user stack.
	all = all.Filter(func(row h.Stack) bool { return row.User != "" })
	all.ExpectShare(t, "complete", all.Complete(), 0.99)
	all.Matching(`list_items`).ExpectMostly(t, `clone3?;.*_bootstrap;.*process_request_thread;.*handle;.*run;(.*;)?list_items(;|$)`, 1)
}
