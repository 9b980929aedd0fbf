package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kprof/kprof/internal/sampler"
)

const noCallTrees = "kprof report prints no call trees; use --function NAME for callers and callees, or kprof flame, whose -o FILE.folded has every stack"

// adviseOnPerfCommand returns "" for a word that is no command of perf's.
func adviseOnPerfCommand(name string) string {
	switch name {
	case "script":
		return "kprof flame -o - --format folded prints every stack with its weight, and kprof flame draws them"
	case "stat":
		return "kprof only samples, so use perf stat for exact counts; kprof record -e EVENT -- COMMAND estimates a total, with stacks"
	case "lock":
		return "use kprof record -e locks --causes, then kprof report"
	case "sched", "timechart":
		return "use kprof record --off-cpu --timeline --causes, then kprof report --longest or --by state"
	case "kmem":
		return "use kprof record -e allocs,pages, then kprof report --by slab"
	case "kwork":
		return "use kprof record --causes, then kprof report --by workqueue or --by softirq"
	case "trace":
		return "kprof prints no single calls; for the time in each, use kprof record --off-cpu, then kprof report --value wall --by syscall"
	case "probe", "ftrace":
		return "kprof record -e func:NAME samples the calls to a kernel function, with no probe to add first"
	case "kvm":
		return "kprof record on the host charges guests' time to their threads; see kprof report --by context"
	case "kallsyms":
		return "use kprof sym NAME"
	case "data":
		return "use kprof convert FILE -o OUTPUT"
	case "inject":
		return "kprof record names generated code as it records, with no further step"
	case "archive", "buildid-cache", "buildid-list":
		return "a profile holds its own names, so copy just that file; kprof convert perf.data -o cpu.pb.gz makes one"
	case "evlist":
		return "kprof report names the events of a recording, and kprof events those of this kernel"
	case "mem", "c2c", "bench", "iostat":
		return "kprof has nothing like it, so use perf " + name
	}
	return ""
}

func translateInput(t *translator, path string) error {
	if isFlag(path) {
		path = "./" + path
	}
	t.inputs = append(t.inputs, path)
	return nil
}

// translateCompression drops a level, since profiles are always compressed. Letters after it are further flags.
func translateCompression(t *translator, tail string) error {
	if flags := strings.TrimLeft(tail, "0123456789"); flags != "" {
		t.rest = slices.Concat([]string{"-" + flags}, t.rest)
	}
	return nil
}

// translateCgroup takes perf's list, which has a cgroup for each event.
func translateCgroup(t *translator, list string) error {
	names := slices.Compact(strings.Split(list, ","))
	if len(names) > 1 {
		return errors.New("kprof takes one cgroup for all events; give their parent to --cgroup, then use kprof report --by cgroup")
	}
	return becomes("--cgroup=")(t, names[0])
}

func translateCPUs(t *translator, list string) error {
	cpus, err := sampler.ParseCPUList(list)
	if err != nil {
		return err
	}
	var numbers []string
	for _, cpu := range cpus {
		numbers = append(numbers, strconv.Itoa(cpu))
	}
	return becomes("--where=cpu=")(t, strings.Join(numbers, ","))
}

func translateHome(t *translator, dso string) error {
	if dso == "[kernel.kallsyms]" {
		return errors.New("kprof divides the kernel into modules; write --in vmlinux, or --in with a module's name")
	}
	return becomes("--in=")(t, strings.Trim(filepath.Base(dso), "[]"))
}

// translateCallGraph accepts only "none", which is how kprof's tables always are.
func translateCallGraph(t *translator, style string) error {
	if style == "" && len(t.rest) > 0 {
		style = t.take()
	}
	if style != "none" {
		return errors.New(noCallTrees)
	}
	return nil
}

// translateSort finds the --by that has the same rows as a list of perf's keys.
func translateSort(t *translator, list string) error {
	rowsOf := map[string]string{
		"sym": "function", "symbol": "function", "comm": "process", "pid": "thread", "tid": "thread", "dso": "binary",
		"srcline": "line", "cpu": "cpu", "cgroup": "cgroup", "module": "module",
	}
	var rows []string
	for _, key := range listItems([]string{list}) {
		switch by := rowsOf[key]; {
		case key == "overhead" || slices.Contains(rows, by):
		case by == "":
			return fmt.Errorf("kprof has no key %q; --by takes module, function, process, binary, line, address or any label", key)
		default:
			rows = append(rows, by)
		}
	}
	// The row of a function names its binary too.
	if slices.Contains(rows, "function") {
		rows = slices.DeleteFunc(rows, func(by string) bool { return by == "binary" })
	}
	switch len(rows) {
	case 0:
		return nil
	case 1:
		return becomes("--by=")(t, rows[0])
	}
	return fmt.Errorf("a table of kprof's has one key; use --by %s, and narrow one with --process NAME or --where LABEL=VALUE", strings.Join(rows, " or --by "))
}
