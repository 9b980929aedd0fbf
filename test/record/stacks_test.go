package record

import (
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	h "github.com/kprof/kprof/test/harness"
)

func TestShapesOfStack(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		args, want string
		// handsOver marks a shape with a frame whose rule the BPF unwinder cannot hold. It unwinds up to that frame,
		// and leaves the rest to the Go unwinder.
		handsOver bool
	}{
		{"deep 0.6 25", `(descend;){25}leaf`, false},
		{"signal 0.3", `interrupted;[^;]+;handler;leaf`, false},
		{"realign 0.3", `realigned;leaf`, runtime.GOARCH == "amd64"},
		{"vdso 0.6", `tell_time`, false},
		{"deep 1 500", `(descend;){500}leaf`, false},
		{"deep 1 64 4096", `(descend_wide;){64}leaf`, false},
	} {
		t.Run(c.args, func(t *testing.T) {
			t.Parallel()
			bothWays(t, func(t *testing.T, record func(...string) *h.Process) {
				program, args := h.Workload(t, "cpu.c"), strings.Fields(c.args)
				run := record(append([]string{program}, args...)...)
				copied := strings.HasSuffix(t.Name(), "copied")
				if copied && strings.HasSuffix(c.args, "4096") {
					run.Args[2] = "49" // copying 256 KB a thousand times a second would overrun the ring
				}
				all := run.Profile()
				all.ExpectMostly(t, fromMain+c.want, 0.95)
				switch {
				case copied:
					expectItsWay(t, all)
				case c.handsOver:
					// Put 3 MB of frames between that frame and the leaf. No copy holds as much, so these
					// stacks are complete only if the kernel unwound their first part.
					want := strings.TrimSuffix(c.want, "leaf") + `(descend_wide;){200}leaf`
					record(program, args[0], "1", "200", "16384").Profile().ExpectMostly(t, fromMain+want, 0.5)
				default:
					// A process gets rules in the kernel only once it has run for 150 ms.
					expectUnwoundInKernel(t, all, 0.2)
				}
			})
		})
	}
}

func expectUnwoundInKernel(t *testing.T, all h.Stacks, least float64) {
	t.Helper()
	share := all.UnwoundInKernel(t)
	t.Logf("the kernel finished %.0f%% of the stacks", 100*share)
	if share < least {
		t.Errorf("want at least %.0f%%", 100*least)
	}
}

// A stub is one instruction, which a timer seldom finds. So this workload's stub jumps to itself.
func TestPLTStubs(t *testing.T) {
	t.Parallel()
	needX86(t)
	for _, flags := range []string{"-Wl,-z,lazy", "-Wl,-z,now,-z,ibtplt", "-B/usr/lib/llvm-19/bin -fuse-ld=lld"} {
		program := h.Workload(t, "stub.c", strings.Fields(flags)...)
		h.Record(t, "-d", "300ms", "--", program).Profile().ExpectMostly(t, fromMain+`getpid@plt`, 0.9)
	}
}

func TestAssemblyWithNoTable(t *testing.T) {
	t.Parallel()
	needX86(t)
	h.Record(t, "--", h.Workload(t, "assembly.c")).Profile().Matching(`inner$`).ExpectMostly(t, fromMain+`caller;by_hand;inner$`, 1)
}

func TestDeeperThanAnyCopy(t *testing.T) {
	t.Parallel()
	h.Record(t, "--", h.Workload(t, "cpu.c"), "deep", "2", "200", "16384").Profile().ExpectMostly(t, fromMain+`(descend_wide;){200}leaf`, 0.7)
}

func TestTooDeepIsMarked(t *testing.T) {
	t.Parallel()
	run := h.Record(t, "--", h.Workload(t, "cpu.c"), "deep", "0.5", "3000")
	run.Profile().ExpectMostly(t, `^\[truncated\];(descend;)+leaf`, 0.95)
	h.ExpectText(t, run.Err.String(), `commonest reason for the rest is more than 1,024 frames`)
}

func TestWaysToBuild(t *testing.T) {
	t.Parallel()
	const noTables = withoutTables + " "
	for _, flags := range []string{
		"-no-pie", "-static", "-static-pie", "-O0", "-fuse-ld=gold", "-fuse-ld=mold", "-B/usr/lib/llvm-19/bin -fuse-ld=lld",
		"-no-pie -Wl,-Ttext-segment=0x7340000 -Wl,-z,noseparate-code", "-Wl,--no-eh-frame-hdr",
		"-B/usr/lib/llvm-19/bin -fuse-ld=lld -Wl,--no-rosegment,-z,max-page-size=0x200000",
		"-B/usr/lib/llvm-19/bin -fuse-ld=lld -Wl,--section-start=.text=0x900000",
		noTables, noTables + "-g", noTables + "-fno-omit-frame-pointer",
	} {
		t.Run(flags, func(t *testing.T) {
			all := h.Record(t, "--", h.Workload(t, "cpu.c", strings.Fields(flags)...), "deep", "0.25", "4").Profile()
			all.ExpectMostly(t, fromMain+`(descend;){4}leaf`, 0.95)
		})
	}
}

func TestNoWayToUnwindIsExplained(t *testing.T) {
	t.Parallel()
	needX86(t)
	run := h.Record(t, "--", h.Workload(t, "stacks.c"), "frameless")
	run.Profile().Matching(`leaf$`).ExpectMostly(t, `^\[truncated\];[^;]+;leaf$`, 1)
	h.ExpectText(t, run.Err.String(), `User stacks: \d+\.\d% complete; .* neither an unwind table nor frame pointers`)
}

func Test32BitLeaf(t *testing.T) {
	t.Parallel()
	needX86(t)
	program := h.Workload(t, "bare32.c", "-m32", "-nostdlib", "-static")
	h.Record(t, "--", program).Profile().InUserMode().ExpectMostly(t, `^\[truncated\];spin32$`, 0.99)
}

func TestAgreesWithEuStack(t *testing.T) {
	t.Parallel()
	for _, command := range [][]string{{h.Workload(t, "waits.c"), "hang"}, {"sleep", "600"}, {"perl", "-e", "@a = sort { sleep 600 } 1, 2"}} {
		target := h.Command(t, command[0], command[1:]...).Begin()
		h.Eventually(t, "the wait", func() bool {
			return regexp.MustCompile(`pause|nanosleep`).MatchString(testenv.Run(t, "cat", "/proc/"+target.PID()+"/wchan"))
		})
		rows := h.Record(t, "--off-cpu", "-p", target.PID(), "-d", "50ms").Profile().Rows
		// Files are loaded at page boundaries, so an address's last three digits are the same in both.
		var got, want []string
		for _, location := range rows[0].Location {
			if location.Address < 1<<63 {
				got = append(got, fmt.Sprintf("%03x", location.Address&0xfff))
			}
		}
		for _, frame := range regexp.MustCompile(`(?m)^#\d+ +0x\w+(\w{3})`).FindAllStringSubmatch(testenv.Run(t, "eu-stack", "-p", target.PID()), -1) {
			want = append(want, frame[1])
		}
		if len(rows) != 1 || len(want) < 4 || !slices.Equal(got, want) {
			t.Errorf("%s: kprof has %v, and eu-stack %v", command, got, want)
		}
	}
}

func needX86(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("the workload is x86 code")
	}
}
