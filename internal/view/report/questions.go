package report

import (
	"cmp"
	"strings"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
)

// A question gives each stack one answer, and a detail that goes with the answer.
type question struct {
	title   string
	columns []column // of the answer, and last, of the detail
	ask     func(stack *stacks.Stack, modules []string) (answer, stacks.Function)
}

type answer struct {
	Process string // or the thread that is a waker
	stacks.Function
	via        string // the hand-overs that the work came through
	lock, kind string
	user       string // a holder's own function
}

var (
	whereTimeGoes = question{"Where its time goes", []column{{"ITS LAST FUNCTION", name}, {"ENDS IN", name}}, lastFunction}
	entryPoints   = question{"How it is reached", []column{{"ENTRY POINT", name}, {"CALLED BY", name}}, entryPoint}
	users         = question{"Who asks for it", []column{{"PROCESS", name}, {"USER FUNCTION", name}, {"THROUGH", name}}, asker}
	wakers        = question{"Who woke the waits", []column{{"WAKER", name}, {"ITS FUNCTION", name}, {"WAITER", note}}, waker}
)

// lastFunction pairs the innermost function of the module with the leaf, which often means little alone.
func lastFunction(stack *stacks.Stack, modules []string) (answer, stacks.Function) {
	leaf := stack.Leaf()
	for _, frame := range stack.Frames[min(leaf, stack.Running):stack.Running] {
		if stacks.AnyOwns(modules, frame.Module) {
			return answer{Function: frame.Function}, stack.Frames[leaf].Function
		}
	}
	return answer{Function: stack.Frames[leaf].Function}, stack.Frames[leaf].Function
}

func entryPoint(stack *stacks.Stack, modules []string) (answer, stacks.Function) {
	entry, handOver := stack.Arrival(modules...)
	if entry < 0 {
		return answer{Function: stacks.Function{Name: stacks.Unknown}}, stacks.Function{}
	}
	found := answer{Function: stack.Frames[entry].Function, via: handOver}
	if entry == stack.Running-1 {
		return found, stacks.Function{}
	}
	return found, stack.Frames[entry+1].Function
}

func asker(stack *stacks.Stack, _ []string) (answer, stacks.Function) {
	via := strings.Join(stack.HandOvers(), " → ")
	if stack.OnlyInterrupted() {
		return answer{Process: schema.WakerInterrupt, via: via}, stacks.Function{}
	}
	own, wrapper := userFunction(stack.Frames, isWrapper)
	return answer{Process: stack.Process, Function: own, via: via}, wrapper
}

// waker pairs the thread and function that ended a wait with the function that waited.
func waker(stack *stacks.Stack, _ []string) (answer, stacks.Function) {
	thread := cmp.Or(stack.Label(schema.LabelWaker), stacks.Unknown)
	waiter := stack.Process + " " + WaitingFunction(stack).Name
	return answer{Process: thread, Function: ByWakingFunction(stack, nil).Function()}, stacks.Function{Name: waiter}
}

// WaitingFunction is the user function that a wait is in, or its kernel function if it has none.
func WaitingFunction(stack *stacks.Stack) stacks.Function {
	own, _ := userFunction(stack.Frames, isWrapperOrLock)
	return cmp.Or(own, stack.Frames[stack.Leaf()].Function)
}

// ByWakingFunction groups waits by their waker's own user function, or by its kernel function if it has none.
func ByWakingFunction(stack *stacks.Stack, _ func(stacks.Key)) stacks.Key {
	if stack.Waker == nil {
		return stacks.Key{Name: stacks.Unknown}
	}
	own, _ := userFunction(stack.Waker, isWrapperOrLock)
	return cmp.Or(own, kernelWaker(stack.Waker)).Key()
}

// woken keeps the waits whose waker is known.
func woken(set *stacks.Set) *stacks.Set {
	return set.Filter(func(stack *stacks.Stack) bool { return stack.Waker != nil && stack.Event == stacks.OffCPU })
}

// kernelWaker looks past the kernel's machinery for waking, to the function that had a reason to.
func kernelWaker(frames []*stacks.Frame) stacks.Function {
	for _, frame := range frames {
		name := strings.TrimLeft(frame.Name, "_")
		machinery := strings.Contains(name, "wake_up") || strings.Contains(name, "wake_function") || name == "complete" || name == "complete_all" ||
			text.HasAnyPrefix(name, "ttwu_", "swake_", "wake_bit", "wake_page", "trace_", "traceiter_", "bpf_trace_")
		if !machinery && !frame.Inlined {
			return frame.Function
		}
	}
	return frames[0].Function
}

// userFunction looks past the wrappers of system calls, to the program's own function. It also returns the wrapper
// that this function called. Both are zero for a stack with no user code.
func userFunction(frames []*stacks.Frame, wraps func(stacks.Function) bool) (own, wrapper stacks.Function) {
	for _, frame := range frames {
		if frame.Module != schema.ModuleUser {
			continue
		}
		if !wraps(frame.Function) {
			return frame.Function, wrapper
		}
		if !strings.HasPrefix(frame.Name, "__libc_start") {
			wrapper = frame.Function
		}
	}
	return wrapper, stacks.Function{}
}

func isWrapper(function stacks.Function) bool {
	return text.HasAnyPrefix(function.Binary, "libc.so", "libc-2.", "libpthread", "ld-musl", "[vdso]", "liburing") ||
		text.HasAnyPrefix(function.Name, "syscall.", "internal/", "os.", "golang.org/x/sys/")
}

// isWrapperOrLock also knows the code of locks by name, because Go, Rust, C++ and static programs hold it themselves.
func isWrapperOrLock(function stacks.Function) bool {
	name := strings.TrimLeft(strings.TrimPrefix(function.Name, "__GI_"), "_")
	return isWrapper(function) || text.HasAnyPrefix(name, "pthread_", "lll_", "futex_", "gthread_", "runtime.", "sync.",
		"std::mutex::", "std::lock_guard", "std::unique_lock", "std::condition_variable", "std::sys::", "std::sync::")
}
