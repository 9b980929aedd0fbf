package sampler

import (
	"iter"

	"github.com/cilium/ebpf"
)

// BPFFunctions yields the address and size of each function of each loaded BPF program, which kallsyms gives
// no sizes for. Without CAP_SYS_ADMIN it yields nothing.
func BPFFunctions() iter.Seq2[uint64, uint64] { return bpfFunctionsAfter(0) }

// NewerBPFFunctions is BPFFunctions for the programs that are loaded after this call.
func NewerBPFFunctions() iter.Seq2[uint64, uint64] {
	var newest ebpf.ProgramID
	for id, err := ebpf.ProgramGetNextID(0); err == nil; id, err = ebpf.ProgramGetNextID(id) {
		newest = id
	}
	return bpfFunctionsAfter(newest)
}

func bpfFunctionsAfter(first ebpf.ProgramID) iter.Seq2[uint64, uint64] {
	return func(yield func(address, size uint64) bool) {
		for id, err := ebpf.ProgramGetNextID(first); err == nil; id, err = ebpf.ProgramGetNextID(id) {
			program, err := ebpf.NewProgramFromID(id)
			if err != nil {
				continue
			}
			info, err := program.Info()
			program.Close()
			if err != nil {
				continue
			}
			addresses, _ := info.JitedKsymAddrs()
			sizes, _ := info.JitedFuncLens()
			for i := range min(len(addresses), len(sizes)) {
				if !yield(uint64(addresses[i]), uint64(sizes[i])) {
					return
				}
			}
		}
	}
}
