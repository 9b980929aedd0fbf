package disasm

import (
	"encoding/binary"
	"fmt"
	"strings"

	"golang.org/x/arch/arm64/arm64asm"
)

func decodeARM64(code []byte, address uint64) Instruction {
	if len(code) < 4 {
		return undecoded(code, address)
	}
	word := binary.LittleEndian.Uint32(code)
	in := Instruction{Address: address, Bytes: code}
	in.Text, in.Flow = newerARM64(word)
	if in.Text != "" {
		return in
	}
	inst, err := arm64asm.Decode(code)
	if err != nil {
		return undecoded(code, address)
	}
	in.Text = spaced.Replace(strings.TrimSpace(arm64asm.GNUSyntax(inst)))
	_, isConditional := inst.Args[0].(arm64asm.Cond)
	switch op := inst.Op; {
	case op == arm64asm.BL, op == arm64asm.BLR, op == arm64asm.SVC:
		in.Flow = Call
	case op == arm64asm.B && isConditional, op == arm64asm.CBZ, op == arm64asm.CBNZ, op == arm64asm.TBZ, op == arm64asm.TBNZ:
		in.Flow = Branch
	case op == arm64asm.B, op == arm64asm.BR:
		in.Flow = Jump
	case op == arm64asm.RET, op == arm64asm.ERET, op == arm64asm.BRK:
		in.Flow = Stop
	}
	for _, arg := range inst.Args {
		switch arg := arg.(type) {
		case arm64asm.PCRel:
			in.Text = in.Text[:strings.LastIndexByte(in.Text, ' ')]
			in.Target, in.HasTarget, in.Direct = address+uint64(arg), true, true
			if inst.Op == arm64asm.ADRP {
				// The page is seldom what is meant, so it gets no name. joinPages finds what is.
				in.Text, in.HasTarget, in.Direct = fmt.Sprintf("%s %#x", in.Text, in.Target&^0xfff), false, false
			}
		case arm64asm.Systemreg:
			if name := systemRegisters[strings.ToLower(arg.String())]; name != "" {
				in.Text = strings.Replace(in.Text, strings.ToLower(arg.String()), name, 1)
			}
		}
	}
	return in
}

// joinPages gives a target to each ADD, load or store whose base register is sure to hold the page of an earlier ADRP.
func joinPages(code []Instruction) {
	isJumpedTo := map[uint64]bool{}
	for _, in := range code {
		if in.Direct {
			isJumpedTo[in.Target] = true
		}
	}
	pages := map[uint32]uint64{} // by register
	for i := 0; i < len(code) && len(code[i].Bytes) == 4; i++ {
		in, word := &code[i], binary.LittleEndian.Uint32(code[i].Bytes)
		if isJumpedTo[in.Address] || in.Flow != Next && in.Flow != Branch {
			clear(pages)
		}
		page, known := pages[word>>5&31]
		offset := uint64(word >> 10 & 0xfff)
		delete(pages, word&31)
		switch {
		case word&0x9f000000 == 0x90000000 && word&31 != 31:
			pages[word&31] = in.Target &^ 0xfff
		case word&0xffc00000 == 0x91000000:
			in.Target, in.HasTarget = page+offset, known
		case word&0x3f000000 == 0x39000000:
			in.Target, in.HasTarget = page+offset<<(word>>30), known
		case word&0x0a000000 == 0x08000000:
			// Other loads and stores may write their base, a second register or a status.
			delete(pages, word>>5&31)
			delete(pages, word>>10&31)
			delete(pages, word>>16&31)
		}
	}
}

// spaced puts a space after every comma, as objdump does.
var spaced = strings.NewReplacer(", ", ", ", ",", ", ")

var systemRegisters = map[string]string{
	"s3_0_c4_c1_0": "sp_el0", "s3_3_c4_c2_1": "daif", "s3_3_c4_c2_0": "nzcv", "s3_3_c4_c4_0": "fpcr", "s3_3_c4_c4_1": "fpsr",
	"s3_3_c13_c0_2": "tpidr_el0", "s3_0_c13_c0_4": "tpidr_el1", "s3_4_c13_c0_2": "tpidr_el2", "s3_3_c14_c0_2": "cntvct_el0",
}

var hints = map[uint32]string{
	7: "xpaclri", 20: "csdb", 25: "paciasp", 27: "pacibsp", 29: "autiasp", 31: "autibsp", 32: "bti", 34: "bti c", 36: "bti j", 38: "bti jc",
}

// newerARM64 spells the common instructions that came after Armv8.0, where arm64asm ends, and returns "" for all others.
func newerARM64(word uint32) (string, Flow) {
	register := func(shift int) string {
		width, number := "w", word>>shift&31
		if word>>30 == 3 {
			width = "x"
		}
		if number == 31 {
			return width + "zr"
		}
		return fmt.Sprint(width, number)
	}
	// atomic spells the ordering and the size after a name, and then the operands.
	atomic := func(name string, acquire, release int, registers ...string) (string, Flow) {
		base := "sp"
		if number := word >> 5 & 31; number != 31 {
			base = fmt.Sprint("x", number)
		}
		name += "a"[:word>>acquire&1] + "l"[:word>>release&1] + [4]string{"b", "h"}[word>>30]
		return fmt.Sprintf("%s %s, [%s]", name, strings.Join(registers, ", "), base), Next
	}
	switch {
	case word>>16 == 0:
		return fmt.Sprint("udf #", word), Stop
	case word&0xfffff01f == 0xd503201f:
		return hints[word>>5&0x7f], Next
	case word == 0xd65f0bff:
		return "retaa", Stop
	case word == 0xd65f0fff:
		return "retab", Stop
	case word&0x3fa07c00 == 0x08a07c00:
		return atomic("cas", 22, 15, register(16), register(0))
	case word&0x3f20fc00 == 0x38208000:
		return atomic("swp", 23, 22, register(16), register(0))
	case word&0x3f208c00 == 0x38200000:
		operation := [8]string{"add", "clr", "eor", "set", "smax", "smin", "umax", "umin"}[word>>12&7]
		if word&31 == 31 && word>>23&1 == 0 {
			return atomic("st"+operation, 23, 22, register(16))
		}
		return atomic("ld"+operation, 23, 22, register(16), register(0))
	}
	return "", Next
}
