package disasm

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"
)

// decodeX86 decodes the first instruction. Its length comes from shapeOf, and x86asm's text is used only if the two agree.
func decodeX86(code []byte, address uint64) Instruction {
	shape := shapeOf(code)
	if shape.length == 0 {
		return undecoded(code[:1], address)
	}
	code = code[:shape.length]
	in := Instruction{Address: address, Bytes: code, Text: newerX86(code, shape)}
	if in.Text == "" && !in.describeX86(shape) {
		in = undecoded(code, address)
	}
	if shape.modRM != 0 && code[shape.modRM]&0xc7 == 5 && shape.modRM+5 <= len(code) {
		in.Target, in.HasTarget = in.End()+uint64(int32(binary.LittleEndian.Uint32(code[shape.modRM+1:]))), true
	}
	return in
}

// describeX86 sets the text and the flow, and returns false if x86asm does not know the instruction.
func (in *Instruction) describeX86(shape x86Shape) (known bool) {
	defer func() {
		if recover() != nil { // x86asm indexes past the end of some malformed instructions
			known = false
		}
	}()
	inst, err := x86asm.Decode(in.Bytes, 64)
	if err != nil || inst.Op == 0 || inst.Len != len(in.Bytes) || !isReadRightly(in.Bytes, shape) {
		return false
	}
	usedStandIn := correct(&inst, in.Bytes, shape)
	in.Text = asBinutils.Replace(x86asm.GNUSyntax(inst, 0, nil))
	if before, mask, ok := strings.Cut(in.Text, "{"); ok && (strings.HasPrefix(before, "vpmovm2") || strings.HasPrefix(before, "vpbroadcastm")) {
		// Here the mask register is the source, and x86asm prints it as a mask.
		in.Text = strings.Replace(before, " ", " "+strings.TrimSuffix(mask, "}")+",", 1)
	}
	if at := strings.LastIndex(in.Text, standInText); usedStandIn && at >= 0 {
		in.Text = in.Text[:at] + "0x0" + in.Text[at+len(standInText):]
	}
	for _, arg := range inst.Args {
		// A large negative constant is a mask or a kernel address, and reads better unsigned.
		if n, ok := arg.(x86asm.Imm); ok && n < -0xffff {
			bits := uint64(n)
			if inst.DataSize == 32 && inst.Op != x86asm.PUSH {
				bits = uint64(uint32(n))
			}
			in.Text = strings.Replace(in.Text, fmt.Sprintf("$%#x", int64(n)), fmt.Sprintf("$%#x", bits), 1)
		}
	}
	switch inst.Op {
	case x86asm.CALL, x86asm.SYSCALL, x86asm.SYSENTER:
		in.Flow = Call
	case x86asm.JMP:
		in.Flow = Jump
	case x86asm.RET, x86asm.LRET, x86asm.IRETQ, x86asm.SYSRET, x86asm.UD1, x86asm.UD2:
		in.Flow = Stop
	}
	if distance, ok := inst.Args[0].(x86asm.Rel); ok {
		in.Text = in.Text[:strings.LastIndexByte(in.Text, ' ')]
		in.Target, in.HasTarget, in.Direct = in.End()+uint64(distance), true, true
		if in.Flow == Next {
			in.Flow = Branch
		}
	}
	return true
}

// standInForZero is printed in place of the absolute address zero, as in %fs:0x0, for which x86asm prints nothing.
const standInForZero, standInText = 0x7fff0000, "0x7fff0000"

// correct works around x86asm, which takes the bytes of a VEX or EVEX prefix for prefixes of their own,
// and a RIP-relative address after them for an absolute one.
func correct(inst *x86asm.Inst, code []byte, shape x86Shape) (usedStandIn bool) {
	if shape.isVector {
		clear(inst.Prefix[shape.lead:])
	}
	for i, arg := range inst.Args {
		memory, ok := arg.(x86asm.Mem)
		switch {
		case !ok:
			continue
		case shape.isVector && code[shape.modRM]&0xc7 == 5:
			memory.Base = x86asm.RIP
		case memory.Base == 0 && memory.Index == 0 && memory.Disp == 0:
			memory.Disp, usedStandIn = standInForZero, true
		}
		inst.Args[i] = memory
	}
	return usedStandIn
}

// asBinutils changes x86asm's spellings to those that objdump and perf print today.
var asBinutils = strings.NewReplacer(
	"callq", "call", "jmpq", "jmp", "iretq", "iretq", "lretq", "lretq", "sysretq", "sysretq", "retq", "ret", "leaveq", "leave",
	"xbeginq", "xbegin", "ds jmpq *", "notrack jmp *", "ds callq *", "notrack call *",
	"movsxd", "movslq", "cdqe", "cltq", "data16 nop", "xchg %ax,%ax", "data32 ", "", ",%riz)", ")", ",%eiz)", ")",
	",%eiz,1)", ")", "rex.W sysretq", "sysretq", " {%k", "{%k", " {z}", "{z}",
)

// isReadRightly rules out the encodings that x86asm would take for other instructions.
func isReadRightly(code []byte, shape x86Shape) bool {
	opcode := code[shape.lead:]
	switch {
	case opcode[0] == 0x62:
		return opcode[1]&0x0c == 0 && opcode[2]&4 != 0 // it overlooks the bits that AVX512-FP16 and APX gave a meaning
	case opcode[0] == 0x0f && opcode[1] == 0xc7 && opcode[2] >= 0xc0:
		return false // it leaves out the operand of RDRAND
	case opcode[0] == 0x0f && (opcode[1] == 0xae || opcode[1] == 0xc7 || opcode[1] == 0x01):
		// In these groups, a prefix chooses another instruction.
		isSegmentBase := opcode[1] == 0xae && opcode[2]&0xe0 == 0xc0
		return isSegmentBase || !slices.ContainsFunc(code[:shape.lead], func(b byte) bool { return b == 0x66 || b == 0xf2 || b == 0xf3 })
	}
	return true
}

var fixedX86 = map[string]string{
	"\xf3\x0f\x1e\xfa": "endbr64", "\xf3\x0f\x1e\xfb": "endbr32", "\xc5\xf8\x77": "vzeroupper", "\xc5\xfc\x77": "vzeroall",
	"\x0f\x01\xca": "clac", "\x0f\x01\xcb": "stac", "\x0f\x01\xee": "rdpkru", "\x0f\x01\xef": "wrpkru", "\x0f\x01\xe8": "serialize",
	"\x0f\x01\xc1": "vmcall", "\x0f\x01\xc2": "vmlaunch", "\x0f\x01\xc3": "vmresume", "\x0f\x01\xd8": "vmrun", "\x0f\x01\xd9": "vmmcall",
	"\x0f\x07": "sysretl", "\x0f\x01\xc6": "wrmsrns", "\x0f\x01\xfa": "monitorx", "\x0f\x01\xfb": "mwaitx",
}

// bitInstructions are those of BMI1 and BMI2, by opcode, implied prefix and, in group 0xf3, the register field.
// In a format, 1 is the ModRM operand, 2 the register field, 3 the register in the VEX prefix and 4 the last byte.
var bitInstructions = map[[3]byte]string{
	{0xf2, 0}: "andn %[1]s,%[3]s,%[2]s", {0xf5, 0}: "bzhi %[3]s,%[1]s,%[2]s", {0xf5, 2}: "pext %[1]s,%[3]s,%[2]s",
	{0xf5, 3}: "pdep %[1]s,%[3]s,%[2]s", {0xf6, 3}: "mulx %[1]s,%[3]s,%[2]s", {0xf7, 0}: "bextr %[3]s,%[1]s,%[2]s",
	{0xf7, 1}: "shlx %[3]s,%[1]s,%[2]s", {0xf7, 2}: "sarx %[3]s,%[1]s,%[2]s", {0xf7, 3}: "shrx %[3]s,%[1]s,%[2]s",
	{0xf3, 0, 1}: "blsr %[1]s,%[3]s", {0xf3, 0, 2}: "blsmsk %[1]s,%[3]s", {0xf3, 0, 3}: "blsi %[1]s,%[3]s",
	{0xf0, 3}: "rorx $%#[4]x,%[1]s,%[2]s",
}

// newerX86 spells the common instructions that x86asm lacks, and returns "" for all others.
func newerX86(code []byte, shape x86Shape) string {
	if text, ok := fixedX86[string(code)]; ok || code[0] != 0xc4 {
		return text
	}
	key, opcodeMap, address := [3]byte{code[3], code[2] & 3}, byte(2), code[4:]
	switch key[0] {
	case 0xf3:
		key[2] = code[shape.modRM] >> 3 & 7
	case 0xf0:
		opcodeMap, address = 3, code[4:max(4, len(code)-1)]
	}
	format := bitInstructions[key]
	if format == "" || code[1]&0x1f != opcodeMap || code[2]&4 != 0 {
		return ""
	}
	// A MOV with the same ModRM byte has the same two operands.
	wide := code[2] >> 7
	move, err := x86asm.Decode(append([]byte{0x40 | wide<<3 | ^code[1]>>5, 0x8b}, address...), 64)
	if err != nil {
		return ""
	}
	fields := strings.Fields(x86asm.GNUSyntax(move, 0, nil))
	operands := fields[len(fields)-1]
	comma := strings.LastIndexByte(operands, ',')
	move.Args[0] = [2]x86asm.Reg{x86asm.EAX, x86asm.RAX}[wide] + x86asm.Reg(^code[2]>>3&15)
	third := x86asm.GNUSyntax(move, 0, nil)
	return fmt.Sprintf(format, operands[:comma], operands[comma+1:], third[strings.LastIndexByte(third, ',')+1:], code[len(code)-1])
}
