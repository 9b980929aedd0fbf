package hotspot

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/unwind"
)

// fakeJVM is the memory of a small JVM, with the members that JDK 17 has, at offsets of its own.
type fakeJVM struct {
	image   []byte
	next    uint64
	symbols map[string]uint64
	offsets map[string]uint64
	ended   bool
	now     uint64

	segments, interpreter, callStubReturn uint64
}

const (
	imageBase, imageSize = 0x10000, 0x10000
	codeBase, codeSize   = imageBase + 0xc000, 0x4000
	blobSize, codeAt     = 0x400, 0x100
	segmentShift         = 6
	nativeCaller         = 0x7000_0000
	stackBase            = 0x5000_0000
)

// Each member takes a word. A number after it is its size, and a star marks one that is static.
const fakeMembers = `Abstract_VM_Version *_vm_major_version
CodeCache *_heaps *_low_bound *_high_bound
StubRoutines *_call_stub_return_address
AbstractInterpreter *_code
GrowableArrayBase _len:4
GrowableArray<int> - _data
CodeHeap _memory - _segmap - _log2_segment_size
VirtualSpace _low _high
HeapBlock::Header _used
CodeBlob _name _size _frame_size _data_offset _code_begin
CompiledMethod - - - - - _method _scopes_data_begin _deopt_handler_begin _deopt_mh_handler_begin
nmethod - - - - - - - - - _compile_id _osr_entry_point _stub_offset _orig_pc_offset _scopes_pcs_offset _dependencies_offset _verified_entry_point _metadata_offset
PcDesc _pc_offset:4 _scope_decode_offset
StubQueue _stub_buffer _queue_end
InterpreterCodelet _size _description
Method _constMethod
ConstMethod _constants _constMethod_size _flags _code_size:2 _name_index:2
ConstantPool _pool_holder _length _source_file_name_index
Klass _name
Symbol _length:2 _body`

func (j *fakeJVM) Read(into []byte, from []Range) (n int, err error) {
	if j.ended {
		return 0, unix.ESRCH
	}
	for _, r := range from {
		offset := uint64(r.Base) - imageBase
		if offset > imageSize || offset+uint64(r.Len) > imageSize {
			return n, unix.EFAULT
		}
		n += copy(into[n:], j.image[offset:][:r.Len])
	}
	return n, nil
}

func (j *fakeJVM) put(address uint64, words ...uint64) {
	for i, word := range words {
		little.PutUint64(j.image[address-imageBase+8*uint64(i):], word)
	}
}

func (j *fakeJVM) write(address uint64, data string) { copy(j.image[address-imageBase:], data) }

func (j *fakeJVM) words(words ...uint64) uint64 {
	address := j.next
	j.next += 8 * uint64(len(words))
	j.put(address, words...)
	return address
}

func (j *fakeJVM) text(text string) uint64 {
	address := j.words(make([]uint64, len(text)/8+1)...)
	j.write(address, text)
	return address
}

func (j *fakeJVM) symbol(text string) uint64 {
	address := j.words(uint64(len(text)))
	j.text(text)
	return address
}

func newFakeJVM(leaveOut string) *fakeJVM {
	j := &fakeJVM{image: make([]byte, imageSize), next: imageBase, symbols: map[string]uint64{}, offsets: map[string]uint64{}, now: 1}
	var structs, types []uint64
	for line := range strings.Lines(fakeMembers) {
		class, members, _ := strings.Cut(line, " ")
		for i, member := range strings.Fields(members) {
			name, size, _ := strings.Cut(strings.TrimPrefix(member, "*"), ":")
			offset, static := 8*uint64(i), uint64(0)
			if member[0] == '*' {
				offset, static = j.words(0), 1
			}
			if j.offsets[name] = offset; name != leaveOut && name != "-" {
				structs = append(structs, j.text(class), j.text(name), j.text("u"+size), static, offset)
			}
		}
	}
	for i, name := range []string{"u2", "u4", "HeapBlock", "PcDesc", "ConstMethod", "ConstantPool"} {
		types = append(types, j.text(name), []uint64{2, 4, 16, 16, 40, 24}[i])
	}
	j.symbols[SymbolPrefix+"Structs"], j.symbols[SymbolPrefix+"Types"] = j.words(j.words(append(structs, 0)...)), j.words(j.words(append(types, 0)...))
	numbers := j.words(0, 8, 16, 24, 32, 40)
	for name, value := range map[string]uint64{
		"StructEntryArrayStride": 40, "StructEntryTypeNameOffset": 0, "StructEntryFieldNameOffset": 8, "StructEntryTypeStringOffset": 16,
		"StructEntryIsStaticOffset": 24, "StructEntryOffsetOffset": 32, "StructEntryAddressOffset": 32,
		"TypeEntryArrayStride": 16, "TypeEntryTypeNameOffset": 0, "TypeEntrySizeOffset": 8,
	} {
		j.symbols[SymbolPrefix+name] = numbers + value
	}

	j.segments = j.text(strings.Repeat("\xff", codeSize>>segmentShift))
	j.interpreter, j.callStubReturn = j.blob(0, "Interpreter", 0), j.blob(1, "StubRoutines", 0)+0x20
	j.put(j.interpreter, 0x100, j.text("method entry point"))
	j.put(j.interpreter+0x100, 0x100, j.text("iadd"))
	heap := j.words(codeBase, codeBase+codeSize, j.segments, 0, segmentShift)
	for name, value := range map[string]uint64{
		"_vm_major_version": 17, "_low_bound": codeBase, "_high_bound": codeBase + codeSize, "_call_stub_return_address": j.callStubReturn,
	} {
		j.put(j.offsets[name], value)
	}
	j.put(j.offsets["_heaps"], j.words(1, j.words(heap)))
	j.put(j.offsets["_code"], j.words(j.interpreter, 0x200))
	return j
}

// blob fills one of the code cache's places, and returns where its code begins.
func (j *fakeJVM) blob(place uint64, name string, frameWords uint64) uint64 {
	block := codeBase + place*blobSize
	for i := range uint64(blobSize >> segmentShift) {
		j.image[j.segments-imageBase+place*blobSize>>segmentShift+i] = byte(i)
	}
	j.put(block, 1, 0, j.text(name), blobSize-16, frameWords, blobSize-16, block+codeAt)
	return block + codeAt
}

// method has 16 bytes of bytecode, of which the first 8 are on line 10 and the rest on line 12.
func (j *fakeJVM) method(class, name string) (address, bytecode uint64) {
	pool := j.words(j.words(j.symbol(class)), 3, 1, 0, 0, 0)
	j.put(pool+32, j.symbol("A.java"), j.symbol(name))
	body := j.words(pool, 8, hasLineTable, 16, 2, 0, 0, 0)
	j.write(body+56, "\xff\x00\x14\x42")
	return j.words(body), body + 40
}

const callAt, deoptAt = 0xa0, 0x200

// compiled has a frame of four words and a call that returns to callAt, where its first method has inlined the second.
func (j *fakeJVM) compiled(place, id, outer, inner uint64, prologue string) uint64 {
	code := j.blob(place, "nmethod", 4)
	start := code - codeAt + 16
	scopes := j.text("\xff\x00\x01\x01\x01\x02\x09")
	j.put(start+0x90, callAt, 4, outer, inner)
	j.put(start+40, outer, scopes, code+deoptAt, 0, id, 0, code+deoptAt-start, 0, 0x90, 0xa0, code, 0xa0)
	j.write(code, prologue)
	return code
}

func (j *fakeJVM) open(arch *unwind.Arch) (*VM, error) {
	return Open(Target{Memory: j, Symbols: j.symbols, Arch: arch, AddressMask: ^uint64(0), Now: func() uint64 { return j.now }})
}

// scene is a thread in which native code called main, which is interpreted and called a compiled method.
type scene struct {
	*fakeJVM
	vm                       *VM
	arch                     *unwind.Arch
	main, outer, inner, code uint64
	stack                    [48]uint64
}

// These are indexes of a scene's stack.
const compiledSP, mainSP, mainFP, stubFP = 8, 12, 24, 40

func at(index uint64) uint64 { return stackBase + 8*index }

func newScene(t testing.TB, arch *unwind.Arch, prologue string) *scene {
	s := &scene{fakeJVM: newFakeJVM(""), arch: arch}
	var bytecode uint64
	s.main, bytecode = s.method("shop/Main", "main")
	s.outer, _ = s.method("shop/Cart", "outer")
	s.inner, _ = s.method("shop/Cart$$Lambda+0x0000001234", "inner")
	s.code = s.compiled(2, 1, s.outer, s.inner, prologue)
	s.stack[mainSP-2], s.stack[mainSP-1] = at(mainFP), s.interpreter+0x180
	s.stack[mainFP-cpuOf(arch).bytecodeSlot] = bytecode + 9
	copy(s.stack[mainFP-3:], []uint64{s.main, at(mainSP), at(30), at(stubFP), s.callStubReturn})
	s.stack[stubFP+1] = nativeCaller
	var err error
	if s.vm, err = s.open(arch); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s *scene) query(pc, sp uint64, isReturn bool) Query {
	q := Query{Time: s.now, Limit: unwind.MaxFrames, Registers: unwind.Registers{PC: pc, PCIsReturn: isReturn}, Stack: unwind.Stack{Base: stackBase}}
	for _, word := range s.stack {
		q.Stack.Bytes = little.AppendUint64(q.Stack.Bytes, word)
	}
	q.Registers.Set(s.arch.SP, at(sp))
	q.Registers.Set(s.arch.FP, at(mainFP))
	q.Registers.Set(s.arch.Return, s.stack[mainSP-1])
	return q
}
