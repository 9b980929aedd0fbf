package hotspot

import "github.com/kprof/kprof/internal/unwind"

// An interpreter's frame has these words below its frame pointer, on every port.
const (
	senderSPSlot = 1
	lastSPSlot   = 2 // zero unless the method is calling another
	methodSlot   = 3
)

// frame is the registers that a walk follows.
type frame struct {
	pc, sp, fp uint64
	isReturn   bool
	// callsJava says that the frame must be at a call of Java code, of which the compiler records every one.
	callsJava bool
}

// walk follows one run of Java frames. Each step checks what it finds, and returns unwind.Complete only at the native caller.
type walk struct {
	*VM
	*Query
	result Result
	// steps bounds the work, since a guess that fails is followed by another.
	steps int
}

func (vm *VM) follow(q *Query) Result {
	w, regs := walk{VM: vm, Query: q, steps: 4 * unwind.MaxFrames}, &q.Registers
	w.result.Places = vm.scratch[:0]
	first := frame{pc: regs.PC, sp: regs.Values[vm.cpu.SP], isReturn: regs.PCIsReturn}
	first.fp, _ = w.register(vm.cpu.FP)
	w.result.Outcome = w.from(first)
	vm.scratch, w.result.Places = w.result.Places, append([]*Place(nil), w.result.Places...)
	return w.result
}

func (w *walk) register(number uint8) (uint64, bool) {
	if w.Registers.Known&(1<<number) == 0 {
		return 0, false
	}
	return w.Registers.Values[number], true
}

func (w *walk) slot(address uint64) (uint64, bool) {
	offset := address - w.Stack.Base
	if len(w.Stack.Bytes) < 8 || offset > uint64(len(w.Stack.Bytes)-8) || address%8 != 0 {
		return 0, false
	}
	return little.Uint64(w.Stack.Bytes[offset:]), true
}

func (w *walk) add(place *Place) { w.result.Places = append(w.result.Places, place) }

// from adds a frame and its callers.
func (w *walk) from(f frame) unwind.Outcome {
	for {
		w.steps--
		if len(w.result.Places) >= w.Limit {
			return unwind.TooDeep
		} else if w.steps < 0 || w.cached > 2*maxCached || !w.Code.contains(f.pc) {
			return unwind.BadJavaFrame
		} else if f.isReturn && f.pc == w.callStubReturn {
			return w.leave(f)
		}
		s := w.siteAt(unwind.Frame{Address: f.pc, IsReturn: f.isReturn})
		if s != nil && s.isDeopt {
			original, _ := w.slot(f.sp + s.originalPCAt)
			if !s.blob.code.contains(original) {
				return unwind.BadJavaFrame
			}
			s = w.siteAt(unwind.Frame{Address: original, IsReturn: true})
		}
		if s == nil {
			return unwind.BadJavaFrame
		} else if w.isAmbiguous(f.pc, w.Time) {
			return unwind.CodeReplaced
		}

		var outcome unwind.Outcome
		switch kind := s.blob.kind; {
		case !f.isReturn:
			return w.fromLeaf(f, s)
		case kind == interpreterBlob:
			f, outcome = w.interpreted(f)
		case kind == upcallBlob:
			return w.leave(f)
		case kind == stubBlob && f.callsJava && s.blob.frameSize == 0 && !s.follows:
			return unwind.VirtualThread // only the barrier that fetches more frames is returned to with no call
		case kind == compiledBlob && !s.recorded && (f.callsJava || !s.follows), kind == dispatchBlob && f.callsJava:
			return unwind.BadJavaFrame
		case s.blob.frameSize == 0:
			return w.fromStub(f, s)
		case kind == compiledBlob && !s.recorded:
			// Around a call of C that cannot block, the compiler may have pushed registers.
			w.add(s.place)
			return w.guess(w.above(f, s.shape))
		default:
			w.add(s.place)
			f, outcome = w.above(f, s.shape)
			f.callsJava = kind != stubBlob
		}
		if outcome != unwind.Complete {
			return outcome
		}
	}
}

// above returns the caller of a frame with a known shape.
func (w *walk) above(f frame, s shape) (frame, unwind.Outcome) {
	var hasPC bool
	caller, hasFP := frame{sp: f.sp + s.size, fp: f.fp, isReturn: true, callsJava: true}, true
	if s.returnInRegister {
		caller.pc, hasPC = w.register(w.cpu.Return)
	} else {
		caller.pc, hasPC = w.slot(caller.sp - 8)
	}
	if !s.fpInRegister {
		caller.fp, hasFP = w.slot(caller.sp - 16)
	}
	caller.pc &= w.AddressMask
	if !hasPC || !hasFP {
		return caller, unwind.PastCopy
	}
	return caller, unwind.Complete
}

// aboveRecord returns the caller of a frame whose frame pointer points at the caller's, and at the return address.
func (w *walk) aboveRecord(f frame) (frame, unwind.Outcome) {
	if f.fp-f.sp > maxFrameSize || f.fp%8 != 0 {
		return f, unwind.BadJavaFrame
	}
	return w.above(frame{sp: f.fp}, shape{size: 16})
}

// interpreted adds an interpreter's frame, and returns its caller.
func (w *walk) interpreted(f frame) (frame, unwind.Outcome) {
	caller, outcome := w.aboveRecord(f)
	if outcome != unwind.Complete {
		return f, outcome
	}
	address, _ := w.slot(f.fp - 8*methodSlot)
	position, saved := w.slot(f.fp - 8*w.cpu.bytecodeSlot)
	// The interpreter makes room for its local variables by moving the return address, so the caller's sp is saved apart.
	// On arm64 that of an interpreted caller lies below room that it is not using, which may hold this frame.
	senderSP, _ := w.slot(f.fp - 8*senderSPSlot)
	caller.sp = max(caller.sp, senderSP)
	if !saved || f.fp-f.sp < 8*w.cpu.bytecodeSlot || caller.sp-f.fp > maxFrameSize {
		return f, unwind.BadJavaFrame
	}
	w.failed = false
	m := w.methodAt(address)
	if m == nil {
		return f, unwind.BadJavaFrame
	} else if w.isAmbiguous(address, w.Time) || w.isAmbiguous(m.class.start, w.Time) {
		return f, unwind.CodeReplaced
	}
	if running, _ := w.register(w.cpu.bytecodeRegister); !f.isReturn && m.bytecode.contains(running) {
		position = running
	}
	switch {
	case m.bytecode.start == m.bytecode.end:
		w.add(w.placeAt(m, noIndex))
	case m.bytecode.contains(position):
		w.add(w.placeAt(m, int(position-m.bytecode.start)))
	default:
		return f, unwind.BadJavaFrame
	}
	return caller, unwind.Complete
}

// leave ends a walk at a stub through which native code called Java. These keep frame pointers.
func (w *walk) leave(f frame) unwind.Outcome {
	const largestStubFrame = 4096 // with 255 arguments
	if f.fp-f.sp > largestStubFrame {
		return unwind.BadJavaFrame
	}
	return w.returnToNative(w.aboveRecord(f))
}

func (w *walk) returnToNative(caller frame, found unwind.Outcome) unwind.Outcome {
	if found != unwind.Complete {
		return found
	} else if w.Code.contains(caller.pc) {
		return unwind.BadJavaFrame
	}
	w.result.Caller = unwind.Registers{PC: caller.pc, PCIsReturn: true}
	w.result.Caller.Set(w.cpu.SP, caller.sp)
	w.result.Caller.Set(w.cpu.FP, caller.fp)
	return unwind.Complete
}
