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

// fields finds the members of the kernel's structures, and remembers one that is missing.
type fields struct {
	kernel  *btf.Spec
	missing error
}

// bit returns the offset in bits of the first of some members that a structure has.
func (f *fields) bit(structure string, paths ...string) uint32 {
	// A module's driver may have a type of the same name, but the kernel's own comes first.
	candidates, _ := f.kernel.AnyTypesByName(structure)
	for _, candidate := range candidates {
		if _, isStruct := candidate.(*btf.Struct); !isStruct {
			continue
		}
		for _, path := range paths {
			if at, ok := fieldOffset(candidate, strings.Split(path, ".")); ok {
				return at
			}
		}
	}
	f.missing = fmt.Errorf("struct %s has no %s", structure, paths[0])
	return 0
}

// offset is bit in bytes.
func (f *fields) offset(structure string, paths ...string) uint32 {
	return f.bit(structure, paths...) / 8
}

// argument returns the position of a tracepoint's argument that points to a structure.
func (f *fields) argument(tracepoint, structure string) uint32 {
	arguments := tracepointArguments(f.kernel, tracepoint)
	for i, argument := range arguments {
		if pointer, ok := btf.As[*btf.Pointer](argument.Type); ok && btf.UnderlyingType(pointer.Target).TypeName() == structure {
			return uint32(i)
		}
	}
	f.missing = fmt.Errorf("the tracepoint %s passes no %s", tracepoint, structure)
	if arguments == nil {
		f.missing = fmt.Errorf("it has no tracepoint %s", tracepoint)
	}
	return 0
}

// constant returns the value of an enumerator.
func (f *fields) constant(enum, name string) uint32 {
	var values *btf.Enum
	if f.kernel.TypeByName(enum, &values) == nil {
		for _, value := range values.Values {
			if value.Name == name {
				return uint32(value.Value)
			}
		}
	}
	f.missing = fmt.Errorf("enum %s has no %s", enum, name)
	return 0
}

// readLayout finds the fields that every recording reads. Doing it here, not with CO-RE, lets the programs load with no BTF.
func readLayout(kernel *btf.Spec) (bpfLayout, error) {
	f := &fields{kernel: kernel}
	task := func(paths ...string) uint32 { return f.offset("task_struct", paths...) }
	layout := bpfLayout{
		TaskState: task("__state", "state"), TaskStack: task("stack"), TaskFlags: task("flags"),
		TaskOnCpu: task("on_cpu"), TaskCpu: task("thread_info.cpu", "cpu"), TaskMm: task("mm"),
		TaskTid: task("pid"), TaskTgid: task("tgid"), TaskLeader: task("group_leader"), TaskPid: task("thread_pid"),
		TaskStartTime: task("start_time"), TaskExecId: task("self_exec_id"), TaskComm: task("comm"),
		TaskCgroups: task("cgroups"), TaskTls: task("thread.fsbase", "thread.uw.tp_value"),
		TaskSignal: task("signal"), SignalLive: f.offset("signal_struct", "live"), TaskLoadBit: f.bit("task_struct", "sched_contributes_to_load"),
		MmStartCode: f.offset("mm_struct", "start_code"), MmEndCode: f.offset("mm_struct", "end_code"), MmStartStack: f.offset("mm_struct", "start_stack"),
		PidLevel: f.offset("pid", "level"), PidNumbers: f.offset("pid", "numbers"), PidNamespaceInode: f.offset("pid_namespace", "ns.inum"),
		CssSetCgroup: f.offset("css_set", "dfl_cgrp"), CgroupNode: f.offset("cgroup", "kn"), NodeId: f.offset("kernfs_node", "id"),
		RegsSyscall: f.offset("pt_regs", "orig_ax", "syscallno"),
	}
	if runtime.GOARCH == "arm64" {
		layout.TaskPreemptCount = task("thread_info.preempt_count")
	} else {
		layout.TaskStatus = task("thread_info.status")
	}
	if f.missing != nil {
		return bpfLayout{}, f.missing
	}
	layout.ModuleName = f.offset("module", "name")

	var registers *btf.Struct
	if err := kernel.TypeByName("pt_regs", &registers); err != nil {
		return bpfLayout{}, err
	}
	layout.StackUserRegs = kernelStackSize(kernel) - registers.Size
	return layout, nil
}

// readWorkerLayout adds the way from a kworker's task to its queue.
func readWorkerLayout(f *fields, layout *bpfLayout) {
	layout.TaskKthread, layout.KthreadData = f.offset("task_struct", "worker_private", "set_child_tid"), f.offset("kthread", "data")
	layout.WorkerWork, layout.WorkerPoolQueue = f.offset("worker", "current_work"), f.offset("worker", "current_pwq")
	layout.PoolQueueQueue, layout.QueueName = f.offset("pool_workqueue", "wq"), f.offset("workqueue_struct", "name")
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
		members = composite.Members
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
