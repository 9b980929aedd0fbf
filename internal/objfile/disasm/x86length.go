package disasm

import "strings"

const (
	maxX86Length = 15
	lockPrefix   = 0xf0
)

// These give what follows each opcode in 64-bit mode, sixteen opcodes to a row:
//
//	.  nothing                 m  a ModRM byte, with its SIB byte and displacement
//	b  one byte                B  m, then b
//	w  two bytes               Z  m, then z
//	e  three bytes             t  m, then b if the instruction is TEST
//	d  four bytes              T  m, then z if the instruction is TEST
//	z  two or four bytes, by the operand size
//	v  two, four or eight bytes, by the operand size
//	a  an address              r  a ModRM byte that always names registers
//	W  m, then w               D  m, then d
//	x  it is no opcode, or is a prefix or an escape
const (
	oneByteOperands = "" +
		"mmmmbzxxmmmmbzxx" + "mmmmbzxxmmmmbzxx" + "mmmmbzxxmmmmbzxx" + "mmmmbzxxmmmmbzxx" +
		"xxxxxxxxxxxxxxxx" + "................" + "xxxmxxxxzZbB...." + "bbbbbbbbbbbbbbbb" +
		"BZxBmmmmmmmmmmmm" + "..........x....." + "aaaa....bz......" + "bbbbbbbbvvvvvvvv" +
		"BBw.xxBZe.w..bx." + "mmmmxxx.mmmmmmmm" + "bbbbbbbbddxb...." + "x.xx..tT......mm"
	twoByteOperands = "" +
		"mmmmx.....x.xm.B" + "mmmmmmmmmmmmmmmm" + "rrrrxxxxmmmmmmmm" + "......x.xxxxxxxx" +
		"mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "BBBBmmm.mmxxmmmm" +
		"dddddddddddddddd" + "mmmmmmmmmmmmmmmm" + "...mBmmm...mBmmm" + "mmmmmmmmmmBmmmmm" +
		"mmBmBBBm........" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm"
	legacyPrefixes = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3"
)

// x86Shape is where the parts of an instruction lie. It follows from the rules of the encoding alone,
// so it is known even of instructions that are newer than any table of names.
type x86Shape struct {
	length int // zero if the bytes begin no instruction
	// lead is the index of the first byte after the legacy and REX prefixes. modRM is zero if there is no such byte.
	lead, modRM int
	isVector    bool // it has a VEX, EVEX or XOP prefix
}

// X86Length returns the length of the x86-64 instruction that code begins with, or zero if it begins with none.
func X86Length(code []byte) int { return shapeOf(code).length }

func shapeOf(code []byte) x86Shape {
	// Reading on into zeros is simpler than checking each step. The length is checked at the end.
	var b [2 * maxX86Length]byte
	available := copy(b[:maxX86Length], code)

	var s x86Shape
	var short, shortAddress, wide, repeated bool
	for ; b[s.lead]&0xf0 == 0x40 || strings.IndexByte(legacyPrefixes, b[s.lead]) >= 0; s.lead++ {
		prefix := b[s.lead]
		short, shortAddress, repeated = short || prefix == 0x66, shortAddress || prefix == 0x67, repeated || prefix == 0xf2
		wide = prefix&0xf8 == 0x48 // REX counts only just before the opcode
	}

	var operands byte
	at := s.lead
	switch lead, next := b[at], b[at+1]; {
	case lead == 0xc5:
		s.isVector, at, operands = true, at+3, vectorOperands(1, b[at+2])
	case lead == 0xc4, lead == 0x8f && next&0x1f >= 8:
		s.isVector, at, operands = true, at+4, vectorOperands(next&0x1f, b[at+3])
	case lead == 0x62 && next&7 == 4:
		at, operands = at+5, promotedOperands(b[at+4])
		short, wide = b[s.lead+2]&3 == 1, b[s.lead+2]&0x80 != 0
	case lead == 0x62:
		s.isVector, at, operands = true, at+5, vectorOperands(next&7, b[at+4])
	case lead == 0xd5: // the REX2 prefix of APX
		at, operands, wide = at+3, [2]string{oneByteOperands, twoByteOperands}[next>>7][b[at+2]], next&8 != 0
	case lead == 0x0f && next == 0x38:
		at, operands = at+3, 'm'
	case lead == 0x0f && next == 0x3a:
		at, operands = at+3, 'B'
	case lead == 0x0f && next == 0x78 && (short || repeated): // EXTRQ and INSERTQ
		at, operands = at+2, 'W'
	case lead == 0x0f:
		at, operands = at+2, twoByteOperands[next]
	default:
		at, operands = at+1, oneByteOperands[lead]
	}

	isTest := b[at]>>3&7 < 2
	if strings.IndexByte("mrBWDZtT", operands) >= 0 {
		s.modRM = at
		at++
		if operands != 'r' {
			at += addressLength(b[at-1], b[at])
		}
	}
	switch {
	case operands == 'x':
		return x86Shape{}
	case operands == 'b', operands == 'B', operands == 't' && isTest:
		at++
	case operands == 'w', operands == 'W':
		at += 2
	case operands == 'e':
		at += 3
	case operands == 'v' && wide, operands == 'a' && !shortAddress:
		at += 8
	case operands == 'd', operands == 'D', operands == 'a':
		at += 4
	case operands == 'z', operands == 'Z', operands == 'v', operands == 'T' && isTest:
		at += 4
		if short && !wide {
			at -= 2
		}
	}
	if at > available {
		return x86Shape{}
	}
	s.length = at
	return s
}

// vectorOperands says what follows an opcode in one of the maps that a VEX, EVEX or XOP prefix chooses.
func vectorOperands(opcodeMap, opcode byte) byte {
	switch opcodeMap {
	case 1:
		if operands := twoByteOperands[opcode]; operands == 'B' || opcode == 0x77 {
			return operands
		}
		return 'm'
	case 2, 5, 6, 9:
		return 'm'
	case 3, 8:
		return 'B'
	case 7, 10:
		return 'D'
	}
	return 'x'
}

// promotedOperands does the same for the map in which APX gives the integer instructions an EVEX prefix.
func promotedOperands(opcode byte) byte {
	if operands := oneByteOperands[opcode]; strings.IndexByte("BZtT", operands) >= 0 {
		return operands
	}
	if opcode == 0x24 || opcode == 0x2c { // SHLD and SHRD
		return 'B'
	}
	return 'm'
}

// addressLength returns how many bytes of SIB and displacement follow a ModRM byte.
func addressLength(modRM, sib byte) (length int) {
	mode, base := modRM>>6, modRM&7
	if mode == 3 {
		return 0
	}
	if base == 4 {
		length, base = 1, sib&7
	}
	switch {
	case mode == 1:
		return length + 1
	case mode == 2, base == 5:
		return length + 4
	}
	return length
}
