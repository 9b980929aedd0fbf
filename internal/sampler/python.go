package sampler

import (
	"slices"
	"time"
	"unsafe"

	"github.com/cilium/ebpf/btf"
	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/sampler/inspect"
)

// MaxPythonProcesses is how many processes can have their Python frames walked at once.
const MaxPythonProcesses = 4096

// Code that is still in use is described again at this interval.
const pythonEpoch = uint64(time.Duration(1) << bpfPythonLimitPYTHON_EPOCH_SHIFT)

// pythonRecords holds what the BPF programs have said of Python, for the samples that follow.
type pythonRecords struct {
	// stacks is the records of the latest time, which may be of several CPUs.
	stacks [][]byte
	frames []event.PythonFrame
	onCode func(id uint64, code *event.PythonCode)
}

// readPythonLayout adds the way from a task to its parent and to the name of its program. Both are optional.
func readPythonLayout(kernel *btf.Spec, layout *bpfLayout) {
	f := &inspect.Fields{Kernel: kernel}
	layout.TaskParent, layout.MmProgram = f.Offset("task_struct", "real_parent"), f.Offset("mm_struct", "exe_file")
	layout.FileDentry, layout.DentryName = f.Offset("file", "f_path.dentry"), f.Offset("dentry", "d_name.name")
	if f.Missing != nil {
		layout.MmProgram = 0
	}
}

// pythonSource has no program of its own: every program that takes a user stack walks Python's frames too.
func pythonSource(_ *Config, kernel *kernelSetup) *source {
	if !kernel.settings.WalksPython {
		return nil
	}
	p := &kernel.python
	return &source{
		maps: map[string]uint32{
			bpfMapPythonProcesses: MaxPythonProcesses,
			bpfMapPythonThreads:   1 << bpfPythonLimitPYTHON_THREAD_BITS,
			bpfMapPythonCodes:     1 << bpfPythonLimitPYTHON_CODE_BITS,
		},
		decoders: map[bpfRecordKind]decoder{
			bpfRecordKindRECORD_PYTHON_STACK: p.keepStack,
			bpfRecordKindRECORD_PYTHON_CODE:  p.decodeCode,
			bpfRecordKindRECORD_HURRY:        func([]byte, event.Handler) {}, // Deliver has acted on it
		},
	}
}

// keepStack copies a record, since its sample may come only in the next batch.
func (p *pythonRecords) keepStack(record []byte, _ event.Handler) {
	if len(p.stacks) > 0 && recordTime(p.stacks[0]) != recordTime(record) {
		p.stacks = p.stacks[:0]
	}
	last := len(p.stacks)
	p.stacks = slices.Grow(p.stacks, 1)[:last+1]
	p.stacks[last] = append(p.stacks[last][:0], record...)
}

// stackOf returns the Python frames of a sample. They are valid until the next call.
func (p *pythonRecords) stackOf(sample *bpfSample) event.PythonStack {
	for _, record := range p.stacks {
		header := view[bpfPythonStack](record)
		if header.Time != sample.Time || header.Tid != sample.Tid {
			continue
		}
		words := unsafe.Slice(view[uint32](record), len(record)/4)[unsafe.Sizeof(*header)/4:]
		p.frames = p.frames[:0]
		for frame := range slices.Chunk(words[header.StackPointers:], 3) {
			p.frames = append(p.frames, event.PythonFrame{Code: uint64(frame[0]) | uint64(frame[1])<<32, Position: frame[2]})
		}
		return event.PythonStack{Runtime: header.Runtime, Frames: p.frames, Complete: header.IsComplete, StackPointers: words[:header.StackPointers]}
	}
	return event.PythonStack{}
}

func (p *pythonRecords) decodeCode(record []byte, _ event.Handler) {
	if code := view[bpfPythonCode](record); p.onCode != nil {
		p.onCode(code.Id, &event.PythonCode{
			Minor: int(code.Minor), FirstLine: int(int32(code.FirstLine)), Lines: record[unsafe.Sizeof(*code):][:code.LinesSize],
			Name: event.PythonText{Bytes: code.Name[:code.NameSize], Width: int(code.NameWidth)},
			File: event.PythonText{Bytes: code.File[:code.FileSize], Width: int(code.FileWidth)},
		})
	}
}

// OnPythonCode has Deliver describe each code object before the first sample that refers to its ID. The description is valid
// only during the call. Code that is in use is described again and again, at most the returned number of nanoseconds apart.
func (s *Sampler) OnPythonCode(describe func(id uint64, code *event.PythonCode)) (interval uint64) {
	s.python.onCode = describe
	return pythonEpoch
}

// AddPython has the samples of a process carry its Python frames from now on. runtime is the address of its _PyRuntime.
func (s *Sampler) AddPython(pid uint32, runtime uint64, layout *event.PythonLayout) error {
	if !s.settings.WalksPython {
		return nil
	}
	s.addPythonWalker()
	process := bpfPythonProcess{Runtime: runtime}
	*(*event.PythonLayout)(unsafe.Pointer(&process.Layout)) = *layout
	return s.objects.Maps[bpfMapPythonProcesses].Put(unsafe.Pointer(&pid), unsafe.Pointer(&process))
}

// RemovePython undoes AddPython.
func (s *Sampler) RemovePython(pid uint32) {
	_ = s.objects.Maps[bpfMapPythonProcesses].Delete(unsafe.Pointer(&pid)) // it is absent if there was no room
}

// ReadWaiting calls read with the memory of a sample whose thread was not running, and reports whether the thread has
// stayed so throughout. It can hang on that process, and may be called from any goroutine.
func (s *Sampler) ReadWaiting(sample *event.Sample, read func(memory func(to []byte, address uint64) bool)) bool {
	if !s.stillWaits(sample.Span) {
		return false
	}
	read(func(to []byte, address uint64) bool {
		local, remote := unix.Iovec{Base: &to[0], Len: uint64(len(to))}, unix.RemoteIovec{Base: uintptr(address), Len: len(to)}
		size, err := unix.ProcessVMReadv(int(sample.TID), []unix.Iovec{local}, []unix.RemoteIovec{remote}, 0)
		return err == nil && size == len(to)
	})
	return s.stillWaits(sample.Span)
}
