package sampler

import (
	"encoding/binary"

	"github.com/cilium/ebpf/btf"

	"github.com/kprof/kprof/internal/base/bootcache"
	"github.com/kprof/kprof/internal/sampler/inspect"
)

// kernelFacts is what every recording needs of the kernel's BTF. It is cached, since BTF takes 20 ms to read.
type kernelFacts struct {
	Layout                                     bpfLayout
	HasTaskPtRegs, HasSchedExit, HasPrevState  bool
	HasPerfLinks, KnowsWorkers, HardenedCopies bool
}

func loadFacts(types *btf.Cache) (kernelFacts, error) {
	var facts kernelFacts
	// With no such file, the types come from a vmlinux on disk, which can change during a boot.
	source := bootcache.Stamp("/sys/kernel/btf/vmlinux")
	entry := bootcache.For("layout", source)
	if file := entry.Open(); file != nil {
		defer file.Close()
		if _, err := binary.Decode(file.Index, binary.NativeEndian, &facts); err == nil {
			return facts, nil
		}
	}
	kernel, err := types.Kernel()
	if err != nil {
		return kernelFacts{HardenedCopies: true}, err
	}
	if facts, err = readFacts(kernel); err == nil && source != "" {
		entry.Save(func(func([]byte) bootcache.Part) []byte {
			encoded, _ := binary.Append(nil, binary.NativeEndian, facts) // Every field has a fixed size.
			return encoded
		})
	}
	return facts, err
}

// readFacts gives HardenedCopies even with an error.
func readFacts(kernel *btf.Spec) (facts kernelFacts, err error) {
	facts.HardenedCopies = inspect.HasType(kernel, "__check_object_size")
	if facts.Layout, err = readLayout(kernel); err != nil {
		return facts, err
	}
	facts.HasTaskPtRegs = inspect.HasType(kernel, "bpf_task_pt_regs")
	facts.HasSchedExit = inspect.HasType(kernel, "btf_trace_sched_exit_tp")
	facts.HasPrevState = len(inspect.TracepointArguments(kernel, "sched_switch")) > 3
	facts.HasPerfLinks = inspect.HasType(kernel, "bpf_perf_link")
	readPythonLayout(kernel, &facts.Layout)
	workers := &inspect.Fields{Kernel: kernel}
	readWorkerLayout(workers, &facts.Layout)
	facts.KnowsWorkers = workers.Missing == nil
	return facts, nil
}
