package python

import (
	"bytes"
	"fmt"
	"math"

	"github.com/kprof/kprof/internal/sampler/event"
)

const (
	oldestMinor, newestMinor = 9, 15
	// maxRead is PYTHON_READ of bpf/pythontypes.h: the fields that are used must lie this near a structure's start.
	maxRead = 256
)

// Releases names those whose frames can be read.
var Releases = fmt.Sprintf("3.%d to 3.%d", oldestMinor, newestMinor)

// fixedLayout is for the releases that do not describe themselves. It is the same on x86-64 and arm64.
func fixedLayout(minor int) event.PythonLayout {
	l := event.PythonLayout{
		Minor: uint16(minor), ThreadNext: 8,
		ObjectType: 8, ObjectLength: 16, TypeSize: 32, BytesData: 32, TextState: 32, TextKindShift: 2, TextASCIIData: 48, TextData: 72,
	}
	switch minor {
	case 9, 10:
		l.RuntimeInterpreter, l.InterpreterThread, l.ThreadID, l.ThreadFrame = 32, 8, 176, 24
		l.FramePrevious, l.FrameCode, l.FramePosition = 24, 32, 104
		l.CodeSize, l.CodeFile, l.CodeName, l.CodeLines, l.CodeFirstLine = 176, 104, 112, 120, 40
		if minor == 10 {
			l.FramePosition = 96
		}
	case 11:
		l.RuntimeInterpreter, l.InterpreterThread, l.ThreadID, l.ThreadFrame, l.CallFrame, l.CallPrevious = 40, 16, 152, 56, 8, 16
		l.FramePrevious, l.FrameCode, l.FramePosition = 48, 32, 56
		l.CodeSize, l.CodeFile, l.CodeName, l.CodeLines, l.CodeFirstLine = 184, 112, 128, 136, 72
	case 12:
		l.RuntimeInterpreter, l.InterpreterThread, l.ThreadID, l.ThreadFrame, l.CallFrame, l.CallPrevious = 40, 72, 136, 56, 0, 8
		l.FramePrevious, l.FrameCode, l.FramePosition, l.FrameOwner = 8, 0, 56, 70
		l.CodeSize, l.CodeFile, l.CodeName, l.CodeLines, l.CodeFirstLine = 192, 112, 128, 136, 68
		l.TextASCIIData, l.TextData = 40, 56
	}
	setReadSizes(&l)
	return l
}

// debugGroups is where the groups of offsets begin in _Py_DebugOffsets, which itself changes with each release.
type debugGroups struct {
	thread, frame, code, object, bytes, text int
	// These two fields lie at a different place within their group in each release.
	threadID, threadFrame int
}

var debugGroupsOf = map[int]debugGroups{
	13: {thread: 152, frame: 224, code: 272, object: 352, bytes: 512, text: 536, threadID: 192, threadFrame: 184},
	14: {thread: 176, frame: 248, code: 312, object: 400, bytes: 592, text: 616, threadID: 216, threadFrame: 208},
	15: {thread: 176, frame: 312, code: 376, object: 464, bytes: 688, text: 712, threadID: 240, threadFrame: 208},
}

// describedLayout reads the _Py_DebugOffsets with which _PyRuntime begins from 3.13. They cover patch releases and free-threaded builds.
func describedLayout(minor int, runtime []byte) (event.PythonLayout, error) {
	at, valid := debugGroupsOf[minor], bytes.HasPrefix(runtime, []byte("xdebugpy"))
	offset := func(place int) uint16 {
		valid = valid && place+8 <= len(runtime) && little.Uint64(runtime[place:]) < math.MaxInt16
		if !valid {
			return 0
		}
		return little.Uint16(runtime[place:])
	}
	l := event.PythonLayout{
		Minor: uint16(minor), RuntimeInterpreter: offset(40), InterpreterNext: offset(64), InterpreterThread: offset(72),
		ThreadNext: offset(at.thread + 16), ThreadID: offset(at.threadID), ThreadFrame: offset(at.threadFrame),
		FramePrevious: offset(at.frame + 8), FrameCode: offset(at.frame + 16), FramePosition: offset(at.frame + 24), FrameOwner: offset(at.frame + 40),
		CodeFile: offset(at.code + 8), CodeName: offset(at.code + 24), CodeLines: offset(at.code + 32), CodeFirstLine: offset(at.code + 40), CodeSize: offset(at.code + 72),
		ObjectType: offset(at.object + 8), ObjectLength: offset(at.bytes + 8), BytesData: offset(at.bytes + 16),
		TextState: offset(at.text + 8), TextKindShift: 2, TextASCIIData: offset(at.text + 24),
	}
	// tp_basicsize follows tp_name, and a str that is not ASCII has two more fields, for its UTF-8.
	l.TypeSize, l.TextData = offset(at.object+24)+8, l.TextASCIIData+16
	if freeThreaded := offset(16) != 0; freeThreaded && minor >= 14 {
		l.FrameCopy, l.CodeCopies, l.TextKindShift = offset(at.frame+56), offset(at.code+80), 8
	}
	setReadSizes(&l)
	headers := max(l.TextData, l.BytesData, l.TextState+8, l.ObjectLength+8)
	if !valid || max(l.ThreadRead, l.FrameRead, l.CodeRead, headers) > maxRead {
		return event.PythonLayout{}, fmt.Errorf("a build of Python 3.%d with an unusual layout", minor)
	}
	return l, nil
}

func setReadSizes(l *event.PythonLayout) {
	l.ThreadRead = max(l.ThreadNext, l.ThreadID, l.ThreadFrame) + 8
	l.FrameRead = max(l.FramePrevious+8, l.FrameCode+8, l.FramePosition+8, l.FrameOwner+1, l.FrameCopy+4)
	l.CodeRead = max(l.ObjectType, l.CodeName, l.CodeFile, l.CodeLines, l.CodeFirstLine, l.CodeCopies) + 8
}
