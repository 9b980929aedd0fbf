package python

import (
	"sync"

	"github.com/kprof/kprof/internal/sampler/event"
)

// These are the limits of bpf/pythontypes.h, so that a stack is the same whichever way it was read.
const (
	maxFrames, maxThreads          = 1088, 4096
	maxName, maxFile, maxLines     = 512, 1024, 64 << 10
	maxPthreadSize, pageSize       = 4096, 4096
	ownedByCStack, codePointerTags = 3, 3
)

// Memory fills a buffer from an address of a process, and reports whether it could.
type Memory = func(to []byte, address uint64) bool

// Process is an interpreter that has been loaded. Goroutines may share it.
type Process struct {
	*Interpreter
	Address uint64 // of its _PyRuntime

	mutex sync.Mutex
	// states is the thread states that were last listed, by their pthread_t. It saves a search for each thread of many.
	states map[uint64]uint64
}

// reader reads a process whose thread stands still, a page at a time. What cannot be read is zeros, and sets failed.
type reader struct {
	*event.PythonLayout
	memory Memory
	pages  map[uint64][]byte
	failed bool
}

// ReadThread walks, from outside, the frames of a thread that is not running, as bpf/python.h does for one that is.
// The Code of a frame is its index in the returned list, plus one.
func (p *Process) ReadThread(memory Memory, threadPointer uint64) (event.PythonStack, []*Code) {
	r := &reader{PythonLayout: &p.Layout, memory: memory, pages: map[uint64][]byte{}}
	call, frame := p.findThread(r, threadPointer)
	stack, numbers := event.PythonStack{Runtime: p.Address}, map[uint64]uint64{}
	var codes []*Code
	for r.failed = false; frame != 0 && len(stack.Frames) < maxFrames; {
		previous := r.word(frame, r.FramePrevious)
		if r.FrameOwner != 0 && r.bytes(frame+uint64(r.FrameOwner), 1)[0] >= ownedByCStack {
			stack.Frames, frame = append(stack.Frames, event.PythonFrame{Position: uint32(frame)}), previous
			continue
		}
		address := r.word(frame, r.FrameCode) &^ codePointerTags
		if numbers[address] == 0 {
			codes = append(codes, r.code(address))
			numbers[address] = uint64(len(codes))
		}
		position := r.position(frame, address)
		if r.failed {
			break
		}
		stack.Frames = append(stack.Frames, event.PythonFrame{Code: numbers[address], Position: position})
		if r.Minor == 11 {
			if outer := r.word(call, r.CallPrevious); outer == 0 || previous == r.word(outer, r.CallFrame) {
				stack.Frames, call = append(stack.Frames, event.PythonFrame{Position: uint32(call)}), outer
			}
		}
		frame = previous
	}
	stack.Complete = frame == 0 && !r.failed
	return stack, codes
}

// findThread returns a thread's innermost frame, which is zero if it has none, and in 3.11 its _PyCFrame.
func (p *Process) findThread(r *reader, threadPointer uint64) (call, frame uint64) {
	try := func(state uint64) bool {
		if threadPointer-r.word(state, r.ThreadID) >= maxPthreadSize {
			return false
		}
		call = r.word(state, r.ThreadFrame)
		frame = call
		if r.CallPrevious != 0 {
			frame = r.word(call, r.CallFrame)
		}
		// From 3.15 a state with no frames still has one that ends its chain.
		return frame != 0 && (r.Minor < 15 || r.word(frame, r.FramePrevious) != 0)
	}
	p.mutex.Lock()
	known := p.states
	p.mutex.Unlock()
	for id, state := range known {
		if threadPointer-id < maxPthreadSize && try(state) {
			return call, frame
		}
	}

	states, found, steps := map[uint64]uint64{}, false, 0
	for interpreter := r.word(p.Address, r.RuntimeInterpreter); interpreter != 0 && steps < maxThreads; interpreter = r.word(interpreter, r.InterpreterNext) {
		steps++
		for state := r.word(interpreter, r.InterpreterThread); state != 0 && steps < maxThreads; state = r.word(state, r.ThreadNext) {
			steps++
			states[r.word(state, r.ThreadID)] = state
			found = found || try(state)
		}
	}
	p.mutex.Lock()
	p.states = states
	p.mutex.Unlock()
	if !found {
		return 0, 0
	}
	return call, frame
}

func (r *reader) position(frame, code uint64) uint32 {
	position := r.word(frame, r.FramePosition)
	if r.Minor <= 10 {
		return uint32(position) << (r.Minor - oldestMinor)
	}
	bytecode := code + uint64(r.CodeSize)
	if r.FrameCopy != 0 {
		if index := little.Uint32(r.bytes(frame+uint64(r.FrameCopy), 4)); index != 0 {
			bytecode = r.word(r.word(code, r.CodeCopies)+8*uint64(index), 8)
		}
	}
	return uint32(position - bytecode)
}

func (r *reader) code(address uint64) *Code {
	if r.word(r.word(address, r.ObjectType), r.TypeSize) != uint64(r.CodeSize) {
		r.failed = true
		return new(Code)
	}
	lines := r.word(address, r.CodeLines)
	return NewCode(&event.PythonCode{
		Minor: int(r.Minor), FirstLine: int(int32(r.word(address, r.CodeFirstLine))),
		Name: r.text(r.word(address, r.CodeName), maxName), File: r.text(r.word(address, r.CodeFile), maxFile),
		Lines: r.bytes(lines+uint64(r.BytesData), min(r.word(lines, r.ObjectLength), maxLines)),
	})
}

func (r *reader) text(address, limit uint64) event.PythonText {
	const widthMask, compact, ascii = 7, 8, 16
	state, data := r.word(address, r.TextState)>>r.TextKindShift, r.TextData
	if state&compact == 0 {
		return event.PythonText{}
	}
	if state&ascii != 0 {
		data = r.TextASCIIData
	}
	width := state & widthMask
	return event.PythonText{Bytes: r.bytes(address+uint64(data), min(r.word(address, r.ObjectLength)*width, limit)), Width: int(width)}
}

func (r *reader) word(structure uint64, offset uint16) uint64 {
	return little.Uint64(r.bytes(structure+uint64(offset), 8))
}

func (r *reader) bytes(address, size uint64) []byte {
	const pagesToKeep = 64
	read := make([]byte, size)
	for rest := read; len(rest) > 0; {
		start := address &^ (pageSize - 1)
		page := r.pages[start]
		if page == nil {
			if len(r.pages) == pagesToKeep {
				clear(r.pages)
			}
			if page = make([]byte, pageSize); !r.memory(page, start) {
				r.failed = true
				return read
			}
			r.pages[start] = page
		}
		copied := copy(rest, page[address-start:])
		rest, address = rest[copied:], address+uint64(copied)
	}
	return read
}
