package unwind

import (
	"slices"

	"github.com/kprof/kprof/internal/objfile/cursor"
)

const maxExpressionSteps = 256

// machine evaluates a DWARF expression.
type machine struct {
	code   cursor.Cursor
	values []uint64
	failed bool
}

// Evaluate runs an expression with some values already pushed.
func Evaluate(expression string, regs *Registers, stack Stack, pushed ...uint64) (uint64, bool) {
	program := []byte(expression)
	m := machine{code: cursor.Cursor{Data: program}, values: slices.Clone(pushed)}
	for steps := 0; len(m.code.Data) > 0 && !m.failed; steps++ {
		m.failed = steps == maxExpressionSteps
		switch opcode := m.code.Unsigned(1); {
		case opcode >= 0x30 && opcode <= 0x4f: // lit0 to lit31
			m.push(opcode - 0x30)
		case opcode >= 0x70 && opcode <= 0x8f: // breg0 to breg31
			m.pushRegister(regs, opcode-0x70)
		case opcode == 0x92: // bregx
			m.pushRegister(regs, m.code.ULEB())
		case opcode == 0x06: // deref
			m.pushChecked(stack.read(m.pop()))
		case opcode == 0x94: // deref_size
			value, ok := stack.read(m.pop())
			m.pushChecked(value&(1<<(8*m.code.Unsigned(1))-1), ok)
		case opcode == 0x2f || opcode == 0x28: // skip, bra
			if distance := m.code.Signed(2); opcode == 0x2f || m.pop() != 0 {
				target := m.code.Address + uint64(distance)
				m.code = cursor.Cursor{Data: program, Err: m.code.Err}
				m.code.Take(target)
			}
		default:
			m.operate(opcode)
		}
	}
	result := m.pop()
	return result, !m.failed && m.code.Err == nil
}

func (m *machine) push(value uint64) { m.values = append(m.values, value) }

func (m *machine) pushChecked(value uint64, ok bool) {
	m.push(value)
	m.failed = m.failed || !ok
}

func (m *machine) pushRegister(regs *Registers, register uint64) {
	value, known := regs.get(register)
	m.pushChecked(value+uint64(m.code.SLEB()), known)
}

func (m *machine) peek(depth uint64) uint64 {
	if depth >= uint64(len(m.values)) {
		m.failed = true
		return 0
	}
	return m.values[uint64(len(m.values))-1-depth]
}

func (m *machine) pop() uint64 {
	value := m.peek(0)
	m.values = m.values[:max(len(m.values)-1, 0)]
	return value
}

func (m *machine) operate(opcode uint64) {
	switch opcode {
	case 0x08, 0x0a, 0x0c, 0x0e: // const1u to const8u
		m.push(m.code.Unsigned(1 << ((opcode - 0x08) / 2)))
	case 0x09, 0x0b, 0x0d, 0x0f: // const1s to const8s
		m.push(uint64(m.code.Signed(1 << ((opcode - 0x09) / 2))))
	case 0x10: // constu
		m.push(m.code.ULEB())
	case 0x11: // consts
		m.push(uint64(m.code.SLEB()))
	case 0x12: // dup
		m.push(m.peek(0))
	case 0x13: // drop
		m.pop()
	case 0x14: // over
		m.push(m.peek(1))
	case 0x15: // pick
		m.push(m.peek(m.code.Unsigned(1)))
	case 0x16: // swap
		top, second := m.pop(), m.pop()
		m.values = append(m.values, top, second)
	case 0x17: // rot
		top, second, third := m.pop(), m.pop(), m.pop()
		m.values = append(m.values, top, third, second)
	case 0x19: // abs
		value := int64(m.pop())
		m.push(uint64(max(value, -value)))
	case 0x1f: // neg
		m.push(-m.pop())
	case 0x20: // not
		m.push(^m.pop())
	case 0x23: // plus_uconst
		m.push(m.pop() + m.code.ULEB())
	case 0x96: // nop
	default:
		right, left := m.pop(), m.pop()
		m.pushChecked(combine(opcode, left, right))
	}
}

func combine(opcode, left, right uint64) (uint64, bool) {
	switch opcode {
	case 0x1a:
		return left & right, true
	case 0x1b:
		if right != 0 {
			return uint64(int64(left) / int64(right)), true
		}
	case 0x1c:
		return left - right, true
	case 0x1d:
		if right != 0 {
			return left % right, true
		}
	case 0x1e:
		return left * right, true
	case 0x21:
		return left | right, true
	case 0x22:
		return left + right, true
	case 0x24:
		return left << right, true
	case 0x25:
		return left >> right, true
	case 0x26:
		return uint64(int64(left) >> right), true
	case 0x27:
		return left ^ right, true
	case 0x29, 0x2a, 0x2b, 0x2c, 0x2d, 0x2e:
		a, b := int64(left), int64(right)
		if [...]bool{a == b, a >= b, a > b, a <= b, a < b, a != b}[opcode-0x29] {
			return 1, true
		}
		return 0, true
	}
	return 0, false
}
