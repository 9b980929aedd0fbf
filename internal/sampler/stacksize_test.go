package sampler

import (
	"fmt"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
)

// frame is one function of a BPF program.
type frame struct {
	size    int
	callees []string
}

// framesOf takes a function's size from the lowest offset that it adds to the frame pointer, or to a fresh copy of it.
func framesOf(instructions asm.Instructions) map[string]*frame {
	frames := map[string]*frame{}
	var current *frame
	for i, ins := range instructions {
		if ins.Symbol() != "" {
			current = new(frame)
			frames[ins.Symbol()] = current
		}
		switch class := ins.OpCode.Class(); {
		case ins.IsFunctionCall():
			current.callees = append(current.callees, ins.Reference())
		case class.IsLoad() && ins.Src == asm.RFP, class.IsStore() && ins.Dst == asm.RFP:
			current.size = max(current.size, -int(ins.Offset))
		case class.IsALU() && ins.OpCode.ALUOp() == asm.Add && i > 0 && instructions[i-1].Src == asm.RFP && instructions[i-1].Dst == ins.Dst:
			current.size = max(current.size, -int(ins.Constant))
		}
	}
	return frames
}

// deepest counts as verifiers before Linux 6.9 do, which round each frame up to 32 bytes.
func deepest(frames map[string]*frame, function string) (bytes, calls int, path string) {
	for _, callee := range frames[function].callees {
		calleeBytes, calleeCalls, calleePath := deepest(frames, callee)
		if calls = max(calls, calleeCalls); calleeBytes > bytes {
			bytes, path = calleeBytes, calleePath
		}
	}
	own := frames[function].size
	return bytes + (max(own, 1)+31)/32*32, calls + 1, fmt.Sprintf("%s %d, %s", function, own, path)
}

// The running kernel may be more lenient than the oldest, which would otherwise be the first to tell.
func TestProgramsFitTheStackOfOldVerifiers(t *testing.T) {
	const mostBytes, mostCalls = 512, 8
	for _, object := range []string{"bpf_x86_bpfel.o", "bpf_arm64_bpfel.o", "bpf_clock_x86_bpfel.o", "bpf_clock_arm64_bpfel.o"} {
		spec, err := ebpf.LoadCollectionSpec(object)
		if err != nil {
			t.Fatal(err)
		}
		for name, program := range spec.Programs {
			if bytes, calls, path := deepest(framesOf(program.Instructions), name); bytes > mostBytes || calls > mostCalls {
				t.Errorf("%s needs %d bytes and %d frames: %s", object, bytes, calls, path)
			}
		}
	}
}
