package sampler

import (
	"os"
	"runtime"

	"github.com/cilium/ebpf/btf"

	"github.com/kprof/kprof/internal/sampler/inspect"
)

// Where struct module has kept its name since before BTF.
const usualModuleName = 24

// readLayout finds the fields that every recording reads. Doing it here, not with CO-RE, lets the programs load with no BTF.
func readLayout(kernel *btf.Spec) (bpfLayout, error) {
	f := &inspect.Fields{Kernel: kernel}
	task := func(paths ...string) uint32 { return f.Offset("task_struct", paths...) }
	layout := bpfLayout{
		TaskState: task("__state", "state"), TaskStack: task("stack"), TaskFlags: task("flags"),
		TaskOnCpu: task("on_cpu"), TaskCpu: task("thread_info.cpu", "cpu"), TaskMm: task("mm"),
		TaskTid: task("pid"), TaskTgid: task("tgid"), TaskLeader: task("group_leader"), TaskPid: task("thread_pid"),
		TaskStartTime: task("start_time"), TaskExecId: task("self_exec_id"), TaskComm: task("comm"),
		TaskCgroups: task("cgroups"), TaskTls: task("thread.fsbase", "thread.uw.tp_value"),
		TaskSignal: task("signal"), SignalLive: f.Offset("signal_struct", "live"), TaskLoadBit: f.Bit("task_struct", "sched_contributes_to_load"),
		TaskCred: task("real_cred"), CredUser: f.Offset("cred", "euid"),
		MmStartCode: f.Offset("mm_struct", "start_code"), MmEndCode: f.Offset("mm_struct", "end_code"), MmStartStack: f.Offset("mm_struct", "start_stack"),
		PidLevel: f.Offset("pid", "level"), PidNumbers: f.Offset("pid", "numbers"), PidNamespaceInode: f.Offset("pid_namespace", "ns.inum"),
		CssSetCgroup: f.Offset("css_set", "dfl_cgrp"), CgroupNode: f.Offset("cgroup", "kn"), NodeId: f.Offset("kernfs_node", "id"),
		RegsSyscall: f.Offset("pt_regs", "orig_ax", "syscallno"),
	}
	if runtime.GOARCH == "arm64" {
		layout.TaskPreemptCount = task("thread_info.preempt_count")
		layout.TaskStatus = task("thread_info.flags")
	} else {
		layout.TaskStatus = task("thread_info.status")
	}
	layout.StackUserRegs = kernelStackSize(kernel) - f.Size("pt_regs")
	if f.Missing != nil {
		return bpfLayout{}, f.Missing
	}
	layout.ModuleName = f.Offset("module", "name")
	return layout, nil
}

// readWorkerLayout adds the way from a kworker's task to its queue.
func readWorkerLayout(f *inspect.Fields, layout *bpfLayout) {
	layout.TaskKthread, layout.KthreadData = f.Offset("task_struct", "worker_private", "set_child_tid"), f.Offset("kthread", "data")
	layout.WorkerWork, layout.WorkerPoolQueue = f.Offset("worker", "current_work"), f.Offset("worker", "current_pwq")
	layout.PoolQueueQueue, layout.QueueName = f.Offset("pool_workqueue", "wq"), f.Offset("workqueue_struct", "name")
}

func kernelStackSize(kernel *btf.Spec) uint32 {
	size := uint32(16 << 10)
	if inspect.HasType(kernel, "kasan_report") {
		size *= 2
	}
	if runtime.GOARCH == "arm64" {
		size = max(size, uint32(os.Getpagesize()))
	}
	return size
}
