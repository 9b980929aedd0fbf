package perfdata

import (
	"iter"
	"math/bits"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/formats/perfdata/perffile"
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/unwind"
)

// The markers in a call chain, each of which says what the addresses after it are. After contextDeferred comes a cookie.
const (
	contextKernel   = 1<<64 + unix.PERF_CONTEXT_KERNEL
	contextUser     = 1<<64 + unix.PERF_CONTEXT_USER
	contextDeferred = 1<<64 - 640
	firstMarker     = 1<<64 + unix.PERF_CONTEXT_MAX
)

// chainFrames yields each address of a chain with its marker. A chain with none, as a deferred one may be, is of user code.
func chainFrames(chain perffile.Words) iter.Seq2[uint64, uint64] {
	return func(yield func(mode, address uint64) bool) {
		mode := uint64(contextUser)
		for i := range chain.Len() {
			if word := chain.At(i); word >= firstMarker {
				mode = word
			} else if !yield(mode, word) {
				return
			}
		}
	}
}

// architecture says how to read the registers of the recorded machine, whichever machine reads them.
type architecture struct {
	*unwind.Arch
	// dwarfNumbers has the DWARF number of each of perf's registers, or -1. pc is perf's number of the program counter.
	dwarfNumbers []int8
	pc           int
	// addressMask clears the signature from a return address. Programs get 48 bits of address space unless they ask for more.
	addressMask uint64
	// isOther marks a machine whose copies of stacks cannot be unwound.
	isOther bool
}

var (
	amd64 = &architecture{
		Arch: unwind.AMD64, pc: 8, addressMask: 1<<64 - 1,
		dwarfNumbers: []int8{0, 3, 2, 1, 4, 5, 6, 7, 16, -1, -1, -1, -1, -1, -1, -1, 8, 9, 10, 11, 12, 13, 14, 15},
	}
	arm64 = &architecture{
		Arch: unwind.ARM64, pc: 32, addressMask: 1<<48 - 1,
		dwarfNumbers: []int8{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31},
	}
	otherArchitecture = &architecture{Arch: unwind.AMD64, pc: -1, addressMask: 1<<64 - 1, isOther: true}
)

// architectureOf goes by the registers and the kernel's place where the recording was killed before it could name its machine.
func architectureOf(file *perffile.File, kernelStart uint64) *architecture {
	const lowestAMD64Kernel, arm64LinkRegister = 0xffffffff80000000, 1 << 30
	switch file.Arch {
	case "x86_64":
		return amd64
	case "aarch64", "arm64":
		return arm64
	case "":
		hasLinkRegister := func(e *perffile.Event) bool { return e.UserRegisters&arm64LinkRegister != 0 }
		if slices.ContainsFunc(file.Events, hasLinkRegister) || kernelStart>>48 == 0xffff && kernelStart < lowestAMD64Kernel {
			return arm64
		}
		return amd64
	}
	return otherArchitecture
}

// registers reads a sample's, of which mask has a bit for each.
func (a *architecture) registers(mask uint64, values perffile.Words) (regs unwind.Registers) {
	for i := range values.Len() {
		register := bits.TrailingZeros64(mask)
		mask &= mask - 1
		if register == a.pc {
			regs.PC = values.At(i)
		}
		if register < len(a.dwarfNumbers) && a.dwarfNumbers[register] >= 0 {
			regs.Set(uint8(a.dwarfNumbers[register]), values.At(i))
		}
	}
	return regs
}

// addStacks gives a sample its frames, in the best form that the record has. It returns the cookie of user frames that are yet to come, or zero.
func (p *player) addStacks(r *perffile.Record, from *perffile.Sample, s *event.Sample) (cookie uint64) {
	if r.IsOfGuest() {
		s.Guest = true
		return 0
	}
	for mode, address := range chainFrames(from.Chain) {
		switch {
		case mode == contextKernel && address != 0 && len(s.Kernel) < unwind.MaxFrames:
			s.Kernel = append(s.Kernel, inKernelSpace(address))
		case mode == contextUser && len(s.User) < unwind.MaxFrames:
			s.User = append(s.User, address)
		case mode == contextDeferred:
			cookie = address
		}
	}
	inUser := r.Mode() == unix.PERF_RECORD_MISC_USER
	if !inUser && len(s.Kernel) == 0 {
		if s.LeafOnly = true; r.Mode() == unix.PERF_RECORD_MISC_KERNEL && from.IP != 0 {
			s.Kernel = append(s.Kernel, inKernelSpace(from.IP))
		}
	}
	s.Registers = p.cpu.registers(r.Event.UserRegisters, from.Registers)
	hasCopy := r.Event.Has(unix.PERF_SAMPLE_STACK_USER) && from.ABI != unix.PERF_SAMPLE_REGS_ABI_NONE
	p.hadCopies = p.hadCopies || hasCopy

	switch {
	case hasCopy && s.Registers.PC != 0 && from.ABI == unix.PERF_SAMPLE_REGS_ABI_32:
		s.User, s.UserStack = append(s.User[:0], s.Registers.PC), event.Only32BitLeaf
	case hasCopy && s.Registers.PC != 0:
		s.Chain, s.User, s.UserStack = s.User, s.User[:0], event.Copied
		s.Stack = unwind.Stack{Base: s.Registers.Values[p.cpu.SP], Bytes: from.Stack}
	case r.Event.BranchType&unix.PERF_SAMPLE_BRANCH_CALL_STACK != 0 && from.Branches.Len() > 0:
		addCalls(from, s, inUser)
	case len(s.User) > 0 && s.User[0] != 0:
		s.UserStack = event.SavedChain
	case inUser:
		s.User, s.UserStack = append(s.User[:0], from.IP), event.OnlyLeaf
	default:
		s.User = s.User[:0]
	}
	if s.UserStack != event.NoUserStack && s.UserStack != event.OnlyLeaf {
		return 0
	}
	return cookie
}

// addCalls takes the stack of perf record --call-graph lbr, which is the calls in user code that have not returned.
func addCalls(from *perffile.Sample, s *event.Sample, inUser bool) {
	leaf := from.Branches.At(1) // the function that was called last
	if inUser {
		leaf = from.IP
	} else if len(s.User) > 0 {
		leaf = s.User[0]
	}
	s.User, s.UserStack = append(s.User[:0], leaf), event.SavedCalls
	for i := 0; i < from.Branches.Len() && len(s.User) < unwind.MaxFrames; i += 3 {
		s.User = append(s.User, from.Branches.At(i))
	}
}
