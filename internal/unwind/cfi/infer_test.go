package cfi

import (
	"debug/elf"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/unwind"
	"github.com/kprof/kprof/internal/unwind/cfi/cfitest"
)

// disagreement compares what the code shows with the compiler's own table, at each instruction that has one.
// It does so with wide pieces and with those of a huge run, and known is the lower of the two counts.
func disagreement(file *elffile.File) (wrong []string, known, all int) {
	wrong, known, all = disagreementWith(file, math.MaxUint64)
	wrongIfHuge, knownIfHuge, _ := disagreementWith(file, 0)
	return append(wrong, wrongIfHuge...), min(known, knownIfHuge), all
}

func disagreementWith(file *elffile.File, hugeRun uint64) (wrong []string, known, all int) {
	table, bare := tableOf(file), tableOf(file)
	bare.hugeRun = hugeRun
	bare.ehFrame = func() *index { return new(index) }
	decode := map[*unwind.Arch]func([]byte, uint64) instruction{unwind.AMD64: decodeX86, unwind.ARM64: decodeARM64}[table.arch]
	text := file.Section(".text")
	for address := text.Addr; address < text.Addr+text.Size; {
		in := decode(file.Memory(address), address)
		address += uint64(in.size)
		frame := unwind.Frame{Address: in.address}
		if in.flow == flowCall {
			frame = unwind.Frame{Address: address, IsReturn: true}
		}
		_, _, found := table.Function(in.address)
		want := must(table.Site(frame)).Rule.Simplify(table.arch)
		if !found || in.flow == flowPadding || in.flow == flowStop || want.Kind != unwind.Computed {
			continue
		}
		all++
		got := must(bare.Site(frame)).Rule.Simplify(table.arch)
		if got.Kind != unwind.Computed {
			continue
		}
		known++
		// A frame with a frame pointer can be described from either register, and a popped register is in two places.
		isRecord := func(r unwind.SimpleRule) bool { return r.FPAt != 0 && r.ReturnAt == r.FPAt+8 }
		sameCFA := got.FromFP == want.FromFP && got.Offset == want.Offset || got.FromFP != want.FromFP && (isRecord(got) && isRecord(want) || !frame.IsReturn)
		if !sameCFA || frame.IsReturn && (got.ReturnAt != want.ReturnAt || got.FPAt != want.FPAt) {
			wrong = append(wrong, fmt.Sprintf("%#x: %+v, want %+v", in.address, got, want))
		}
	}
	return wrong, known, all
}

func TestCodeShowsWhatItsTableSays(t *testing.T) {
	source := filepath.Join(t.TempDir(), "chains.c")
	must(0, os.WriteFile(source, []byte(cfitest.RandomChains(1, 6, 8)), 0o644))
	for _, compiler := range []string{"gcc", "clang-19", "clang-19 --target=aarch64-linux-gnu"} {
		for _, flags := range []string{"-O2 -fomit-frame-pointer", "-Os -fomit-frame-pointer", "-O2 -fno-omit-frame-pointer"} {
			t.Run(compiler+" "+flags, func(t *testing.T) {
				t.Parallel()
				program, words := filepath.Join(t.TempDir(), "chains"), strings.Fields(compiler+" "+flags)
				testenv.Run(t, words[0], append(words[1:], "-fasynchronous-unwind-tables", "-nostdlib", "-static", "-Wl,-e,0",
					"-B/usr/lib/llvm-19/bin", "-fuse-ld=lld", "-o", program, source)...)
				wrong, known, all := disagreement(must(elffile.Open(program)))
				if len(wrong) > 0 || known < all*9/10 {
					t.Errorf("%d of %d instructions have a rule, and these are wrong:\n%s", known, all, strings.Join(wrong, "\n"))
				}
			})
		}
	}
}

// Each program has code that only looks like the start of a function, or like the rest of the one before it.
func TestLookalikesGetNoFalseRule(t *testing.T) {
	const (
		x86   = "_start: .cfi_startproc; call f; ret; .cfi_endproc; .skip 128, 0xcc; .p2align 4\n"
		push  = "; push %rbx; .cfi_adjust_cfa_offset 8; "
		stops = "f: .cfi_startproc" + push + "call *%rax; .cfi_endproc\n"
	)
	for name, source := range map[string]string{
		"x86_64 landing pad": x86 + "f: .cfi_startproc" + push + `call *%rax; pop %rbx; .cfi_remember_state; .cfi_def_cfa_offset 8; ret
			.cfi_restore_state; endbr64; call *%rax; ud2; .cfi_endproc`,
		"x86_64 function after a call": x86 + stops + ".cfi_startproc; endbr64; push %rax; .cfi_adjust_cfa_offset 8; push %rax; .cfi_adjust_cfa_offset 8; ud2; .cfi_endproc",
		"x86_64 cold part after a call": x86 + stops + `.cfi_startproc; .cfi_def_cfa_offset 48; xor %eax, %eax; jmp hot; .cfi_endproc
			.skip 100000, 0xcc; hot: add $40, %rsp; ret`,
		"aarch64 function after a call": `_start: bl f; ret; .skip 128
			f: .cfi_startproc; stp x29, x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset x29, -16; .cfi_offset x30, -8; blr x0; .cfi_endproc
			.cfi_startproc; stp x29, x30, [sp, -48]!; .cfi_def_cfa_offset 48; .cfi_offset x29, -48; .cfi_offset x30, -40; mov x0, x1; brk 0; .cfi_endproc`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			arch, _, _ := strings.Cut(name, " ")
			if wrong, known, _ := disagreement(assemble(t, arch, source)); len(wrong) > 0 || known == 0 {
				t.Errorf("%d instructions have a rule, and these are wrong:\n%s", known, strings.Join(wrong, "\n"))
			}
		})
	}
}

func TestScatteredFramesOfAHugeProgramCostLittle(t *testing.T) {
	const functions, size = 16 << 10, 1 << 10
	for prologue, wantsAll := range map[string]bool{"push %rbp; mov %rsp, %rbp": true, "push %rbp; nop; nop; nop": false} {
		file := assemble(t, "x86_64", fmt.Sprintf("_start: ret; .p2align 10\n.rept %d\n%s; call *%%rax; pop %%rbp; ret; .p2align 10, 0xcc\n.endr", functions, prologue))
		table, first, known := tableOf(file), file.Entry+size, 0
		// Half a megabyte of credit keeps this test short.
		table.credit = 512 << 10
		const frames = 64
		for i := range uint64(frames) {
			site, err := table.Site(unwind.Frame{Address: first + i*(functions/frames)*size + 6, IsReturn: true})
			if site.Rule.Kind == unwind.Computed && err == nil {
				known++
			}
		}
		if wantsAll && known != frames || !wantsAll && (known == 0 || known > frames/4) {
			t.Errorf("with %q, %d of %d frames were analysed", prologue, known, frames)
		}
	}
}

func assemble(t *testing.T, arch, source string) *elffile.File {
	program := filepath.Join(t.TempDir(), "program")
	must(0, os.WriteFile(program+".s", []byte(".globl _start; "+source+"\n"), 0o644))
	testenv.Run(t, "clang-19", "--target="+arch+"-linux-gnu", "-nostdlib", "-static", "-B/usr/lib/llvm-19/bin", "-fuse-ld=lld", "-o", program, program+".s")
	return must(elffile.Open(program))
}

var binaries = flag.String("binaries", "", "compare the inferred rules with the tables of these files, parted by commas")

// Some disagreements are the table's fault, since much assembly does not describe its pushes.
func TestRealCodeShowsWhatItsTableSays(t *testing.T) {
	if *binaries == "" {
		t.Skip("this takes up to a minute a file, so it runs only with -binaries")
	}
	for path := range strings.SplitSeq(*binaries, ",") {
		wrong, known, all := disagreement(must(elffile.Open(path)))
		t.Logf("%s: %d of %d instructions have a rule, and %d of those disagree\n%s", path, known, all, len(wrong), strings.Join(wrong, "\n"))
		if len(wrong) > known/2000 {
			t.Errorf("%s: more than 0.05%% disagree", path)
		}
	}
}

// The time for one piece must be linear in its size, whatever the code.
func BenchmarkInferRules(b *testing.B) {
	const size = pieceSize + 2*pieceMargin
	for name, code := range map[string]string{
		"padding":  strings.Repeat("\x90", size),
		"pushes":   strings.Repeat("\x50", size),
		"branches": "\x50" + strings.Repeat("\xf8", size/2-3) + "\xff\xd0" + strings.Repeat("\x74\xfe", size/4),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				inferRules(unwind.AMD64, []byte(code), 0x1000, 0)
			}
		})
	}
}

func FuzzInferRules(f *testing.F) {
	for _, arch := range []string{"amd64", "arm64"} {
		file := must(elffile.Parse("", load(arch).image))
		f.Add(file.Machine == elf.EM_AARCH64, file.Raw(file.Section(".text")))
	}
	f.Fuzz(func(t *testing.T, arm bool, code []byte) {
		arch := map[bool]*unwind.Arch{false: unwind.AMD64, true: unwind.ARM64}[arm]
		rules := inferRules(arch, code, 0x1000, 0)
		for i := 1; i < len(rules); i++ {
			if rules[i].from <= rules[i-1].from {
				t.Fatalf("rule %d is out of order", i)
			}
		}
	})
}

// A chain of frame pointers can be trusted past a function only if that has set the frame pointer.
func TestChainStopsAtASavedPair(t *testing.T) {
	table := tableOf(assemble(t, "aarch64", `_start: .cfi_startproc
		stp x29, x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset x29, -16; .cfi_offset x30, -8
		bl _start; mov x29, sp; bl _start; brk 0; .cfi_endproc`))
	unset, set := table.file.Entry+8, table.file.Entry+16
	trusted, _ := load("arm64").walker.Vet([]uint64{set, unset, set}, true, func(frame unwind.Frame) (unwind.Site, bool) {
		return must(table.Site(frame)), true
	})
	if trusted != 2 {
		t.Errorf("%d frames are trusted, want 2", trusted)
	}
}
