package disasm

import (
	"bytes"
	"debug/elf"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
)

func listed(t *testing.T, machine elf.Machine, code string, starts ...uint64) string {
	t.Helper()
	raw, err := hex.DecodeString(strings.ReplaceAll(code, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	var texts []string
	for _, in := range Decode(machine, raw, 0x1000, starts) {
		if in.HasTarget {
			in.Text += fmt.Sprintf(" <%#x>", in.Target)
		}
		texts = append(texts, in.Text)
	}
	return strings.Join(texts, "; ")
}

func TestX86(t *testing.T) {
	for code, want := range map[string]string{
		"f30f1efa e8f7ffffff c3":    "endbr64; call <0x1000>; ret",
		"c5f877 c3":                 "vzeroupper; ret",
		"c5fd6f0510000000":          "vmovdqa 0x10(%rip),%ymm0 <0x1018>",
		"62e16540da6007":            "vpminub 0x1c0(%rax),%zmm19,%zmm20", // its 0x65 is no %gs
		"62727e4828fc":              "vpmovm2b %k4,%zmm15",
		"64488b042500000000":        "mov %fs:0x0,%rax",
		"48c7c700000082":            "mov $0xffffffff82000000,%rdi",
		"c4e2f1f7c7 c4637bf0470805": "shlx %rcx,%rdi,%rax; rorx $0x5,0x8(%rdi),%r8d",
		"830510000000 01":           "addl $0x1,0x10(%rip) <0x1017>",
		// These have no names here: GFNI, XOP, AVX512-FP16, WAITPKG and APX. What follows stays in step.
		"660f3acec103 c3": ".byte 0x66,0x0f,0x3a,0xce,0xc1,0x03; ret",
		"8fe878c2c007 c3": ".byte 0x8f,0xe8,0x78,0xc2,0xc0,0x07; ret",
		"62f57c4858c1 c3": ".byte 0x62,0xf5,0x7c,0x48,0x58,0xc1; ret",
		"660faef1 c3":     ".byte 0x66,0x0f,0xae,0xf1; ret",
		"d51883c001 c3":   ".byte 0xd5,0x18,0x83,0xc0,0x01; ret",
		"06 c3 e800":      ".byte 0x06; ret; .byte 0xe8; .byte 0x00",
		"eb02 48b8 90c3" + strings.Repeat("cc", 6): "jmp <0x1004>; .byte 0x48,0xb8; nop; ret" + strings.Repeat("; int3", 6),
		"7401 f0ff07": "je <0x1003>; lock incl (%rdi)",
	} {
		if got := listed(t, elf.EM_X86_64, code); got != want {
			t.Errorf("%s is\n%s, want\n%s", code, got, want)
		}
	}
	if got, want := listed(t, elf.EM_X86_64, "ffe0 b8 9090 90c3", 0x1003), "jmp *%rax; .byte 0xb8; nop; nop; nop; ret"; got != want {
		t.Errorf("with a known start, got %s, want %s", got, want)
	}
}

func TestARM64(t *testing.T) {
	got := listed(t, elf.EM_AARCH64, "020000b0 420840f9 feffff97 41000054 e0e31825 c0035fd6 00")
	want := "adrp x2, 0x2000; ldr x2, [x2, #16] <0x2010>; bl <0x1000>; b.ne <0x1014>; .byte 0xe0,0xe3,0x18,0x25; ret; .byte 0x00"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	// The page is used twice, and is then written over.
	got = listed(t, elf.EM_AARCH64, "020000b0 43040091 420840f9 420840f9")
	if want = "adrp x2, 0x2000; add x3, x2, #0x1 <0x2001>; ldr x2, [x2, #16] <0x2010>; ldr x2, [x2, #16]"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// textOf returns the code of an ELF file and its address.
func textOf(t *testing.T, path string) ([]byte, uint64) {
	t.Helper()
	file, err := elf.Open(path)
	if err != nil {
		testenv.Missing(t, path)
	}
	defer file.Close()
	code, err := file.Section(".text").Data()
	if err != nil {
		t.Fatal(err)
	}
	return code, file.Section(".text").Addr
}

// What kprof spells by itself must be what the assembler was given.
func TestNewerInstructionsRoundTrip(t *testing.T) {
	arm := strings.Split("cas w0, w1, [x2];casal x3, x4, [sp];casab w0, wzr, [x1];caslh w5, w6, [x7];swpal w0, w1, [x2];ldadd x0, x1, [x2];"+
		"ldclral w1, w2, [x3];ldsetlb w1, w2, [x3];ldumina x1, xzr, [x3];stadd w0, [x1];steorl x0, [x1];retaa;retab;mrs x0, sp_el0;msr daif, x1", ";")
	for _, hint := range hints {
		arm = append(arm, hint)
	}
	for _, register := range systemRegisters {
		arm = append(arm, "mrs x3, "+register)
	}
	var x86 []string
	for _, text := range fixedX86 {
		x86 = append(x86, text)
	}
	for _, format := range bitInstructions {
		x86 = append(x86, fmt.Sprintf(format, "0x8(%r9,%r10,4)", "%r11", "%rsi", 3), fmt.Sprintf(format, "%r8d", "%eax", "%r15d", 9))
	}
	for _, test := range []struct {
		machine   elf.Machine
		assembler []string
		lines     []string
	}{{elf.EM_AARCH64, []string{"aarch64-linux-gnu-as", "-march=armv8.5-a"}, arm}, {elf.EM_X86_64, []string{"x86_64-linux-gnu-as"}, x86}} {
		source := filepath.Join(t.TempDir(), "code.s")
		if err := os.WriteFile(source, []byte(strings.Join(test.lines, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		testenv.Run(t, test.assembler[0], append(test.assembler[1:], "-o", source+".o", source)...)
		code, _ := textOf(t, source+".o")
		if got, want := listed(t, test.machine, hex.EncodeToString(code)), strings.Join(test.lines, "; "); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

// The last part of the C library's code has its string functions for AVX2 and AVX-512.
func TestBoundariesAgreeWithObjdump(t *testing.T) {
	const libc, tail = "/usr/lib/x86_64-linux-gnu/libc.so.6", 256 << 10
	code, address := textOf(t, libc)
	instructions := Decode(elf.EM_X86_64, code[len(code)-tail:], address+uint64(len(code)-tail), nil)[100:] // it may begin out of step
	listing := testenv.Run(t, "x86_64-linux-gnu-objdump", "-dz", "-j.text", "--no-show-raw-insn", fmt.Sprint("--start-address=", instructions[0].Address), libc)
	var next, vectors int
	for line := range strings.Lines(listing) {
		place, text, _ := strings.Cut(line, ":")
		at, err := strconv.ParseUint(strings.TrimSpace(place), 16, 64)
		if err != nil {
			continue
		}
		if in := instructions[next]; in.Address != at || in.Flow == Unknown {
			t.Fatalf("objdump has %#x %s, and kprof %#x %s", at, strings.TrimSpace(text), in.Address, in.Text)
		}
		next, vectors = next+1, vectors+strings.Count(text, "%zmm")
	}
	if next != len(instructions) || vectors == 0 {
		t.Errorf("compared %d of %d instructions, with %d uses of %%zmm", next, len(instructions), vectors)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte("\xf3\x0f\x1e\xfa\x62\xe1\x65\x40\xda\x60\x07\xc4\xe2\xf1\xf7\xc7\xeb\xfd"), uint8(3))
	f.Add([]byte("\x02\x00\x00\xb0\x42\x08\x40\xf9\xfe\xff\xff\x97"), uint8(0))
	f.Fuzz(func(t *testing.T, code []byte, start uint8) {
		for _, machine := range []elf.Machine{elf.EM_X86_64, elf.EM_AARCH64} {
			var joined []byte
			for _, in := range Decode(machine, code, 64, []uint64{uint64(start)}) {
				if in.Address != 64+uint64(len(joined)) || len(in.Bytes) == 0 || len(in.Bytes) > maxX86Length || in.Text == "" || strings.Contains(in.Text, "%!") {
					t.Fatalf("after %d bytes comes %+v", len(joined), in)
				}
				joined = append(joined, in.Bytes...)
			}
			if !bytes.Equal(joined, code) {
				t.Fatalf("the instructions hold %x", joined)
			}
		}
	})
}
