package sampler

import (
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/cilium/ebpf/btf"
)

// Where struct module has kept its name since before BTF.
const usualModuleName = 24

// readLayout finds the fields that the BPF programs read. Doing it here, not with CO-RE, lets them load with no BTF.
func readLayout(kernel *btf.Spec) (bpfLayout, error) {
	var missing error
	bitOffset := func(structure string, paths ...string) uint32 {
		var outer *btf.Struct
		if kernel.TypeByName(structure, &outer) != nil {
			// A module's driver may have a type of the same name; the kernel's own comes first.
			candidates, _ := kernel.AnyTypesByName(structure)
			for _, candidate := range candidates {
				if outer, _ = candidate.(*btf.Struct); outer != nil {
					break
				}
			}
		}
		for _, path := range paths {
			if at, ok := fieldOffset(outer, strings.Split(path, ".")); outer != nil && ok {
				return at
			}
		}
		missing = fmt.Errorf("struct %s has no %s", structure, paths[0])
		return 0
	}
	offset := func(structure string, paths ...string) uint32 { return bitOffset(structure, paths...) / 8 }
	task := func(paths ...string) uint32 { return offset("task_struct", paths...) }
	layout := bpfLayout{
		TaskState: task("__state", "state"), TaskStack: task("stack"), TaskFlags: task("flags"),
		TaskOnCpu: task("on_cpu"), TaskCpu: task("thread_info.cpu", "cpu"), TaskMm: task("mm"),
		TaskTid: task("pid"), TaskTgid: task("tgid"), TaskLeader: task("group_leader"), TaskPid: task("thread_pid"),
		TaskStartTime: task("start_time"), TaskExecId: task("self_exec_id"), TaskComm: task("comm"),
		TaskCgroups: task("cgroups"), TaskTls: task("thread.fsbase", "thread.uw.tp_value"),
		TaskSignal: task("signal"), SignalLive: offset("signal_struct", "live"), TaskLoadBit: bitOffset("task_struct", "sched_contributes_to_load"),
		MmEndCode: offset("mm_struct", "end_code"), MmStartStack: offset("mm_struct", "start_stack"),
		PidLevel: offset("pid", "level"), PidNumbers: offset("pid", "numbers"),
		PidNamespaceInode: offset("pid_namespace", "ns.inum"),
		CssSetCgroup:      offset("css_set", "dfl_cgrp"), CgroupNode: offset("cgroup", "kn"), NodeId: offset("kernfs_node", "id"),
	}
	if missing != nil {
		return bpfLayout{}, missing
	}
	layout.ModuleName = offset("module", "name")
	if runtime.GOARCH == "arm64" {
		layout.TaskPreemptCount = task("thread_info.preempt_count")
	}

	var registers *btf.Struct
	if err := kernel.TypeByName("pt_regs", &registers); err != nil {
		return bpfLayout{}, err
	}
	layout.StackUserRegs = kernelStackSize(kernel) - registers.Size
	return layout, nil
}

func kernelStackSize(kernel *btf.Spec) uint32 {
	size := uint32(16 << 10)
	if hasType(kernel, "kasan_report") {
		size *= 2
	}
	if runtime.GOARCH == "arm64" {
		size = max(size, uint32(os.Getpagesize()))
	}
	return size
}

// fieldOffset counts in bits.
func fieldOffset(outer btf.Type, path []string) (uint32, bool) {
	if len(path) == 0 {
		return 0, true
	}
	var members []btf.Member
	switch composite := btf.UnderlyingType(outer).(type) {
	case *btf.Struct:
		if composite != nil {
			members = composite.Members
		}
	case *btf.Union:
		members = composite.Members
	}
	for _, member := range members {
		rest := path
		if member.Name == path[0] {
			rest = path[1:]
		} else if member.Name != "" {
			continue
		}
		if inner, ok := fieldOffset(member.Type, rest); ok {
			return uint32(member.Offset) + inner, true
		}
	}
	return 0, false
}

// tracepointArguments returns a tracepoint's arguments, or nil if the kernel lacks it.
func tracepointArguments(kernel *btf.Spec, name string) []btf.FuncParam {
	var handler *btf.Typedef
	if kernel.TypeByName("btf_trace_"+name, &handler) != nil {
		return nil
	}
	if pointer, ok := btf.As[*btf.Pointer](handler); ok {
		if prototype, ok := btf.As[*btf.FuncProto](pointer.Target); ok && len(prototype.Params) > 0 {
			return prototype.Params[1:] // the first is the handler's own data
		}
	}
	return nil
}

func hasType(kernel *btf.Spec, name string) bool {
	types, _ := kernel.AnyTypesByName(name)
	return len(types) > 0
}
