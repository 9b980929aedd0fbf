package sampler

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/sampler/inspect"
)

// function is a kernel function whose calls can be traced.
type function struct {
	symbol   string
	address  uint64 // zero if the kernel hides it
	byKprobe bool
}

// calledByTracing are the functions that run before a program can tell that it was entered from one of kprof's own.
// Tracing them would count kprof's calls. On some kernels it would also recurse until the stack overflows.
var calledByTracing = strings.Fields(`bpf_* __bpf_* *array_map_lookup_elem copy_from_kernel_nofault* __rcu_read_* rcu_read_*
	migrate_disable migrate_enable preempt_count_* *preempt_check *smp_processor_id check_preemption_disabled trace_call_bpf`)

var errForbidden = errors.New("the kernel or a security policy forbids it")

// function finds how to trace the calls to a kernel function, or says why there is no way.
func (c *catalog) function(name string) (function, error) {
	if name == "" || strings.ContainsAny(name, "*?[:+") {
		return function{}, misspelled("func: takes the name of one kernel function; write it like func:vfs_read")
	}
	kernel, err := c.kernelTypes()
	if err != nil {
		return function{}, err
	}
	f, err := c.onlySymbol(name)
	if err != nil {
		return function{}, err
	}
	if slices.ContainsFunc(calledByTracing, func(pattern string) bool { matches, _ := path.Match(pattern, name); return matches }) {
		return function{}, fmt.Errorf("cannot trace %s, because tracing itself calls it; trace one of its callers, or sample it with -e cpu-clock", name)
	}

	// Before Linux 5.12 nothing keeps an fentry program from being entered again, so a kprobe is the safer way there.
	guard := &inspect.Fields{Kernel: kernel}
	guard.Offset("bpf_prog_stats", "misses")
	whyNotFentry := errors.New("it is not safe before Linux 5.12")
	if guard.Missing == nil {
		if whyNotFentry = c.tryAttaching(f); whyNotFentry == nil {
			return f, nil
		}
	}
	f.byKprobe = true
	err = c.tryAttaching(f)
	if err == nil {
		return f, nil
	}
	fix := "trace a function that calls it or that it calls" + c.nearFunctions(name)
	if errors.Is(whyNotFentry, errForbidden) {
		fix = "use a tracepoint that kprof events lists, or a kernel that allows one of the two"
	}
	return function{}, fmt.Errorf("cannot trace %s with fentry (%w) or a kprobe (%w); %s", f.symbol, whyNotFentry, err, fix)
}

// onlySymbol finds a function under its own name, or under the one that the compiler gave its only copy, such as name.isra.0.
func (c *catalog) onlySymbol(name string) (function, error) {
	if err := c.readSymbols(); err != nil {
		return function{}, err
	}
	stem, _, _ := strings.Cut(name, ".")
	found := slices.DeleteFunc(slices.Clone(c.symbols[stem]), func(f function) bool { return f.symbol != name })
	if len(found) == 0 && stem == name {
		// A .part clone is left out, since the start of its function was inlined and many calls never reach it.
		found = slices.DeleteFunc(slices.Clone(c.symbols[stem]), func(f function) bool { return strings.Contains(f.symbol, ".part.") })
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return function{}, fmt.Errorf("cannot trace %s, because the kernel has %d functions of that name and only one would be counted; "+
			"trace a function that calls it%s", name, len(found), c.nearFunctions(name))
	}
	return function{}, misspelled("the kernel has no function %s: it may have been inlined, or be in a module that is not loaded%s", name, c.nearFunctions(name))
}

// readSymbols indexes the functions of kallsyms by their names without the compiler's suffix.
func (c *catalog) readSymbols() error {
	if c.symbols != nil {
		return nil
	}
	list, err := os.ReadFile("/proc/kallsyms")
	if err != nil {
		return fmt.Errorf("cannot list the kernel's functions: %w; use a kernel built with CONFIG_KALLSYMS", err)
	}
	c.symbols = map[string][]function{}
	for line := range strings.Lines(string(list)) {
		fields := strings.Fields(line)
		if len(fields) < 3 || !strings.Contains("tTwW", fields[1]) || strings.HasPrefix(fields[2], "__pfx_") || strings.Contains(fields[2], ".cold") {
			continue
		}
		address, _ := strconv.ParseUint(fields[0], 16, 64)
		stem, _, _ := strings.Cut(fields[2], ".")
		c.symbols[stem] = append(c.symbols[stem], function{symbol: fields[2], address: address})
	}
	return nil
}

func (c *catalog) hasFunction(name string) bool {
	return c.readSymbols() == nil && c.symbols[name] != nil
}

// nearFunctions returns the end of a message, which is empty if there are none.
func (c *catalog) nearFunctions(name string) string {
	var near []string
	for _, stem := range text.Near(name, maps.Keys(c.symbols)) {
		for _, f := range c.symbols[stem] {
			if f.symbol != name && !slices.Contains(near, "func:"+f.symbol) {
				near = append(near, "func:"+f.symbol)
			}
		}
	}
	if len(near) == 0 {
		return ""
	}
	return "; near matches: " + strings.Join(near, ", ")
}

// tryAttaching attaches an empty program for a moment, and puts the kernel's refusal into words.
func (c *catalog) tryAttaching(f function) error {
	spec := &ebpf.ProgramSpec{Name: "kprof_try", Type: ebpf.Kprobe, License: inspect.License, Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()}}
	if !f.byKprobe {
		spec.Type, spec.AttachType, spec.AttachTo = ebpf.Tracing, ebpf.AttachTraceFEntry, f.symbol
	} else if _, err := os.Stat("/sys/bus/event_source/devices/kprobe"); err != nil {
		return errors.New("this kernel lacks CONFIG_KPROBE_EVENTS")
	}
	program, err := ebpf.NewProgram(spec)
	if err != nil {
		return whyNotLoaded(err)
	}
	defer program.Close()
	attached, err := attachProgram(program, spec.Type, spec.AttachType, f.symbol)
	const notSupported = unix.Errno(524)
	switch {
	case errors.Is(err, notSupported), errors.Is(err, link.ErrNotSupported):
		return errors.New("this kernel lacks CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS")
	case errors.Is(err, unix.EBUSY), errors.Is(err, unix.EINVAL), errors.Is(err, os.ErrNotExist):
		return errors.New("the kernel marks it as not to be traced, or it ran only at boot")
	case err != nil:
		return err
	}
	return attached.Close()
}

func whyNotLoaded(err error) error {
	log := verifierLog(err)
	switch {
	case errors.Is(err, ebpf.ErrNotSupported):
		return errors.New("BTF does not describe it")
	case len(log) > 0:
		return errors.New(strings.TrimSuffix(log[0], "."))
	case errors.Is(err, unix.EPERM) && Lockdown() != "confidentiality":
		return errForbidden
	}
	return explainBPFError("load a program", err)
}
