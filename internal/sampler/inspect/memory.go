package inspect

import (
	"encoding/binary"
	"fmt"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"
)

// License is that of kprof's BPF programs. The kernel lets only some licenses read its memory.
const License = "Dual MIT/GPL"

const chunkSize = 256

// answer is what the program leaves in its map.
type answer struct {
	Bytes [chunkSize]byte
	Task  uint64
}

// Memory reads the kernel's memory through a BPF program that is attached to nothing, and runs by request.
// So it needs neither /proc/kcore nor tracefs. It is for one goroutine at a time.
type Memory struct {
	program *ebpf.Program
	buffer  *ebpf.Map
	last    answer
}

// OpenMemory loads that program.
func OpenMemory() (*Memory, error) {
	buffer, err := ebpf.NewMap(&ebpf.MapSpec{Name: "kprof_peek", Type: ebpf.Array, KeySize: 4, ValueSize: chunkSize + 8, MaxEntries: 1})
	if err != nil {
		return nil, err
	}
	// The program's arguments are an address and a size. A size of zero asks for a string.
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{Name: "kprof_peek", Type: ebpf.RawTracepoint, License: License, Instructions: asm.Instructions{
		asm.Mov.Reg(asm.R6, asm.R1),
		asm.FnGetCurrentTask.Call(),
		asm.LoadMapValue(asm.R1, buffer.FD(), 0),
		asm.StoreMem(asm.R1, chunkSize, asm.R0, asm.DWord),
		asm.LoadMem(asm.R3, asm.R6, 0, asm.DWord),
		asm.LoadMem(asm.R2, asm.R6, 8, asm.DWord),
		asm.JEq.Imm(asm.R2, 0, "string"),
		asm.JGT.Imm(asm.R2, chunkSize, "string"),
		asm.FnProbeReadKernel.Call(),
		asm.Return(),
		asm.Mov.Imm(asm.R2, chunkSize).WithSymbol("string"),
		asm.FnProbeReadKernelStr.Call(),
		asm.Return(),
	}})
	if err != nil {
		buffer.Close()
		return nil, err
	}
	return &Memory{program: program, buffer: buffer}, nil
}

// Close unloads the program.
func (m *Memory) Close() {
	m.program.Close()
	m.buffer.Close()
}

func (m *Memory) run(address, size uint64, options ebpf.RunOptions) error {
	options.Context = [2]uint64{address, size}
	result, err := m.program.Run(&options)
	if err == nil {
		err = m.buffer.Lookup(uint32(0), &m.last)
	}
	if code := int32(result); err == nil && code < 0 {
		return fmt.Errorf("read %#x: %w", address, unix.Errno(-code))
	}
	return err
}

// Read fills a buffer from an address.
func (m *Memory) Read(address uint64, to []byte) error {
	for done := 0; done < len(to); done += chunkSize {
		if err := m.run(address+uint64(done), uint64(min(len(to)-done, chunkSize)), ebpf.RunOptions{}); err != nil {
			return err
		}
		copy(to[done:], m.last.Bytes[:])
	}
	return nil
}

// word follows a chain of pointers, adding an offset to each. It returns zero if one cannot be read.
func (m *Memory) word(address uint64, offsets ...uint32) uint64 {
	for _, offset := range offsets {
		if address == 0 || m.run(address+uint64(offset), 8, ebpf.RunOptions{}) != nil {
			return 0
		}
		address = binary.NativeEndian.Uint64(m.last.Bytes[:])
	}
	return address
}

// text returns the string at an address, or "".
func (m *Memory) text(address uint64) string {
	if address == 0 || m.run(address, 0, ebpf.RunOptions{}) != nil {
		return ""
	}
	return unix.ByteSliceToString(m.last.Bytes[:])
}

// ownTask returns the address of the task_struct of one of kprof's threads.
func (m *Memory) ownTask() uint64 { return m.taskOn(ebpf.RunOptions{}) }

// taskOn returns the task that the program finds itself in, or zero.
func (m *Memory) taskOn(options ebpf.RunOptions) uint64 {
	m.last.Task = 0
	_ = m.run(0, 1, options) // the read fails, and the task is stored all the same
	return m.last.Task
}

// ring returns the entries of a struct list_head from one of them on, the list's head among them.
// It reports false if the list changed under it, or is longer than a limit.
func (m *Memory) ring(first uint64, limit int) (entries []uint64, closed bool) {
	for entry := first; entry != 0 && len(entries) < limit; {
		entries = append(entries, entry)
		if entry = m.word(entry, 0); entry == first {
			return entries, true
		}
	}
	return entries, false
}
