package record

import (
	"debug/elf"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/base/testenv"
	h "github.com/kprof/kprof/test/harness"
)

// stallingFS is a FUSE file system that the test can make stop answering, and the processes that run from it.
type stallingFS struct {
	t        *testing.T
	server   *h.Process
	commands io.WriteCloser
	program  string
	tenants  []*h.Process
}

// mountStallingFS starts the server and some tenants, each from a file of its own. The caller must defer abort,
// so that nothing waits on the file system when the test's processes are ended.
func mountStallingFS(t *testing.T, tenants int) *stallingFS {
	testenv.NeedRoot(t)
	if _, err := os.Stat("/dev/fuse"); err != nil {
		testenv.Missing(t, "/dev/fuse")
	}
	h.Kprof(t)
	dir := t.TempDir()
	fs := &stallingFS{t: t, program: h.Workload(t, "tenant.c", "-static", "-g", "-Wl,-z,separate-code")}
	fs.server = h.Command(t, h.Workload(t, "stallfs.c"), dir, fs.program)
	fs.commands = inputOf(t, fs.server)
	awaitOutput(t, fs.server.Begin(), "mounted")
	for i := range tenants {
		tenant := h.Command(t, "nsenter", "-m", "-t", fs.server.PID(), fmt.Sprintf("%s/copy-%d", dir, i)).Begin()
		awaitOutput(t, tenant, "ready")
		fs.tenants = append(fs.tenants, tenant)
	}
	return fs
}

// stall makes the server stop reading requests. Unless dropFrom is 0, the first tenant's file loses its cached
// header, and its cached pages from that offset on.
func (fs *stallingFS) stall(dropFrom uint64) {
	fmt.Fprintln(fs.commands, dropFrom)
	awaitOutput(fs.t, fs.server, "stalled")
}

// abort ends the server, which fails every request that waits for it.
func (fs *stallingFS) abort() {
	fs.commands.Close()
	fs.server.Status()
}

func (fs *stallingFS) opens() int { return strings.Count(fs.server.Out.String(), "open\n") }

// endOfCode returns the offset of the first page after the program's code. Its unwind tables and symbols lie beyond.
func (fs *stallingFS) endOfCode() uint64 {
	file, err := elf.Open(fs.program)
	h.Must(fs.t, err)
	defer file.Close()
	return file.Section(".rodata").Offset
}

func inputOf(t *testing.T, p *h.Process) io.WriteCloser {
	input, err := p.StdinPipe()
	h.Must(t, err)
	return input
}

func awaitOutput(t *testing.T, p *h.Process, line string) {
	t.Helper()
	h.Eventually(t, fmt.Sprintf("%s to print %q", p.Path, line), func() bool { return strings.Contains(p.Out.String(), line+"\n") })
}

func TestFileSystemStallsBeforeFilesAreOpened(t *testing.T) {
	fs := mountStallingFS(t, 20)
	defer fs.abort()
	fs.stall(0)
	h.ExpectText(t, expectOthersUnharmed(t, fs, func() {}).Err.String(), `warning: .*/copy-\d+: .*does not answer`)
}

func TestFileSystemStallsAfterAFileIsOpened(t *testing.T) {
	fs := mountStallingFS(t, 1)
	defer fs.abort()
	opens := fs.opens()
	run := expectOthersUnharmed(t, fs, func() {
		h.Eventually(t, "kprof to open the file", func() bool { return fs.opens() > opens })
		time.Sleep(500 * time.Millisecond) // for it to read the headers and the first unwind rules
		fs.stall(fs.endOfCode())
		h.Must(t, fs.tenants[0].Process.Signal(syscall.SIGUSR1))
	})
	// kprof has its own copy of the file, so even code that first runs after the stall has names.
	run.Profile().Matching(`after_signal`).ExpectMostly(t, `^_start;`, 0.95)
}

// expectOthersUnharmed records the tenants beside healthy processes, which start their work after prepare has run.
func expectOthersUnharmed(t *testing.T, fs *stallingFS, prepare func()) *h.Process {
	// The programs are fresh copies, so kprof must open them while the file system is stalled.
	short, long := h.Copy(t, h.Workload(t, "cpu.c"), t.TempDir()+"/short"), h.Copy(t, h.Workload(t, "cpu.c"), t.TempDir()+"/long")
	shorts := h.Command(t, "sh", "-c", `read _; exec "$@"`, "sh", h.Workload(t, "lives.c"), "list", "200", short, "deep", "0.01", "5")
	longOne := h.Command(t, "sh", "-c", `read _; exec "$@"`, "sh", long, "deep", "3", "100")
	gates := []io.Closer{inputOf(t, shorts), inputOf(t, longOne)}
	pids := []string{shorts.Begin().PID(), longOne.Begin().PID()}
	for _, tenant := range fs.tenants {
		pids = append(pids, tenant.PID())
	}
	run := h.Record(t, "-p", strings.Join(pids, ","), "--", "sh", "-c", "echo sampling; read _ || true")
	finish := inputOf(t, run)
	awaitOutput(t, run.Begin(), "sampling")
	prepare()

	timer := h.StartTimer(t, 999)
	for _, gate := range gates {
		gate.Close()
	}
	shorts.Succeed()
	longOne.Succeed()
	ticks := timer.Ticks()

	// kprof must end while the file system is still stalled. If it does not, ending the server releases it.
	const patience = 30 * time.Second
	watchdog := time.AfterFunc(patience, func() { fs.commands.Close() })
	finish.Close()
	run.Status()
	if !watchdog.Stop() {
		t.Errorf("kprof had not ended %v after its command", patience)
	}

	all, messages := run.Profile(), run.Err.String()
	if strings.Contains(messages, "fell behind") {
		t.Errorf("samples were lost:\n%s", messages)
	}
	ofShorts, ofLong := all.Where("comm", "short"), all.Where("comm", "long")
	h.ExpectNear(t, "samples of the short processes", ofShorts.Total(), 999*ticks.Of(listedPIDs(t, shorts)...).Seconds(), 0.1)
	h.ExpectNear(t, "samples of the long process", ofLong.Total(), 999*ticks.Of(longOne.PID()).Seconds(), 0.05)
	ofShorts.InUserMode().ExpectShare(t, "complete", ofShorts.InUserMode().Complete(), 0.99)
	ofShorts.InUserMode().ExpectMostly(t, fromMain+`(descend;){5}leaf`, 0.9) // the rest is the dynamic loader
	ofLong.InUserMode().ExpectMostly(t, fromMain+`(descend;){100}leaf`, 0.99)
	if all.Filter(func(row h.Stack) bool { return strings.HasPrefix(row.Tag("comm"), "copy-") }).Total() == 0 {
		t.Error("the processes on the stalled file system have no samples")
	}
	return run
}
