package sampler

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/cilium/ebpf/btf"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/sampler/inspect"
)

// catalog is what the running kernel can trace. Each part is read when it is first needed. The zero value is ready.
type catalog struct {
	types       *btf.Cache
	tracepoints []inspect.Tracepoint
	symbols     map[string][]function
}

// kernelTypes checks that kprof may trace, and returns the kernel's BTF.
func (c *catalog) kernelTypes() (*btf.Spec, error) {
	if err := CheckPrivileges(); err != nil {
		return nil, err
	}
	if c.types == nil {
		c.types = btf.NewCache()
	}
	kernel, err := c.types.Kernel()
	if err != nil {
		return nil, needsBTF("tracing", err)
	}
	return kernel, nil
}

// Tracepoints lists those of the running kernel and its loaded modules, in order of name.
func Tracepoints() ([]inspect.Tracepoint, error) {
	defer liftMemlock()()
	return new(catalog).allTracepoints()
}

func (c *catalog) allTracepoints() ([]inspect.Tracepoint, error) {
	if c.tracepoints != nil {
		return c.tracepoints, nil
	}
	kernel, err := c.kernelTypes()
	if err != nil {
		return nil, err
	}
	memory, err := inspect.OpenMemory()
	if err != nil {
		return nil, explainBPFError("list the tracepoints", err)
	}
	defer memory.Close()
	c.tracepoints, err = inspect.Tracepoints(kernel, memory)
	if refused, ok := errors.AsType[*inspect.PerfError](err); ok {
		return nil, explainPerfError(Event{Kind: Tracepoint}, refused.Err)
	}
	slices.SortFunc(c.tracepoints, func(a, b inspect.Tracepoint) int {
		return cmp.Or(strings.Compare(a.Group, b.Group), strings.Compare(a.Name, b.Name))
	})
	return c.tracepoints, err
}

// matching returns the tracepoints of a group and a name, each of which may have wildcards, as in perf.
func (c *catalog) matching(group, name string) (events []Event, err error) {
	if _, err := path.Match(group+":"+name, ""); err != nil {
		return nil, misspelled("%s:%s is not a pattern; write one like sched:sched_wak*", group, name)
	}
	all, err := c.allTracepoints()
	if err != nil {
		return nil, err
	}
	hasGroup := false
	for _, t := range all {
		inGroup, _ := path.Match(group, t.Group)
		hasGroup = hasGroup || inGroup
		if named, _ := path.Match(name, t.Name); inGroup && named {
			events = append(events, Event{Name: t.String(), Kind: Tracepoint, tracepoint: t})
			if t.Group == inspect.SyscallGroup {
				events[len(events)-1].Kind = SystemCall
			}
		}
	}
	if len(events) == 0 {
		return nil, c.unknownTracepoint(group, name, hasGroup)
	}
	return events, nil
}

func (c *catalog) unknownTracepoint(group, name string, hasGroup bool) error {
	var needs string
	switch {
	case group == inspect.SyscallGroup && !hasGroup:
		needs = "those of single calls need a kernel built with CONFIG_FTRACE_SYSCALLS, but raw_syscalls:sys_enter with report --by syscall does not"
	case group == "lock" && strings.HasPrefix(name, "contention_"):
		needs = "it needs Linux 5.19 or later, but -e locks does not"
	case hasGroup:
		needs = fmt.Sprintf("kprof events %s: lists that group, to which a newer kernel or a CONFIG option may add", group)
	default:
		needs = fmt.Sprintf("it has no group %s either, which may need its module loaded with modprobe; kprof events lists what it has", group)
	}
	near := c.nearTracepoints(name)
	if len(near) == 0 {
		return misspelled("this kernel has no tracepoint %s:%s; %s", group, name, needs)
	}
	return misspelled("this kernel has no tracepoint %s:%s; near matches: %s; %s", group, name, strings.Join(near, ", "), needs)
}

// nearTracepoints goes by the name alone, so that it also finds one that was given the wrong group.
func (c *catalog) nearTracepoints(name string) (near []string) {
	all, _ := c.allTracepoints()
	byName := map[string]string{}
	for _, t := range all {
		byName[t.Name] = t.String()
	}
	for _, match := range text.Near(name, maps.Keys(byName)) {
		near = append(near, byName[match])
	}
	return near
}
