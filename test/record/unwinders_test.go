package record

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/schema"
	h "github.com/kprof/kprof/test/harness"
)

// TestUnwindersAgree records the same call chains with the BPF unwinder and with the Go unwinder alone,
// and compares the address of every frame.
func TestUnwindersAgree(t *testing.T) {
	t.Parallel()
	const chains, rounds = 32, 16
	for _, build := range [][]string{{"gcc"}, {"gcc", "-fno-omit-frame-pointer"}, {"clang-19"}} {
		t.Run(strings.Join(build, " "), func(t *testing.T) {
			t.Parallel()
			args := []string{"--off-cpu", "--", h.Compile(t, build[0], "chains.c", build[1:]...), strconv.Itoa(chains), strconv.Itoa(rounds)}
			inKernel := h.Record(t, args...).Profile()
			copied := h.Record(t, append([]string{"--copy-stacks"}, args...)...).Profile()
			// The kernel cannot finish the first rounds.
			expectUnwoundInKernel(t, inKernel, 0.5)
			if share := copied.UnwoundInKernel(t); share != 0 {
				t.Errorf("with --copy-stacks the kernel finished %.0f%% of the stacks", 100*share)
			}

			for _, all := range []h.Stacks{inKernel, copied} {
				all.Matching(`chain_end`).ExpectMostly(t, fromMain, 0.9)
			}

			for _, end := range []string{"spin", "nap"} {
				compared := 0
				for chain := range chains {
					name := fmt.Sprint("chain-", chain)
					got, want := callSites(inKernel.Where("comm", name), end), callSites(copied.Where("comm", name), end)
					if len(got) == 0 || len(want) == 0 {
						continue // the timer missed this chain
					}
					compared++
					if !areOneStack(got, want) {
						t.Errorf("%s in %s: the BPF unwinder has\n%s\nand the Go unwinder has\n%s", name, end, strings.Join(got, "\n"), strings.Join(want, "\n"))
					}
				}
				if compared < chains*3/4 {
					t.Errorf("only %d of %d chains were seen in %s both times", compared, chains, end)
				}
			}
		})
	}
}

// areOneStack reports whether both recordings have one and the same complete stack. A stack that outgrows the
// copy is truncated until kprof copies more, so each may also have truncated stacks that are the inner part of it.
func areOneStack(first, second []string) bool {
	at := slices.IndexFunc(first, func(stack string) bool { return strings.HasPrefix(stack, "_start@") })
	if at < 0 || !slices.Contains(second, first[at]) {
		return false
	}
	return !slices.ContainsFunc(slices.Concat(first, second), func(stack string) bool {
		inner, truncated := strings.CutPrefix(stack, schema.Truncated+"@0x0")
		return stack != first[at] && (!truncated || !strings.HasSuffix(first[at], inner))
	})
}

// callSites returns the distinct lists of a function's callers, root first. Each frame is a name and a file offset,
// which does not depend on where the file was loaded.
func callSites(stacks h.Stacks, function string) []string {
	distinct := map[string]bool{}
	for _, row := range stacks.Rows {
		var callers []string
		for _, location := range slices.Backward(row.Location) {
			if location.Address >= schema.KernelSpace {
				break
			}
			name, offset := "", location.Address
			if len(location.Line) > 0 {
				name = location.Line[0].Function.Name
			}
			if name == function {
				distinct[strings.Join(callers, " ")] = true
				break
			}
			if mapping := location.Mapping; mapping != nil {
				offset += mapping.Offset - mapping.Start
			}
			callers = append(callers, fmt.Sprintf("%s@%#x", name, offset))
		}
	}
	return slices.Sorted(maps.Keys(distinct))
}
