package hotspot

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/unwind"
)

const (
	inlinedCall = "shop.Cart$$Lambda.inner:12 shop.Cart.outer:10 "
	fromMain    = "shop.Main.main:12 complete"
)

func (s *scene) expect(t *testing.T, q Query, want string) {
	t.Helper()
	result, got := s.vm.Unwind([]Query{q})[0], ""
	for _, place := range result.Places {
		for _, l := range place.Lines {
			got += fmt.Sprintf("%s:%d ", l.Function, l.Line)
		}
	}
	if got += result.Outcome.String(); got != want {
		t.Errorf("at %#x: %s, want %s", q.Registers.PC-s.code, got, want)
	}
	if caller := result.Caller; result.Outcome == unwind.Complete && (caller.PC != nativeCaller || caller.Values[s.arch.SP] != at(stubFP+2)) {
		t.Errorf("the native caller is %+v", caller)
	}
}

// step is an instruction, and the index of the stack pointer before it runs.
type step struct {
	code string
	sp   uint64
}

func TestEveryInstructionOfAPrologueAndAnEpilogue(t *testing.T) {
	for _, c := range []struct {
		arch               *unwind.Arch
		prologue, epilogue []step
	}{
		{
			unwind.AMD64,
			[]step{{"\x89\x84\x24\x00\xc0\xfe\xff", 11}, {"\x55", 11}, {"\x48\x83\xec\x10", 10}, {"\x90", 8}},
			[]step{{"\x48\x83\xc4\x10", 8}, {"\x5d", 10}, {"\x49\x3b\x67\x28", 11}, {"\x77\x10", 11}, {"\xc3", 11}},
		},
		{
			unwind.AMD64,
			[]step{{"\x48\x81\xec\x18\x00\x00\x00", 11}, {"\x48\x89\x6c\x24\x10", 8}, {"\x90", 8}},
			[]step{{"\x48\x83\xc4\x10", 8}, {"\x5d", 10}, {"\xe9\x00\x10\x00\x00", 11}},
		},
		{
			unwind.ARM64,
			[]step{{"\x1f\x20\x03\xd5", 12}, {"\xff\x83\x00\xd1", 12}, {"\xfd\x7b\x01\xa9", 8}, {"\x1f\x20\x03\xd5", 8}},
			[]step{{"\xfd\x7b\x41\xa9", 8}, {"\xff\x83\x00\x91", 8}, {"\x88\xa3\x41\xf9", 12}, {"\xc0\x03\x5f\xd6", 12}},
		},
		{
			unwind.ARM64,
			[]step{{"\xfd\x7b\xbf\xa9", 12}, {"\xff\x43\x00\xd1", 10}, {"\x1f\x20\x03\xd5", 8}},
			[]step{{"\xff\x43\x00\x91", 8}, {"\xfd\x7b\xc1\xa8", 10}, {"\xc0\x03\x5f\xd6", 12}},
		},
	} {
		s := newScene(t, c.arch, "")
		s.expectCallerAtEach(t, s.code, c.prologue)
		s.expectCallerAtEach(t, s.code+0x100, c.epilogue)
	}
}

func (s *scene) expectCallerAtEach(t *testing.T, pc uint64, steps []step) {
	t.Helper()
	var queries []Query
	for _, step := range steps {
		s.write(pc, step.code)
		queries, pc = append(queries, s.query(pc, step.sp, false)), pc+uint64(len(step.code))
	}
	for i, r := range s.vm.Unwind(queries) {
		if r.Outcome != unwind.Complete || len(r.Places) != 2 || r.Places[1].Lines[0].Function != "shop.Main.main" {
			t.Errorf("at %x: %+v", steps[i].code, r)
		}
	}
}

func TestKindsOfFrame(t *testing.T) {
	for _, arch := range []*unwind.Arch{unwind.AMD64, unwind.ARM64} {
		s := newScene(t, arch, "")
		s.expect(t, s.query(s.code+callAt, compiledSP, true), inlinedCall+fromMain)
		s.expect(t, s.query(s.interpreter+0x180, mainSP, false), fromMain)

		s.stack[mainFP-senderSPSlot] = at(mainFP - 4)
		s.expect(t, s.query(s.interpreter+0x180, mainSP, false), fromMain)

		s.stack[compiledSP] = s.code + callAt
		s.expect(t, s.query(s.code+deoptAt, compiledSP, true), inlinedCall+fromMain)

		// No call returns there.
		s.expect(t, s.query(s.code+callAt-1, compiledSP, true), unwind.BadJavaFrame.String())
		q := s.query(s.code+callAt, compiledSP, true)
		q.Stack.Bytes = q.Stack.Bytes[:8*mainFP]
		s.expect(t, q, inlinedCall+unwind.PastCopy.String())
	}
}

func TestRegistersThatArePushedAroundACall(t *testing.T) {
	for arch, steps := range map[*unwind.Arch][]step{
		unwind.AMD64: {{"\x56", 8}, {"\x57", 7}, {"\xe8\x00\x10\x00\x00", 6}, {"\x5f", 6}, {"\x5e", 7}, {"\x90", 8}},
		unwind.ARM64: {{"\xe1\x0b\xbf\xa9", 8}, {"\x00\x10\x00\x94", 6}, {"\xe1\x0b\xc1\xa8", 6}, {"\x1f\x20\x03\xd5", 8}},
	} {
		s := newScene(t, arch, "")
		s.expectCallerAtEach(t, s.code+0x100, steps)
	}
}

// Compiled code leaves the frame pointer of an older interpreted frame in its register.
func TestALeftOverFramePointerHidesNoCaller(t *testing.T) {
	s := newScene(t, unwind.AMD64, "")
	stub := s.blob(3, "arraycopy", 0)
	s.stack[compiledSP-1] = s.code + callAt
	s.expect(t, s.query(stub+8, compiledSP-1, false), "arraycopy:0 "+unwind.BadJavaFrame.String())
	s.expect(t, s.query(s.interpreter+0x20, compiledSP-1, false), "Interpreter:0 "+inlinedCall+fromMain)

	s.compiled(2, 2, s.outer, s.inner, "")
	s.write(s.code+callAt-5, "\xe8"+string(little.AppendUint32(nil, uint32(stub-s.code-callAt))))
	s.now += 2 * recently
	s.expect(t, s.query(stub+8, compiledSP-1, false), "arraycopy:0 "+inlinedCall+fromMain)
}

func TestReplacedCodeKeepsNoOldName(t *testing.T) {
	s := newScene(t, unwind.AMD64, "")
	sample := func() Query {
		q := s.query(s.code+callAt, compiledSP, true)
		s.now += 10
		return q
	}
	s.expect(t, sample(), inlinedCall+fromMain)

	// A sample from before kprof saw the change may be of either.
	s.compiled(2, 2, s.inner, s.outer, "")
	s.expect(t, sample(), unwind.CodeReplaced.String())
	const swapped = "shop.Cart.outer:12 shop.Cart$$Lambda.inner:10 "
	s.expect(t, sample(), swapped+fromMain)

	// Another class has all the addresses of one that was unloaded.
	s.now += 2 * recently
	copy(s.image[strings.Index(string(s.image), "shop/Main"):], "shop/Next")
	s.expect(t, sample(), swapped+"shop.Next.main:12 complete")

	s.ended = true
	s.expect(t, sample(), swapped+"shop.Next.main:12 complete")
	s.ended = false

	s.put(s.code-codeAt, 0) // freed, and not yet written over
	s.expect(t, sample(), unwind.BadJavaFrame.String())
}

func TestAnUnknownJVMIsExplained(t *testing.T) {
	openJ9 := newFakeJVM("")
	clear(openJ9.symbols)
	for want, j := range map[string]*fakeJVM{
		"not HotSpot": openJ9, "older than JDK 9": newFakeJVM("_heaps"), "of JDK 17, does not describe its nmethod._compile_id": newFakeJVM("_compile_id"),
	} {
		if _, err := j.open(unwind.AMD64); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %q", err, want)
		}
	}
}

func TestBothCodingsOfLineTables(t *testing.T) {
	// Line 100, then a step to line 101, then back to line 99.
	want := []lineFrom{{0, 100}, {3, 101}, {5, 99}}
	for _, s := range []stream{
		{bytes: []byte("\xff\x00\xc8\x00\x19\xff\x04\x03\x00")},
		{bytes: []byte("\xff\x01\xc9\x01\x19\xff\x05\x04\x00"), skipsZero: true},
	} {
		if got := s.lines(); !slices.Equal(got, want) {
			t.Errorf("%v, want %v", got, want)
		}
	}
}

func TestARM64Calls(t *testing.T) {
	for want, instructions := range map[uint64][4]uint32{
		0x10000 - 8:   {0, 0, 0, 0x97ffffff},                            // bl
		0xe010:        {0, 0xf0ffffe8, 0x91004108, 0xd63f0100},          // adrp, add, blr
		0x3_0002_0001: {0xd2800028, 0xf2a00048, 0xf2c00068, 0xd63f0100}, // movz, movk, movk, blr
	} {
		var code []byte
		for _, i := range instructions {
			code = little.AppendUint32(code, i)
		}
		if got, ok := arm64CallBefore(code, 0x10000); !ok || got != want {
			t.Errorf("%x calls %#x, want %#x", instructions, got, want)
		}
	}
}

// FuzzJVM changes words of a JVM's memory and of a stack.
func FuzzJVM(f *testing.F) {
	f.Add([]byte("\x00\x19\xff\xff\xff\xff"), uint16(2*blobSize+codeAt+callAt), true, true)
	f.Add([]byte("\x05\x00\x00\xc1\x01\x00"), uint16(codeAt+0x20), false, false)
	f.Fuzz(func(t *testing.T, changes []byte, pc uint16, isReturn, onARM bool) {
		s := newScene(t, map[bool]*unwind.Arch{false: unwind.AMD64, true: unwind.ARM64}[onARM], "\x55\x48\x83\xec\x10")
		for ; len(changes) >= 6; changes = changes[6:] {
			index, value := uint64(little.Uint16(changes))%(imageSize/8), uint64(int32(little.Uint32(changes[2:])))
			if s.put(imageBase+8*index, value); index < uint64(len(s.stack)) {
				s.stack[index] = value
			}
		}
		vms := []*VM{s.vm}
		if vm, err := s.open(s.arch); err == nil {
			vms = append(vms, vm)
		}
		for _, vm := range vms {
			for _, r := range vm.Unwind([]Query{s.query(codeBase+uint64(pc), compiledSP, isReturn), s.query(s.code+callAt, compiledSP, true)}) {
				if len(r.Places) > unwind.MaxFrames || slices.Contains(r.Places, nil) {
					t.Errorf("%+v", r)
				}
			}
		}
	})
}
