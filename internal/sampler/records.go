package sampler

import (
	"runtime"
	"unsafe"

	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/unwind"
)

// Every record of the BPF programs starts with its time and its kind.
func recordTime(record []byte) uint64        { return native.Uint64(record) }
func recordKind(record []byte) bpfRecordKind { return bpfRecordKind(record[8]) }

var userStacks = [...]event.UserStack{
	bpfUserStackUSER_NONE:           event.NoUserStack,
	bpfUserStackUSER_COMPLETE:       event.Unwound,
	bpfUserStackUSER_TOO_DEEP:       event.TooDeep,
	bpfUserStackUSER_COPIED:         event.Copied,
	bpfUserStackUSER_SHORT_COPY:     event.ShortCopy,
	bpfUserStackUSER_REGISTERS:      event.NotRunning,
	bpfUserStackUSER_FRAME_POINTERS: event.FramePointers,
	bpfUserStackUSER_32BIT:          event.Only32BitLeaf,
}

func decodeFlags(flags bpfSampleFlag) event.Flags {
	return event.Flags{
		Idle: flags&bpfSampleFlagSAMPLE_IDLE != 0, Guest: flags&bpfSampleFlagSAMPLE_GUEST != 0, LeafOnly: flags&bpfSampleFlagSAMPLE_LEAF_ONLY != 0,
		FromTimer: flags&bpfSampleFlagSAMPLE_FROM_TIMER != 0, Adopted: flags&bpfSampleFlagSAMPLE_ADOPTED != 0,
		ForItsCause: flags&bpfSampleFlagSAMPLE_FOR_ITS_CAUSE != 0, InInterrupt: flags&bpfSampleFlagSAMPLE_IN_INTERRUPT != 0,
	}
}

// stackCopyAt returns where the registers of a record begin, or false if it has none.
func stackCopyAt(record []byte) (int, bool) {
	switch recordKind(record) {
	case bpfRecordKindRECORD_SAMPLE, bpfRecordKindRECORD_WAIT_STACK, bpfRecordKindRECORD_CAUSE, bpfRecordKindRECORD_WAKER,
		bpfRecordKindRECORD_EVENT, bpfRecordKindRECORD_LOCK_WAIT, bpfRecordKindRECORD_HOLDER:
		header := view[bpfSample](record)
		frames := int(header.KernelFrames) + int(header.UserFrames) + int(header.ChainFrames)
		stack := userStacks[header.UserStack]
		return int(unsafe.Sizeof(*header)) + 8*frames, stack == event.Copied || stack == event.ShortCopy || stack == event.NotRunning
	}
	return 0, false
}

// withoutSpareRoom cuts a record with a large stack, which is reserved in a fixed size, to what was written.
func withoutSpareRoom(record []byte) []byte {
	if at, ok := stackCopyAt(record); ok {
		copied := view[bpfStackCopy](record[at:])
		return record[:at+int(unsafe.Sizeof(*copied))+int(copied.Size)]
	}
	return record
}

// sampleDecoder is the one Sample that a source hands over again and again.
type sampleDecoder struct {
	event.Sample
	contexts contexts
	python   *pythonRecords
}

func newSampleDecoder(of *event.Source, kernel *kernelSetup) *sampleDecoder {
	return &sampleDecoder{event.Sample{Source: of}, contexts{known: kernel.settings.HasLayout}, &kernel.python}
}

// decode fills in what the samples of all sources share, pointing into record, and returns the record's header.
func (sample *sampleDecoder) decode(record []byte) *bpfSample {
	header := view[bpfSample](record)
	rest := record[unsafe.Sizeof(*header):]
	frames := func(count int) []uint64 {
		if count == 0 {
			return nil
		}
		taken := rest[:8*count]
		rest = rest[len(taken):]
		return unsafe.Slice(view[uint64](taken), count)
	}
	sample.Time, sample.CPU, sample.PID, sample.TID, sample.Comm = header.Time, header.Cpu, header.Pid, header.Tid, header.Comm
	sample.Flags, sample.Context, sample.Cause = decodeFlags(bpfSampleFlag(header.Flags)), sample.contexts.of(header), decodeCause(header.Cause)
	sample.LeaderComm = [16]byte{}
	if header.Pid != header.Tid {
		sample.LeaderComm = [16]byte(header.Owner[:])
	}
	sample.Cgroup, sample.Space, sample.UserStack = header.Cgroup, header.Space, userStacks[header.UserStack]
	sample.Kernel = frames(int(header.KernelFrames))
	sample.User = frames(int(header.UserFrames))
	sample.Chain = frames(int(header.ChainFrames))
	sample.Stack, sample.Python = unwind.Stack{}, sample.python.stackOf(header)

	if _, ok := stackCopyAt(record); ok {
		copied := view[bpfStackCopy](rest)
		sample.Stack = unwind.Stack{Base: copied.Base, Bytes: rest[unsafe.Sizeof(*copied):][:copied.Size]}
		sample.ThreadPointer = copied.ThreadPointer
		if stack := &sample.Stack; copied.TopBase != 0 && copied.Size == uint64(bpfLimitMAX_STACK_COPY) {
			topAt := bpfLimitMAX_STACK_COPY - bpfLimitSTACK_TOP_COPY
			stack.Bytes, stack.Top, stack.TopBase = stack.Bytes[:topAt], stack.Bytes[topAt:], copied.TopBase
		}
		sample.Registers = decodeRegisters(&copied.Regs, len(sample.User) > 0)
	}
	return header
}

func nativeArch() *unwind.Arch {
	if runtime.GOARCH == "arm64" {
		return unwind.ARM64
	}
	return unwind.AMD64
}

// Where x86-64's struct pt_regs has each register, in DWARF's order. arm64's order is DWARF's.
var amd64Slots = [...]int{10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16}

// After the kernel has unwound some frames, only pc, sp and fp are current.
func decodeRegisters(saved *[34]uint64, resumed bool) (regs unwind.Registers) {
	arch := nativeArch()
	if arch == unwind.ARM64 {
		regs = unwind.Registers{PC: saved[32], Values: [32]uint64(saved[:]), Known: 1<<32 - 1}
		regs.SPIsLowerBound = resumed && saved[arch.Return] != 0
	} else {
		for register, slot := range amd64Slots {
			regs.Set(uint8(register), saved[slot])
		}
		regs.PC = regs.Values[arch.Return]
	}
	if resumed {
		regs.PCIsReturn, regs.Known = true, 1<<arch.SP|1<<arch.FP
	}
	return regs
}
