package record

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	h "github.com/kprof/kprof/test/harness"
)

// bothWays runs a test with the kernel unwinding what it can, and with every stack copied.
func bothWays(t *testing.T, test func(t *testing.T, record func(command ...string) *h.Process)) {
	for name, flags := range map[string][]string{"in kernel": {"--"}, "copied": {"--copy-stacks", "--"}} {
		t.Run(name, func(t *testing.T) {
			test(t, func(command ...string) *h.Process { return h.Record(t, append(flags, command...)...) })
		})
	}
}

// expectItsWay fails unless the kernel finished stacks exactly when it was allowed to.
func expectItsWay(t *testing.T, all h.Stacks) {
	t.Helper()
	stacks := all.Comment("user stacks")
	if strings.Contains(stacks, ", 0 unwound") != strings.HasSuffix(t.Name(), "copied") {
		t.Errorf("user stacks: %s", stacks)
	}
}

func TestExec(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, record func(...string) *h.Process) {
		// Both programs are linked to the same addresses.
		all := record(h.Workload(t, "lives.c", "-no-pie"), "exec", h.Workload(t, "cpu.c", "-no-pie"), "deep", "0.6", "2").Profile().InUserMode()
		expectItsWay(t, all)
		all.Where("comm", "lives").ExpectMostly(t, fromMain+`before_exec`, 0.97)
		all.Where("comm", "cpu").ExpectMostly(t, fromMain+`descend;descend;leaf`, 0.97)
		all.Matching(`before_exec$|leaf$`).ExpectMostly(t, fromMain, 1)
	})
}

func TestPIDReuse(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, record func(...string) *h.Process) {
		// One PID runs two programs in turn, at the same addresses.
		script := `if [ -e flag ]; then rm flag; exec $0 deep 0.5 2; else : >flag; exec $1 files 0.5 .; fi`
		all := record(h.Workload(t, "lives.c"), "reuse", "3", "/bin/sh", "-c", script, h.Workload(t, "cpu.c", "-no-pie"), h.Workload(t, "kernel.c", "-no-pie")).Profile()
		expectItsWay(t, all)
		first, second := all.Where("comm", "kernel"), all.Where("comm", "cpu")
		first.ExpectMostly(t, fromMain+`churn_files`, 0.95)
		second.ExpectMostly(t, fromMain+`descend;descend;leaf`, 0.95)
		first.ExpectShare(t, "under the same PID", first.Where("pid", second.Rows[0].Tag("pid")), 1)
	})
}

func TestLibraryTakesAnothersAddress(t *testing.T) {
	t.Parallel()
	plugin := func(name, room string, flags ...string) string {
		return h.Workload(t, "plugin.c", append(flags, "-shared", "-fPIC", "-DNAME="+name, "-DROOM="+room)...)
	}
	check := func(t *testing.T, run *h.Process, leastComplete float64) {
		timer := h.StartTimer(t, 999)
		all := run.Profile().InUserMode().Matching(`apple|lemon`)
		expectItsWay(t, all)
		// Each call has printed its page, its start and its end.
		calls := slices.Collect(slices.Chunk(run.Numbers(), 3))
		if calls[0][0] != calls[1][0] || len(all.Rows) == 0 {
			t.Fatalf("the libraries were loaded at the pages %.0f and %.0f, and have %.0f samples", calls[0][0], calls[1][0], all.Total())
		}
		all.Complete().ExpectMostly(t, fromMain+`swap;run;(apple|lemon)`, 1)
		all.ExpectShare(t, "complete", all.Complete(), leastComplete)
		all.Filter(func(row h.Stack) bool { return !strings.HasPrefix(row.Path, "_start") }).Matching(`^\[truncated\];.+;(apple|lemon)`).ExpectNone(t, "junk callers")
		ticks := timer.Ticks().Of(all.Rows[0].Tag("pid"))
		inLemon := ticks.Between(time.UnixMicro(int64(calls[1][1]*1e6)), time.UnixMicro(int64(calls[1][2]*1e6)))
		h.ExpectNear(t, "lemon", all.Matching(`lemon`).Total()/all.Total(), inLemon.Seconds()/ticks.Seconds(), 0.2)
	}
	bothWays(t, func(t *testing.T, record func(...string) *h.Process) {
		apple, lemon := plugin("apple", "200"), plugin("lemon", "900")
		check(t, record(h.Workload(t, "lives.c"), "swap", apple, lemon, apple), 1)
	})
	// With no build ID the kernel cannot tell the two apart, and Go cuts those stacks short.
	apple, lemon := plugin("apple", "200", "-Wl,--build-id=none"), plugin("lemon", "900", "-Wl,--build-id=none")
	check(t, h.Record(t, "--", h.Workload(t, "lives.c"), "swap", apple, lemon, apple), 0.5)
}

func TestFileIsFoundWhereverItIs(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"deleted":         `cp $0 gone; exec 3<gone; rm gone; exec /proc/self/fd/3 deep 0.6`,
		"never on a disk": `exec $1 memfd $0 deep 0.6`,
		"namespaces":      `mkdir m; exec unshare -m -p -f sh -c "mount -t tmpfs none m; cp $0 m/x; m/x deep 0.6"`,
		"chroot":          `mkdir m; cp $2 m/x; exec chroot m /x deep 0.6`,
		"overlayfs": `mkdir l t m; cp $0 l/x; exec unshare -m sh -c "mount -t tmpfs none t; mkdir t/u t/w
			mount -t overlay -o lowerdir=l,upperdir=t/u,workdir=t/w overlay m; m/x deep 0.6"`,
		"odd name":              `cp $0 "a  b (deleted)"; exec "./a  b (deleted)" deep 0.6`,
		"first thread has left": `exec $0 orphans 0.3`,
	} {
		t.Run(name, func(t *testing.T) {
			run := h.Record(t, "--", "sh", "-c", script, h.Workload(t, "cpu.c"), h.Workload(t, "lives.c"), h.Workload(t, "cpu.c", "-static"))
			inUser := run.Profile().InUserMode()
			inUser.ExpectShare(t, "complete and named", inUser.Complete().Matching(`descend;leaf`), 0.95)
		})
	}
}

func TestShortChildDoesNotCostItsParentALibrary(t *testing.T) {
	t.Parallel()
	library := h.Copy(t, h.Workload(t, "plugin.c", "-shared", "-fPIC", "-DNAME=apple", "-DROOM=200"), t.TempDir()+"/gone.so")
	h.Record(t, "--", h.Workload(t, "lives.c"), "deleted", library).Profile().ExpectMostly(t, fromMain+`.*run;apple`, 0.9)
}

func TestRewrittenWithNoBuildID(t *testing.T) {
	dir := prepared(t, `head -c 8192 /dev/zero >>program; sed s/seventy/changed/ program >other`, "-Wl,--build-id=none")
	run := h.Record(t, "--", "sh", "-c", `cd $0; ./program split 0.3; cp other program; ./program deep 0.3`, dir)
	all := run.Profile()
	all.Matching(`changed`).ExpectNone(t, "the later file's names")
	all.ExpectMostly(t, `descend;leaf`, 0.4)
}

func TestAnotherFileAtThePathLendsNoNames(t *testing.T) {
	// Each run has ended, and its file has been written over, before kprof looks.
	script := `for i in 1 2 3 4 5 6 7 8; do cp $0 x; ./x deep 0.02; cp $1 x; sleep 0.01; done; sleep 0.2`
	run := h.Record(t, "--", "sh", "-c", script, h.Workload(t, "cpu.c", "-no-pie"), h.Workload(t, "waits.c", "-no-pie"))
	run.Profile().Where("comm", "x").InUserMode().ExpectMostly(t, `;(leaf|x\+0x\w+)$`, 0.9)
	h.ExpectText(t, run.Err.String(), `/x.*its code has no names`)
}

func TestThreadLabels(t *testing.T) {
	t.Parallel()
	all := h.Record(t, "--", h.Workload(t, "cpu.c"), "threads", "0.3").Profile()
	for _, thread := range []string{"first", "second"} {
		rows := all.Where("comm", "cpu").Where("thread", thread)
		rows.ExpectShare(t, thread, rows.Complete().Matching(`worker;(descend;){3}leaf`), 0.97)
		rows.Filter(func(row h.Stack) bool { return row.Tag("pid") == row.Tag("tid") }).ExpectNone(t, "a thread with its process's number")
	}
}

func TestInsideAPIDNamespace(t *testing.T) {
	busy(t, "outsider").Begin()
	script := `$1 deep 600 & inner=$!; unshare -p -f $1 split 600 & sleep 0.2; echo $inner; $0 -F 999 -d 1 -p $inner -o chosen.pb.gz && $0 -F 999 -d 1`
	run := h.Record(t)
	run = h.Command(t, "unshare", "-p", "-f", "-m", "--mount-proc", "sh", "-c", script, run.Path, h.Workload(t, "cpu.c"))
	all := run.Profile()
	all.Where("comm", "cpu").Where("pid", run.Numbers()[0]).ExpectMostly(t, fromMain+`descend;leaf`, 0.95)
	all.Where("comm", "cpu").Matching(`split`).ExpectMostly(t, fromMain+`split;`, 0.95)
	all.Where("comm", "outsider").Where("pid", 0).ExpectMostly(t, `\[unknown\]`, 0.9)

	data, err := os.ReadFile(run.Dir + "/chosen.pb.gz")
	h.Must(t, err)
	chosen := h.Parse(t, data)
	chosen.ExpectShare(t, "the chosen process", chosen.Where("pid", run.Numbers()[0]), 1)
}

func TestBPFProgramLoadedDuringTheRun(t *testing.T) {
	t.Parallel()
	run := h.Record(t, "-a", "--", "sh", "-c", "echo 1; exec sleep 600").Begin()
	h.Eventually(t, "sampling", func() bool { return run.Out.String() != "" })

	body := asm.Instructions{asm.Mov.Imm(asm.R0, 3)}
	for range 2000 {
		body = append(body, asm.Mul.Reg(asm.R0, asm.R0), asm.Add.Imm(asm.R0, 1))
	}
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{Name: "latecomer", Type: ebpf.SocketFilter, Instructions: append(body, asm.Return()), License: "MIT"})
	h.Must(t, err)
	for range 100 {
		_, err = program.Run(&ebpf.RunOptions{Data: make([]byte, 64), Repeat: 2000})
		h.Must(t, err)
	}
	program.Close()
	h.Must(t, run.Process.Signal(syscall.SIGTERM))

	inProgram := run.Profile().Where("pid", os.Getpid()).Matching(`;bpf_prog_\w+_latecomer$`)
	inProgram.ExpectShare(t, "charged to bpf", inProgram.Where("module", "bpf").Where("module_kind", "bpf"), 1)
}
