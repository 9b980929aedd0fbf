package sampler

import (
	"encoding/binary"

	"github.com/cilium/ebpf/btf"

	"github.com/kprof/kprof/internal/base/bootcache"
	"github.com/kprof/kprof/internal/sampler/inspect"
)

// kernelFeatures is the structure offsets and features that every recording needs from the kernel's BTF.
// It is cached, since BTF takes 20 ms to read.
type kernelFeatures struct {
	Layout                                     bpfLayout
	HasTaskPtRegs, HasSchedExit, HasPrevState  bool
	HasPerfLinks, KnowsWorkers, HardenedCopies bool
}

func loadFeatures(types *btf.Cache) (kernelFeatures, error) {
	var features kernelFeatures
	// With no such file, the types come from a vmlinux on disk, which can change during a boot.
	source := bootcache.Stamp("/sys/kernel/btf/vmlinux")
	entry := bootcache.For("layout", source)
	if file := entry.Open(); file != nil {
		defer file.Close()
		if _, err := binary.Decode(file.Index, binary.NativeEndian, &features); err == nil {
			return features, nil
		}
	}
	kernel, err := types.Kernel()
	if err != nil {
		return kernelFeatures{HardenedCopies: true}, err
	}
	if features, err = readFeatures(kernel); err == nil && source != "" {
		entry.Save(func(func([]byte) bootcache.Part) []byte {
			encoded, _ := binary.Append(nil, binary.NativeEndian, features) // Every field has a fixed size.
			return encoded
		})
	}
	return features, err
}

// readFeatures gives HardenedCopies even with an error.
func readFeatures(kernel *btf.Spec) (features kernelFeatures, err error) {
	features.HardenedCopies = inspect.HasType(kernel, "__check_object_size")
	if features.Layout, err = readLayout(kernel); err != nil {
		return features, err
	}
	features.HasTaskPtRegs = inspect.HasType(kernel, "bpf_task_pt_regs")
	features.HasSchedExit = inspect.HasType(kernel, "btf_trace_sched_exit_tp")
	features.HasPrevState = len(inspect.TracepointArguments(kernel, "sched_switch")) > 3
	features.HasPerfLinks = inspect.HasType(kernel, "bpf_perf_link")
	readPythonLayout(kernel, &features.Layout)
	workers := &inspect.Fields{Kernel: kernel}
	readWorkerLayout(workers, &features.Layout)
	features.KnowsWorkers = workers.Missing == nil
	return features, nil
}
