package inspect

import (
	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"golang.org/x/sys/unix"
)

// RunQueues returns the address of each CPU's struct rq that can be found. As that is a per-CPU variable, they lead to all
// the others. A task points at the run queue of its CPU, so this needs no data symbol.
func RunQueues(kernel *btf.Spec, m *Memory, cpus []int) (queues []uint64) {
	f := &Fields{Kernel: kernel}
	toQueue, ownCPU := []uint32{f.Offset("task_struct", "se.cfs_rq"), f.Offset("cfs_rq", "rq")}, f.Offset("rq", "cpu")
	if f.Missing != nil {
		return nil
	}
	// The task may move to another CPU, or end, before it has been read.
	const tries = 4
	for _, cpu := range cpus {
		for range tries {
			queue := m.word(m.taskOn(ebpf.RunOptions{Flags: unix.BPF_F_TEST_RUN_ON_CPU, CPU: uint32(cpu)}), toQueue...)
			if queue != 0 && int32(m.word(queue, ownCPU)) == int32(cpu) {
				queues = append(queues, queue)
				break
			}
		}
	}
	return queues
}
