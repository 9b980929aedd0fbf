package python

import "testing"

// Where things lie in the memory of a made-up Python 3.12.
const atRuntime, atInterpreter, atThread, atCall, atFrame, atEntry, atCode, atType, atName, pthread = 0x100, 0x200, 0x300, 0x400, 0x500, 0x600, 0x700, 0x800, 0x900, 0x70000

func madeUpMemory(changes map[uint16]uint64) []byte {
	l, memory := fixedLayout(12), make([]byte, pageSize)
	words := map[uint16]uint64{
		atRuntime + l.RuntimeInterpreter: atInterpreter, atInterpreter + l.InterpreterThread: atThread,
		atThread + l.ThreadID: pthread, atThread + l.ThreadFrame: atCall, atCall: atFrame,
		atFrame + l.FrameCode: atCode, atFrame + l.FramePrevious: atEntry, atFrame + l.FramePosition: uint64(atCode + l.CodeSize + 6),
		atEntry + l.FrameOwner: ownedByCStack, atCode + l.ObjectType: atType, atType + l.TypeSize: uint64(l.CodeSize),
		atCode + l.CodeName: atName, atName + l.ObjectLength: 1, atName + l.TextState: 0x64, atName + l.TextASCIIData: 'f',
	}
	for _, all := range []map[uint16]uint64{words, changes} {
		for at, word := range all {
			little.PutUint64(memory[at:], word)
		}
	}
	return memory
}

func readMadeUp(minor int, memory []byte) (frames int, complete bool, codes []*Code) {
	p := &Process{Interpreter: &Interpreter{Layout: fixedLayout(minor)}, Address: atRuntime}
	stack, codes := p.ReadThread(func(to []byte, address uint64) bool { return address == 0 && copy(to, memory) == len(to) }, pthread)
	return len(stack.Frames), stack.Complete, codes
}

func TestReadThreadIsBounded(t *testing.T) {
	l := fixedLayout(12)
	for name, c := range map[string]struct {
		changes  map[uint16]uint64
		frames   int
		complete bool
	}{
		"sound":                  {nil, 2, true},
		"a loop of frames":       {map[uint16]uint64{atFrame + l.FramePrevious: atFrame}, maxFrames, false},
		"a loop of threads":      {map[uint16]uint64{atThread + l.ThreadID: 1, atThread + l.ThreadNext: atThread}, 0, true},
		"a loop of interpreters": {map[uint16]uint64{atInterpreter + l.InterpreterNext: atInterpreter}, 2, true},
		"a wild caller":          {map[uint16]uint64{atFrame + l.FramePrevious: 1 << 40}, 1, false},
		"no code object":         {map[uint16]uint64{atType + l.TypeSize: 32}, 0, false},
		"a wild name":            {map[uint16]uint64{atCode + l.CodeName: 1 << 40}, 0, false},
	} {
		frames, complete, codes := readMadeUp(12, madeUpMemory(c.changes))
		if frames != c.frames || complete != c.complete || frames > 0 && codes[0].Name != "f" {
			t.Errorf("%s: %d frames of %v, complete: %t", name, frames, codes, complete)
		}
	}
}

func FuzzMemory(f *testing.F) {
	f.Add(madeUpMemory(nil), uint8(3))
	f.Fuzz(func(t *testing.T, memory []byte, release uint8) {
		if frames, _, _ := readMadeUp(oldestMinor+int(release%4), memory); frames > maxFrames+1 {
			t.Errorf("%d frames", frames)
		}
		if l, err := describedLayout(13+int(release%3), append([]byte("xdebugpy"), memory...)); err == nil && max(l.ThreadRead, l.FrameRead, l.CodeRead) > maxRead {
			t.Errorf("%+v was accepted", l)
		}
	})
}
