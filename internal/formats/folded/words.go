package folded

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/schema"
)

// role is what a word between two semicolons stands for.
type role uint8

const (
	roleCode     role = iota
	roleMarker        // a frame that is not code, such as [truncated]
	roleLink          // kprof's [woken by] or [held by], after which the other thread's frames follow from their root
	roleState         // of a wait, which kprof puts last
	roleToKernel      // bcc's -, between user and kernel frames
	roleToWaker       // bcc's --, after which the waker's frames follow from their leaf, and last its name
	roleProcess       // as py-spy names one
	roleThread        // as py-spy and async-profiler name one
)

// word is a name, with what its spelling tells.
type word struct {
	role
	name string
	// mark is the letter of FlameGraph's annotation, such as k in _[k], or 0.
	mark byte
	home string // the module or binary before a backquote
	file string
	line int64
	id   int64 // of a process or thread, or 0
}

type patternSet struct{ home, python, process, thread, javaThread, perfRoot, offset *regexp.Regexp }

// patterns are compiled when they are first needed, so that they cost other commands nothing at their start.
var patterns = sync.OnceValue(func() patternSet {
	return patternSet{
		home:       regexp.MustCompile("^([\\w.:+-]+)`(.+)$"),
		python:     regexp.MustCompile(`^(.+?) \((.*\.pyx?|<.*>)(?::(\d+))?\)$`),
		process:    regexp.MustCompile(`^process (\d+):"(?:\S*/)?([^\s"]*)`),
		thread:     regexp.MustCompile(`^thread \((\d+|0x[[:xdigit:]]+)\)(?:: (.*))?$`),
		javaThread: regexp.MustCompile(`^\[(?:(.*) )?tid=(\d+)\]$`),
		perfRoot:   regexp.MustCompile(`^(.+)-(\d+|\?)(?:/(\d+))?$`),
		offset:     regexp.MustCompile(`\+0x[[:xdigit:]]+(?:/0x[[:xdigit:]]+)?$`),
	}
})

func parseWord(s string) word {
	w, p := word{}, patterns()
	s, w.mark = cutMark(s)
	if w.role = roleOf(s); w.role != roleCode && w.mark != 'k' {
		w.name = unescape(s)
		return w
	}
	w.role = roleCode
	if parts := p.process.FindStringSubmatch(s); parts != nil {
		w.role, w.id, s = roleProcess, parseID(parts[1]), parts[2]
	} else if parts := p.thread.FindStringSubmatch(s); parts != nil {
		w.role, w.id, s = roleThread, parseID(parts[1]), parts[2]
	} else if parts := p.javaThread.FindStringSubmatch(s); parts != nil {
		w.role, w.id, s = roleThread, parseID(parts[2]), parts[1]
	} else if parts := p.python.FindStringSubmatch(s); parts != nil {
		s, w.file, w.line = parts[1], parts[2], parseID(parts[3])
	} else if module, function, ok := strings.Cut(s, "`"); ok && (w.mark == 'k' && module != "" || p.home.MatchString(s)) {
		w.home, s = unescape(module), function
	}
	w.name = unescape(s)
	return w
}

// cutMark takes off an annotation: _[k] for the kernel, _[i] for an inlined call, _[w] for a waker's frame,
// and for generated code _[j], or async-profiler's _[0] and _[1].
func cutMark(s string) (name string, mark byte) {
	if n := len(s); n > 4 && s[n-4:n-2] == "_[" && s[n-1] == ']' && strings.IndexByte("kiwj01", s[n-2]) >= 0 {
		return s[:n-4], s[n-2]
	}
	return s, 0
}

func roleOf(name string) role {
	switch name {
	case "-":
		return roleToKernel
	case "--":
		return roleToWaker
	case schema.WokenBy, schema.HeldBy:
		return roleLink
	case "[" + schema.StateSleeping + "]", "[" + schema.StateUninterruptible + "]", "[" + schema.StateRunnable + "]", "[waiting]":
		return roleState
	case schema.Truncated:
		return roleMarker
	}
	if schema.IsHandOver(name) {
		return roleMarker
	}
	return roleCode
}

// parseID returns 0 for what is not a decimal number.
func parseID(s string) int64 {
	id, _ := strconv.ParseInt(s, 10, 64)
	return id
}

// isKernelEntry reports whether a function is one by which the kernel is entered, or its threads begin.
// In a file with no annotations, it and all that it calls are the kernel's.
func isKernelEntry(name string) bool {
	prefixes := []string{
		"entry_SYSCALL_", "entry_SYSENTER_", "entry_INT80_", "asm_exc_", "asm_sysvec_", "asm_fred_entrypoint_", "ret_from_fork", "secondary_startup_64",
		"el0t_64_", "el0t_32_", "el1h_64_", "el0_sync", "el0_svc", "el0_irq", "system_call_fast", "__x64_sys_", "__arm64_sys_",
	}
	return text.HasAnyPrefix(name, prefixes...) || slices.Contains([]string{
		"do_syscall_64", "asm_common_interrupt", "common_startup_64", "__secondary_switched", "__primary_switched", "cpu_startup_entry",
		"start_secondary", "x86_64_start_kernel", "ret_from_kernel_thread", "system_call_common", "system_call_vectored_common", "do_trap_ecall_u", "el0_da", "el1_irq",
		"apic_timer_interrupt", "ret_from_intr", "async_page_fault", "tracesys", "[kernel.kallsyms]", "[[kernel.kallsyms]]",
	}, name)
}

// isOutermost reports whether a frame is one that nothing calls, or only the C library's start-up code.
func (w *word) isOutermost() bool {
	return w.role == roleToKernel || w.name == schema.Truncated || isKernelEntry(w.name) || slices.Contains([]string{
		"_start", "start", "__libc_start_main", "__libc_start_main_impl", "__libc_start_call_main", "start_thread", "thread_start",
		"clone", "clone3", "__clone", "__clone3", "__GI___clone", "__GI___clone3", "runtime.goexit", "runtime.main", "runtime.mstart",
	}, w.name)
}

// looksLikeCode reports whether a root is more likely a function than a process, whose name has at most 15 bytes.
func (w *word) looksLikeCode() bool {
	isKernelThread := strings.HasPrefix(w.name, "kworker") || strings.HasPrefix(w.name, "irq/") || strings.HasPrefix(w.name, "rcu_")
	return w.mark != 0 || w.home != "" || w.file != "" || w.name == "main" || w.isOutermost() || strings.Contains(w.name, "::") ||
		len(w.name) > 15 && !isKernelThread && !patterns().perfRoot.MatchString(w.name)
}
