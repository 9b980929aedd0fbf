package sampler

import (
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
)

// links holds the attached programs, oldest first. Detaching the older of two programs from a tracepoint
// waits for an RCU grace period, which is often longer than the rest of a short recording.
type links []programLink

type programLink struct {
	link.Link
	key string // that of its program
}

// put adds a link. It takes the place of any that has its key, and does not wait for that one to go.
func (l *links) put(key string, attached link.Link) {
	if i := slices.IndexFunc(*l, func(old programLink) bool { return old.key == key }); i >= 0 {
		go (*l)[i].Close()
		*l = slices.Delete(*l, i, i+1)
	}
	*l = append(*l, programLink{attached, key})
}

func (l links) close() {
	for _, attached := range slices.Backward(l) {
		attached.Close()
	}
}

func attachProgram(program *ebpf.Program, kind ebpf.ProgramType, attachType ebpf.AttachType, target string) (link.Link, error) {
	switch {
	case kind == ebpf.RawTracepoint:
		return link.AttachRawTracepoint(link.RawTracepointOptions{Name: target, Program: program})
	case kind == ebpf.Kprobe:
		return link.Kprobe(target, program, nil)
	case attachType == ebpf.AttachTraceIter:
		return link.AttachIter(link.IterOptions{Program: program})
	}
	return link.AttachTracing(link.TracingOptions{Program: program})
}
