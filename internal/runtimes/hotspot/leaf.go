package hotspot

import "github.com/kprof/kprof/internal/unwind"

// guess adds the frames from a caller that may be wrong, and keeps them only if they bear it out: they must lead
// to native code, or go on for a while before something other than a bad frame stops them.
func (w *walk) guess(caller frame, found unwind.Outcome) unwind.Outcome {
	const convincing = 8
	if found != unwind.Complete {
		return unwind.BadJavaFrame
	}
	before := len(w.result.Places)
	switch outcome := w.from(caller); {
	case outcome == unwind.Complete, outcome == unwind.VirtualThread:
		return outcome
	case outcome != unwind.BadJavaFrame && len(w.result.Places)-before >= convincing:
		return outcome
	}
	w.result.Places = w.result.Places[:before]
	return unwind.BadJavaFrame
}

// fromLeaf adds a frame that was stopped at any instruction, and its callers.
func (w *walk) fromLeaf(f frame, s *site) unwind.Outcome {
	switch s.blob.kind {
	case interpreterBlob:
		return w.fromInterpreter(f, s)
	case compiledBlob, wrapperBlob:
		w.add(s.place)
		if s.shape == (shape{size: s.blob.frameSize}) {
			f.sp += f.sp % 16 // a frame is aligned, so an intrinsic has pushed a register
		}
		caller, outcome := w.above(f, s.shape)
		if outcome != unwind.Complete {
			return outcome
		}
		return w.guess(caller, outcome)
	}
	return w.fromStub(f, s)
}

// fromInterpreter adds the frame that the interpreter was stopped in. As it enters or leaves a method, the frame pointer is
// still the caller's. If the caller is compiled, that may be left over from a much older frame, which is then in a call.
func (w *walk) fromInterpreter(f frame, s *site) unwind.Outcome {
	if lastSP, ok := w.slot(f.fp - 8*lastSPSlot); !s.partial || ok && lastSP == 0 {
		before := len(w.result.Places)
		if caller, outcome := w.interpreted(f); outcome == unwind.Complete {
			return w.from(caller)
		}
		w.result.Places = w.result.Places[:before]
	}
	w.add(s.place)
	if !s.partial {
		return unwind.BadJavaFrame
	}

	if caller, outcome := w.aboveRecord(f); outcome == unwind.Complete && f.fp-f.sp <= 8*(w.cpu.bytecodeSlot+1) {
		if sp, _ := w.slot(f.fp - 8*senderSPSlot); f.sp < f.fp {
			caller.sp = max(caller.sp, sp)
		}
		return w.withSenderSP(f, caller)
	}
	return w.betweenFrames(f)
}

// betweenFrames adds the callers of code that moves arguments or makes room for variables. Meanwhile the
// return address is on top of the stack or in a register, and the caller's sp is in another.
func (w *walk) betweenFrames(f frame) unwind.Outcome {
	var callers []frame
	if caller, outcome := w.above(f, w.cpu.noFrame); outcome == unwind.Complete {
		callers = append(callers, caller)
	}
	if caller, outcome := w.above(f, shape{size: 16}); outcome == unwind.Complete && caller.fp == f.fp {
		callers = append(callers, caller)
	}
	for _, number := range w.cpu.returnRegisters {
		pc, _ := w.register(number)
		callers = append(callers, frame{pc: pc, sp: f.sp, fp: f.fp, isReturn: true, callsJava: true})
	}
	return w.withSenderSP(f, callers...)
}

// withSenderSP tries each caller with each register that may hold its sp, and then with the sp that it has.
func (w *walk) withSenderSP(f frame, callers ...frame) unwind.Outcome {
	for _, caller := range callers {
		sps := make([]uint64, 0, 8)
		for _, number := range w.cpu.senderRegisters {
			sp, _ := w.register(number)
			sps = append(sps, sp)
		}
		for _, caller.sp = range append(sps, caller.sp) {
			if caller.sp-f.sp > maxFrameSize {
				continue
			} else if outcome := w.guess(caller, unwind.Complete); outcome != unwind.BadJavaFrame {
				return outcome
			}
		}
	}
	return unwind.BadJavaFrame
}

// fromStub adds a frame of which the JVM does not say the size, and its callers. A word is taken for its return address
// only if the call before that address leads into the stub, since the frame pointer may be left over from an older frame.
func (w *walk) fromStub(f frame, s *site) unwind.Outcome {
	const maxPushed = 16
	w.add(s.place)
	if s.blob.kind == dispatchBlob && !f.isReturn {
		if outcome := w.guess(w.above(f, w.cpu.noFrame)); outcome != unwind.BadJavaFrame || s.blob.name != "I2C/C2I adapters" {
			return outcome
		}
		return w.betweenFrames(f)
	}
	if s.blob.kind == helperBlob && !f.isReturn {
		return w.returnToNative(w.above(f, w.cpu.noFrame))
	}
	try := func(caller frame, found unwind.Outcome) unwind.Outcome {
		if found != unwind.Complete || !w.Code.contains(caller.pc) {
			return unwind.BadJavaFrame
		}
		if from := w.siteAt(unwind.Frame{Address: caller.pc, IsReturn: true}); from == nil || !s.blob.contains(from.target) {
			return unwind.BadJavaFrame
		}
		caller.callsJava = false
		return w.guess(caller, found)
	}
	outcome := unwind.BadJavaFrame
	if s.blob.kind != dispatchBlob {
		outcome = try(w.aboveRecord(f))
	}
	if caller, found := w.aboveRecord(f); outcome == unwind.BadJavaFrame && found == unwind.Complete && s.blob.kind != dispatchBlob {
		// The barrier at a method's entry pushes a word before it makes its frame.
		outcome = try(w.above(caller, shape{size: 8, fpInRegister: true}))
	}
	if outcome == unwind.BadJavaFrame && !f.isReturn {
		outcome = try(w.above(f, w.cpu.noFrame))
	}
	if outcome == unwind.BadJavaFrame && s.blob.frameSize != 0 {
		outcome = try(w.above(f, s.shape))
	}
	for pushed := uint64(1); outcome == unwind.BadJavaFrame && pushed <= maxPushed; pushed++ {
		outcome = try(w.above(f, shape{size: 8 + 8*pushed, fpInRegister: true}))
	}
	return outcome
}
