package record

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/unwind/cfi/cfitest"
	h "github.com/kprof/kprof/test/harness"
)

const withoutTables = "-fno-asynchronous-unwind-tables -fno-unwind-tables"

// A stack may be truncated, but each frame in it must be the true caller of the next.
func TestRandomChainsHaveNoFalseEdge(t *testing.T) {
	t.Parallel()
	const chains, depth = 6, 8
	var suffixes []string
	for chain := range chains {
		callers := `^(\[truncated\];|_start;(.*;)?main;|\[truncated\];(.*;)?main;)`
		for link := range depth {
			callers = fmt.Sprintf(`(^\[truncated\];|%slink_%d_%d;)`, callers, chain, link)
		}
		suffixes = append(suffixes, fmt.Sprintf(`%slink_%d_%d(;|$)`, callers, chain, depth))
	}
	seed := uint64(0)
	for _, compiler := range []string{"gcc", "clang-19"} {
		for _, tables := range []string{"-fasynchronous-unwind-tables", withoutTables} {
			for _, pointers := range []string{"-fomit-frame-pointer", "-fno-omit-frame-pointer"} {
				seed++
				text := cfitest.RandomChains(seed, chains, depth)
				t.Run(strings.Join([]string{compiler, tables, pointers}, " "), func(t *testing.T) {
					t.Parallel()
					program := filepath.Join(t.TempDir(), "chains")
					h.Must(t, os.WriteFile(program+".c", []byte(text), 0o644))
					testenv.Run(t, compiler, append(strings.Fields(tables), "-O2", pointers, "-o", program, program+".c")...)
					spinning := h.Record(t, "-d", "400ms", "--", program).Profile().Matching(fmt.Sprintf(`link_\d+_%d(;|$)`, depth))
					spinning.ExpectMostly(t, strings.Join(suffixes, "|"), 1)
					spinning.ExpectMostly(t, fromMain, 0.95)
				})
			}
		}
	}
}

func TestGeneratedCodeWithFramePointers(t *testing.T) {
	t.Parallel()
	needX86(t)
	h.Record(t, "--", h.Workload(t, "stacks.c"), "framed").Profile().Matching(`;leaf`).ExpectMostly(t, fromMain+`call_generated;[^;]+;leaf`, 1)
}

func TestAlternateSignalStack(t *testing.T) {
	t.Parallel()
	all := h.Record(t, "--", h.Workload(t, "stacks.c"), "signal").Profile().Matching(`;leaf`)
	all.ExpectMostly(t, fromMain+`on_signal_stack;.*;handler;.*;handler;leaf`, 0.4)
	all.Complete().ExpectMostly(t, fromMain+`on_signal_stack;`, 1)
}

func TestFiberIsComplete(t *testing.T) {
	t.Parallel()
	h.Record(t, "--", h.Workload(t, "stacks.c"), "fiber").Profile().Matching(`;leaf`).ExpectMostly(t, `^[^;[]+;fiber;leaf`, 1)
	h.Record(t, "--", h.Workload(t, "stacks.c"), "wide").Profile().Matching(`;leaf`).ExpectMostly(t, `^[^;[]+;wide_fiber;(linked;){5}leaf`, 1)
}

// A compiler runs so much code that the kernel seldom has every rule, so copies alone must get past rustc's frame of 500 KB.
func TestCopyGetsPastAHugeFrame(t *testing.T) {
	t.Parallel()
	run := h.Record(t, "--copy-stacks", "--", h.Workload(t, "stacks.c"), "huge")
	run.Args[2] = "199" // larger copies at the usual rate would overrun the ring
	run.Profile().Matching(`;leaf`).Complete().ExpectMostly(t, fromMain+`below_huge_frame;leaf`, 1)
}

func TestStaticMusl(t *testing.T) {
	t.Parallel()
	program := h.Compile(t, "musl-gcc", "cpu.c", "-static")
	h.Record(t, "--", program, "deep", "0.25", "4").Profile().Matching(`leaf`).ExpectMostly(t, fromMain+`(descend;){4}leaf`, 1)
}

func TestGoSwitchesStacks(t *testing.T) {
	t.Parallel()
	// This is also a stripped PIE from lld, which leaves the words that the loader relocates as zero.
	program := filepath.Join(t.TempDir(), "goswitch")
	testenv.Run(t, "env", "CGO_ENABLED=1", "go", "build", "-C", h.Root(), "-buildvcs=false", "-buildmode=pie", "-o", program,
		"-ldflags=-s -linkmode=external '-extldflags=-B/usr/lib/llvm-19/bin -fuse-ld=lld'", "./test/workloads/testdata/goswitch")
	all := h.Record(t, "--", program, "1.5s").Profile()
	all.Matching(`main\.calledBack`).ExpectMostly(t, regexp.QuoteMeta("runtime.main;main.main;")+`.*;crosscall2;.*main\.calledBack`, 0.4)
	growing := all.Matching(`runtime\.copystack`).Matching(`runtime\.newstack`)
	growing.ExpectMostly(t, `main\.grow;runtime\.morestack;`, 0.4)
	growing.Matching(`^runtime\.morestack`).ExpectNone(t, "stacks that end at morestack with no mark")
}
