package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/wording"
)

const unnamed = "[unnamed]"

var (
	locks   = question{ask: lockAndCaller}
	holders = question{ask: holder}
)

// lockAndCaller pairs a lock with the function that wanted it. A lock with no name has only that function to tell it from others.
func lockAndCaller(stack *stacks.Stack, _ []string) (answer, stacks.Function) {
	found := answer{lock: stack.Label(schema.LabelLock), kind: stack.Label(schema.LabelLockKind)}
	caller := stacks.Function{Name: stack.Place(stack.Leaf()).Name, Module: stack.Module}
	if found.lock == "" {
		found.Function = caller
	}
	return found, caller
}

// holder pairs the thread that held a lock, and where it let go, with the function that wanted the lock.
func holder(stack *stacks.Stack, _ []string) (answer, stacks.Function) {
	found, caller := lockAndCaller(stack, nil)
	found.Process, found.Function = cmp.Or(stack.Label(schema.LabelHolder), stacks.Unknown), stacks.Function{}
	if found.lock == "" {
		found.lock = nameOfLock("", found.kind, caller.Name)
	}
	if at := slices.IndexFunc(stack.Waker, func(frame *stacks.Frame) bool { return !frame.Inlined }); at >= 0 && stack.Waker[at].InKernel() {
		found.Function = stack.Waker[at].Function
	}
	own, _ := userFunction(stack.Waker, isWrapperOrLock)
	found.kind, found.user = "", own.Name
	return found, caller
}

// nameOfLock describes a lock in a few words, even if it has no name.
func nameOfLock(name, kind, caller string) string {
	return cmp.Or(name, cmp.Or(kind, "lock")+" in "+caller)
}

// held keeps the waits for locks whose holder is known.
func held(set *stacks.Set) *stacks.Set {
	return set.Filter(func(stack *stacks.Stack) bool {
		return stack.Event == stacks.Locks && (stack.Waker != nil || stack.Label(schema.LabelHolder) != "")
	})
}

// readFromStacks is the waiting for locks that no tracepoint reported.
func readFromStacks(set *stacks.Set) stacks.Weight {
	return set.Filter(func(stack *stacks.Stack) bool { return stack.Label(schema.LabelLockSource) == schema.LockFromStack }).Total
}

func locksSection(set *stacks.Set, value stacks.Value) section {
	findings, r := locks.findings(set, value), Rows{Set: set, Value: value}
	return section{title: "Locks", rows: len(findings), table: func(shown int) *Table {
		table := &Table{columns: []column{
			{"TOTAL", number}, {"SHARE", minor}, {"WAITS", number}, {"AVERAGE", minor}, {"LONGEST", number}, {"SPIN%", number},
			{"LOCK", name}, {"KIND", name}, {"MAIN CALLER", name}, {"", extra}, {"MODULE", aside},
		}}
		for _, f := range findings[:shown] {
			_, share := r.amount(f.Weight)
			total, lock := stacks.Locks.Of(f.Weight), cell{f.lock, Plain}
			if f.lock == "" {
				lock = cell{unnamed, Faint}
			}
			table.rows = append(table.rows, []cell{
				lengthCell(total, Plain), share, countCell(value.Count(f.Weight)), lengthCell(f.averageWait(), Plain), lengthCell(f.longestWait(), Plain),
				{fmt.Sprintf("%.0f%%", 100*float64(f.Spinning())/float64(max(total, 1))), Faint},
				lock, {f.kind, Plain}, {f.detail.Name, Plain}, {strings.TrimSpace(f.shareText()), Faint}, {f.detail.Module, cmp.Or(kindStyle(set, f.detail.Module), Faint)},
			})
		}
		return table
	}}
}

// holdersSection is always in time, because a wait that several holders share is counted for only one of them.
func holdersSection(set *stacks.Set, value stacks.Value) section {
	if value.Main() != stacks.Locks {
		return section{}
	}
	known := held(set)
	findings, r := holders.findings(known, stacks.Locks), Rows{Set: set, Value: stacks.Locks}
	share := float64(stacks.Locks.Of(known.Total)) / float64(max(stacks.Locks.Of(set.Total), 1))
	title := fmt.Sprintf("Who held the locks, for %s of the waiting", wording.Percent(share))
	return section{title: title, rows: len(findings), table: func(shown int) *Table {
		table := &Table{columns: []column{
			{"TOTAL", number}, {"SHARE", detail}, {"LOCK", name}, {"HOLDER", name}, {"HELD IN", name}, {"USER FUNCTION", aside}, {"WANTED BY", note},
		}}
		for _, f := range findings[:shown] {
			amount, share := r.amount(f.Weight)
			table.rows = append(table.rows, []cell{
				amount, share, {f.lock, Plain}, {f.Process, Plain}, {withModule(f.Function, nil), Plain}, {f.user, Plain}, {f.detail.Name + f.shareText(), Faint},
			})
		}
		return table
	}}
}

type jsonLock struct {
	Lock          string  `json:"lock,omitempty"`
	Kind          string  `json:"lock_kind,omitempty"`
	Total         int64   `json:"total"`
	TotalPercent  float64 `json:"total_percent"`
	Average       int64   `json:"average_ns,omitempty"`
	Caller        string  `json:"caller"`
	CallerPercent float64 `json:"caller_percent"`
	Module        string  `json:"module"`
	jsonCounts
}

type jsonHolder struct {
	Lock         string  `json:"lock"`
	Holder       string  `json:"holder"`
	Function     string  `json:"function,omitempty"`
	Module       string  `json:"module,omitempty"`
	UserFunction string  `json:"user_function,omitempty"`
	Total        int64   `json:"total"`
	TotalPercent float64 `json:"total_percent"`
	Caller       string  `json:"caller"`
}

func locksJSON(set *stacks.Set, o Options) (encoded []jsonLock) {
	findings := locks.findings(set, o.Value)
	for _, f := range findings[:o.shown(len(findings))] {
		counts := newJSONCounts(o.Value, f.Weight, &f.lengths)
		counts.Longest = f.longestWait()
		encoded = append(encoded, jsonLock{
			f.lock, f.kind, o.Value.Of(f.Weight), rounded(100 * set.Share(o.Value, f.Weight)), f.averageWait(),
			f.detail.Name, rounded(100 * f.detailShare), f.detail.Module, counts,
		})
	}
	return encoded
}

func holdersJSON(set *stacks.Set, o Options) (encoded []jsonHolder) {
	findings := holders.findings(held(set), stacks.Locks)
	for _, f := range findings[:o.shown(len(findings))] {
		encoded = append(encoded, jsonHolder{
			f.lock, f.Process, f.Name, f.Module, f.user, stacks.Locks.Of(f.Weight), rounded(100 * set.Share(stacks.Locks, f.Weight)), f.detail.Name,
		})
	}
	return encoded
}

// averageWait is 0 if no wait was counted, as when a lock was seen only in CPU samples.
func (f *finding) averageWait() int64 {
	if count := stacks.Locks.Count(f.Weight); count > 0 {
		return stacks.Locks.Of(f.Weight) / count
	}
	return 0
}

// longestWait improves on the histogram, which knows only the bucket of a wait that several rows share.
func (f *finding) longestWait() int64 {
	longest := f.lengths.Longest()
	if _, high := schema.WaitBucket(longest); longest > 0 {
		return max(longest, min(f.averageWait(), high))
	}
	return 0
}
