package cfi

import (
	"cmp"

	"golang.org/x/arch/x86/x86asm"

	"github.com/kprof/kprof/internal/objfile/gopcln"
	"github.com/kprof/kprof/internal/unwind"
)

var (
	goStackSwitch = &unwind.Rule{Kind: unwind.FrameRecord, InGo: true}
	// The scheduler, which mcall runs, works for no goroutine.
	goScheduler = &unwind.Rule{Kind: unwind.FrameRecord, InGo: true, NullEnds: true}
)

// goRule derives a rule from the frame sizes in Go's function table.
// Frame pointers alone would skip the caller of a leaf that has no frame.
func (t *Table) goRule(f gopcln.Func, address uint64) (*unwind.Rule, uint64, bool) {
	arch := t.arch
	grown, until, ok := f.FrameSize(address)
	size := int64(grown)
	var rule *unwind.Rule
	switch name := f.Name(); {
	case !ok || size < 0:
		return nil, 0, false
	case f.StartsStack():
		return unwind.StartRule, until, true
	case f.SwitchesStack():
		return t.goSwitchRule(f, address, size), address + 1, true
	case name == "runtime.asyncPreempt", name == "runtime.sigpanic" && arch.HasLinkRegister:
		return injectedRule(arch, size), until, true
	case size == 0:
		rule = unwind.EntryRule(arch)
	case arch.HasLinkRegister && name == "crosscall2":
		// C calls it, so it lays its frame out as C does.
		return cmp.Or(t.inferred(address, f.Start, f.End), unwind.NoRule), address + 1, true
	case arch.HasLinkRegister:
		// The link register is at the bottom of the frame, and the frame pointer just below it.
		rule = unwind.SPRule(arch, size, -size, -size-8)
	default:
		rule = unwind.SPRule(arch, size+8, -8, -16)
	}
	rule.InGo = true
	return rule, until, true
}

// injectedRule is for a function that a signal handler has made the interrupted code call. That code goes on where it was stopped.
func injectedRule(arch *unwind.Arch, size int64) *unwind.Rule {
	if !arch.HasLinkRegister {
		rule := unwind.SPRule(arch, size+8, -8, -16*min(size, 1))
		rule.Signal = true
		return rule
	}
	// The handler has pushed the link register in 16 bytes, and put the pc in its place. As in signalRule, x0 stands for the pc.
	const pushed = 16
	rule := unwind.SPRule(arch, size+pushed, -pushed, -pushed-8)
	pc := unwind.SavedRegister{As: unwind.AtOffset, Number: -size - pushed}
	if size == 0 {
		pc = unwind.SavedRegister{As: unwind.InRegister, Number: int64(arch.Return)}
	}
	rule.Signal, rule.ReturnColumn, rule.Saved = true, 0, append(rule.Saved, pc)
	return rule
}

// goSwitchRule is for a function that sets sp, and has a frame of that size at the address.
func (t *Table) goSwitchRule(f gopcln.Func, address uint64, size int64) *unwind.Rule {
	inCall := t.FollowsCall(address+1) && (t.arch == unwind.AMD64 || address%4 == 3)
	// These functions check no stack limit, so their first instructions set the frame pointer.
	body := f.Start + uint64(len(pushFrame))
	if t.arch == unwind.ARM64 {
		body = f.Start + 3*4
	}
	switch name := f.Name(); {
	case address == f.Start:
		return unwind.EntryRule(t.arch)
	case name == "runtime.morestack" && inCall:
		return t.goroutineRule(f)
	case name == "runtime.mcall" && inCall:
		return goScheduler
	case size == 0, name == "runtime.mcall", address < body:
		return unwind.NoRule // the frame pointer is not this function's
	case t.arch == unwind.AMD64:
		return goStackSwitch
	case name != "runtime.asmcgocall":
		// The frame record lies one word below the frame that the prologue made.
		made, _, _ := f.FrameSize(body)
		return &unwind.Rule{Kind: unwind.FrameRecord, InGo: true, CFAOffset: int64(made) + 8}
	case inCall && t.hasCodeAt(address-1, "\x3f\xd6"): // blr
		return &unwind.Rule{Kind: unwind.CgoCall, CFAOffset: size}
	}
	return unwind.NoRule // on arm64, asmcgocall takes the frame pointer of the scheduler's stack
}

// goroutineRule leads from morestack, which clears the frame pointer, to the function whose stack it grows.
// The runtime's structures change with each release, so their offsets are read from the code that uses them.
func (t *Table) goroutineRule(morestack gopcln.Func) *unwind.Rule {
	const maxFunctionsBetween = 8
	systemstack := morestack
	for i := 0; i < maxFunctionsBetween && systemstack.Name() != "runtime.systemstack"; i++ {
		var ok bool
		if systemstack, ok = t.goFunctions.Find(systemstack.Start - 1); !ok {
			return unwind.NoRule
		}
	}
	current, savedFP := t.goOffset(systemstack, comparesCurrent), t.goOffset(morestack, savesFP)
	if systemstack.Name() != "runtime.systemstack" || current <= 0 || savedFP <= 0 || (current|savedFP)%8 != 0 {
		return unwind.NoRule
	}
	// The goroutine goes on at a saved pc with its link register intact, as after a signal.
	return &unwind.Rule{Kind: unwind.Goroutine, Signal: true, CFAOffset: current, Saved: []unwind.SavedRegister{{Register: t.arch.FP, Number: savedFP}}}
}

// goAccess describes an instruction that uses a field of the runtime's.
type goAccess struct {
	x86   func(inst *x86asm.Inst, field x86asm.Mem) bool
	arm64 uint32 // the instruction with an offset of zero
}

var (
	// systemstack compares g with m.gsignal and then with m.curg, which is the last such instruction.
	comparesCurrent = goAccess{func(inst *x86asm.Inst, field x86asm.Mem) bool {
		return inst.Op == x86asm.CMP && field.Base == x86asm.RBX
	}, 0xf9400086}
	// morestack stores the frame pointer in g.sched.bp.
	savesFP = goAccess{func(inst *x86asm.Inst, _ x86asm.Mem) bool { return inst.Op == x86asm.MOV && inst.Args[1] == x86asm.RBP }, 0xf900039d}
)

// goOffset returns the offset in a function's last instruction of a kind, or zero.
func (t *Table) goOffset(f gopcln.Func, access goAccess) (offset int64) {
	const maxSize, offsetBits = 1024, 0xfff << 10
	code := t.file.Memory(f.Start)
	code = code[:min(uint64(len(code)), f.End-f.Start, maxSize)]
	for ; t.arch == unwind.ARM64 && len(code) >= 4; code = code[4:] {
		if word := little.Uint32(code); word&^offsetBits == access.arm64 {
			offset = int64(word&offsetBits>>10) * 8
		}
	}
	for t.arch == unwind.AMD64 && len(code) > 0 {
		inst, ok := decode(code)
		if !ok {
			break
		}
		for _, arg := range inst.Args {
			if field, ok := arg.(x86asm.Mem); ok && access.x86(&inst, field) {
				offset = field.Disp
			}
		}
		code = code[inst.Len:]
	}
	return offset
}
