package perfdata

import (
	"bytes"
	"debug/elf"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/unwind"
	"github.com/kprof/kprof/internal/unwind/cfi/cfitest"
)

// withProgram begins a recording of one of cfitest's programs, which lies at a path of this machine.
func withProgram(t *testing.T, arch string, fields uint64) (*recording, cfitest.Recording, string) {
	program := cfitest.Load(arch)
	r := newRecording(map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[arch], fields)
	delete(r.features, 3)
	path := writeFile(t, t.TempDir()+"/app", program.Image)
	var stat unix.Stat_t
	must(0, unix.Stat(path, &stat))
	r.mapFile(cfitest.LoadAddress, 0x10000, path, stat.Dev, stat.Ino)
	r.features[29] = clockData(r)
	return r, program, path
}

// addressOf returns where a function of such a program was mapped.
func addressOf(image []byte, function string) uint64 {
	file := must(elf.NewFile(bytes.NewReader(image)))
	symbols := must(file.Symbols())
	at := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == function })
	return symbols[at].Value - file.Progs[slices.IndexFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD })].Vaddr + cfitest.LoadAddress
}

// perfRegisters puts registers in the order of the kernel's perf_regs.h.
func perfRegisters(arch string, r unwind.Registers) (mask uint64, values []uint64) {
	v := r.Values
	if arch == "arm64" {
		return 1<<33 - 1, append(v[:], r.PC)
	}
	const flags, cs, ss = 0x202, 0x33, 0x2b
	return 0xff0fff, append([]uint64{v[0], v[3], v[2], v[1], v[4], v[5], v[6], v[7], r.PC, flags, cs, ss}, v[8:16]...)
}

func TestCopiedStacksOfBothArchitectures(t *testing.T) {
	const secret = "a password on the stack"
	for _, arch := range []string{"amd64", "arm64"} {
		r, program, _ := withProgram(t, arch, unix.PERF_SAMPLE_REGS_USER|unix.PERF_SAMPLE_STACK_USER)
		for _, stack := range program.Stacks {
			mask, registers := perfRegisters(arch, stack.Registers)
			copied := pack(stack.Stack.Bytes[stack.Registers.Values[program.Walker.Arch.SP]-stack.Stack.Base:], secret)
			r.attrs[0].Sample_regs_user = mask
			r.sample(1, inUser, stack.Registers.PC, unix.PERF_SAMPLE_REGS_ABI_64, registers, len(copied), copied, len(copied))
		}
		want := map[string]int64{}
		for line := range strings.Lines(string(must(os.ReadFile("../../unwind/cfi/testdata/" + arch + ".golden")))) {
			path, outcome, _ := strings.Cut(regexp.MustCompile(`\+0x\w+`).ReplaceAllString(line, ""), " (")
			if outcome != "complete)\n" {
				path = "[truncated] " + path
			}
			want[path]++
		}
		c := convert(t, r.file(), none)
		c.expect(want)
		if strings.Contains(c.String(), secret) {
			t.Error("stack bytes are in the profile")
		}
		// A recording that was killed does not name its machine.
		delete(r.features, 6)
		convert(t, r.file(), none).expect(want)
	}
}

// returnsOf gives the leaf and the return addresses of a stack that ends in saves_registers and leaf.
func returnsOf(t *testing.T, arch string) (addresses []uint64) {
	image := cfitest.Load(arch).Image
	for line := range strings.Lines(string(must(os.ReadFile("../../unwind/cfi/testdata/" + arch + ".golden")))) {
		if !strings.Contains(line, " leaf+0x0 ") || !strings.Contains(line, "sized_frame") {
			continue
		}
		for _, frame := range slices.Backward(regexp.MustCompile(`(\w+)\+(0x\w+)`).FindAllStringSubmatch(line, -1)) {
			addresses = append(addresses, addressOf(image, frame[1])+must(strconv.ParseUint(frame[2], 0, 64)))
		}
		return addresses
	}
	t.Fatal("there is no such stack")
	return nil
}

func TestChainOfFramePointersShowsItsGaps(t *testing.T) {
	r, _, _ := withProgram(t, "amd64", unix.PERF_SAMPLE_CALLCHAIN)
	at := returnsOf(t, "amd64")
	leaf, sized := at[0], at[2]
	r.sample(1, inUser, leaf, list(contextUser, leaf, sized, 0xdead))
	r.sample(1, inUser, leaf, list(contextUser, leaf, leaf+1, sized))
	convert(t, r.file(), none).expect(map[string]int64{"[truncated] sized_frame [unknown] leaf": 1, "[truncated] leaf": 1})
}

func TestArm64LeafHasItsCallerInTheLinkRegister(t *testing.T) {
	const signature = 0x5a << 48
	r, _, _ := withProgram(t, "arm64", unix.PERF_SAMPLE_CALLCHAIN|unix.PERF_SAMPLE_REGS_USER)
	r.attrs[0].Sample_regs_user = 1 << 30
	at := returnsOf(t, "arm64")
	r.sample(1, inUser, at[0], list(contextUser, at[0]), unix.PERF_SAMPLE_REGS_ABI_64, at[1]|signature)
	convert(t, r.file(), none).expect(map[string]int64{"[truncated] saves_registers leaf": 1})
}

func TestCallsThatTheCPUNoted(t *testing.T) {
	r, _, _ := withProgram(t, "amd64", unix.PERF_SAMPLE_BRANCH_STACK)
	r.attrs[0].Branch_sample_type = unix.PERF_SAMPLE_BRANCH_CALL_STACK | unix.PERF_SAMPLE_BRANCH_HW_INDEX
	at := returnsOf(t, "amd64")
	r.sample(1, inUser, at[0], 2, 31, at[1]-5, at[0], 0, at[2]-5, at[1], 0)
	convert(t, r.file(), none).expect(map[string]int64{"[truncated] sized_frame saves_registers leaf": 1})
}
