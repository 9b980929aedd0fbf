package cfi

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kprof/kprof/internal/objfile/cursor"
	"github.com/kprof/kprof/internal/unwind"
)

const (
	maxRememberedRows = 32
	maxExpression     = 256
)

// row is the state of a call-frame program at one address.
type row struct {
	cfaRegister   uint64
	cfaOffset     int64
	cfaExpression string
	saved         [unwind.RegisterCount]unwind.SavedRegister
}

// interpreter runs a function's call-frame program up to an address. It is large, so a Table reuses one.
type interpreter struct {
	function
	row
	initial    row
	remembered []row
	location   uint64
}

// ruleAt returns the rule at an address of the function, and the address at which it stops holding.
func (in *interpreter) ruleAt(f function, address uint64) (*unwind.Rule, uint64, error) {
	in.function, in.row, in.remembered, in.location = f, row{}, in.remembered[:0], f.start
	in.initial = in.row
	if err := in.run(f.initialProgram, address); err != nil {
		return nil, 0, err
	}
	in.initial = in.row
	if err := in.run(f.program, address); err != nil {
		return nil, 0, err
	}
	until := f.end
	if in.location > address {
		until = min(until, in.location)
	}
	if in.saved[f.returnColumn].As == unwind.Undefined {
		return unwind.StartRule, until, nil
	}

	rule := &unwind.Rule{
		Kind: unwind.Computed, Signal: f.isSignal, ReturnColumn: uint8(f.returnColumn),
		CFARegister: uint8(min(in.cfaRegister, unwind.RegisterCount)), CFAOffset: in.cfaOffset, CFAExpression: in.cfaExpression,
	}
	changed := make([]unwind.SavedRegister, 0, unwind.RegisterCount)
	for i := range in.saved {
		if in.saved[i].As != unwind.Unchanged {
			changed = append(changed, in.saved[i])
		}
	}
	rule.Saved = slices.Clone(changed)
	return rule, until, nil
}

func (in *interpreter) run(c cursor.Cursor, address uint64) error {
	for len(c.Data) > 0 && in.location <= address {
		opcode := c.Unsigned(1)
		switch operand := opcode & 0x3f; opcode >> 6 {
		case 1: // advance_loc
			in.location += operand * in.codeAlign
		case 2: // offset
			in.save(operand, unwind.AtOffset, int64(c.ULEB())*in.dataAlign, "")
		case 3: // restore
			in.restore(operand)
		default:
			in.extended(opcode, &c)
		}
	}
	return c.Err
}

func (in *interpreter) extended(opcode uint64, c *cursor.Cursor) {
	switch opcode {
	case 0x00, 0x2c, 0x2d: // nop, and arm64's negate_ra_state: signatures are always cleared
	case 0x01: // set_loc
		in.location = readPointer(c, in.encoding)
	case 0x02, 0x03, 0x04: // advance_loc1, 2 and 4
		in.location += c.Unsigned(1<<(opcode-2)) * in.codeAlign
	case 0x05: // offset_extended
		in.save(c.ULEB(), unwind.AtOffset, int64(c.ULEB())*in.dataAlign, "")
	case 0x06: // restore_extended
		in.restore(c.ULEB())
	case 0x07: // undefined
		in.save(c.ULEB(), unwind.Undefined, 0, "")
	case 0x08: // same_value
		in.save(c.ULEB(), unwind.Unchanged, 0, "")
	case 0x09: // register
		in.save(c.ULEB(), unwind.InRegister, int64(c.ULEB()), "")
	case 0x0a: // remember_state
		in.remembered = append(in.remembered, in.row)
		if len(in.remembered) > maxRememberedRows {
			c.Fail(errors.New("too many rows are remembered"))
		}
	case 0x0b: // restore_state
		if last := len(in.remembered) - 1; last >= 0 {
			in.row, in.remembered = in.remembered[last], in.remembered[:last]
		} else {
			c.Fail(errors.New("no row was remembered"))
		}
	case 0x0c: // def_cfa
		in.cfaRegister, in.cfaOffset, in.cfaExpression = c.ULEB(), int64(c.ULEB()), ""
	case 0x0d: // def_cfa_register
		in.cfaRegister, in.cfaExpression = c.ULEB(), ""
	case 0x0e: // def_cfa_offset
		in.cfaOffset = int64(c.ULEB())
	case 0x0f: // def_cfa_expression
		in.cfaExpression = expression(c)
	case 0x10: // expression
		in.save(c.ULEB(), unwind.AtExpression, 0, expression(c))
	case 0x11: // offset_extended_sf
		in.save(c.ULEB(), unwind.AtOffset, c.SLEB()*in.dataAlign, "")
	case 0x12: // def_cfa_sf
		in.cfaRegister, in.cfaOffset, in.cfaExpression = c.ULEB(), c.SLEB()*in.dataAlign, ""
	case 0x13: // def_cfa_offset_sf
		in.cfaOffset = c.SLEB() * in.dataAlign
	case 0x14: // val_offset
		in.save(c.ULEB(), unwind.IsOffset, int64(c.ULEB())*in.dataAlign, "")
	case 0x15: // val_offset_sf
		in.save(c.ULEB(), unwind.IsOffset, c.SLEB()*in.dataAlign, "")
	case 0x16: // val_expression
		in.save(c.ULEB(), unwind.IsExpression, 0, expression(c))
	case 0x2e: // GNU_args_size
		c.ULEB()
	case 0x2f: // GNU_negative_offset_extended
		in.save(c.ULEB(), unwind.AtOffset, -int64(c.ULEB())*in.dataAlign, "")
	default:
		c.Fail(fmt.Errorf("unknown instruction %#x", opcode))
	}
}

// Vector registers have higher numbers, and no frame is found through them.
func (in *interpreter) save(register uint64, as unwind.SavedAs, number int64, expression string) {
	if register < unwind.RegisterCount {
		in.saved[register] = unwind.SavedRegister{Register: uint8(register), As: as, Number: number, Expression: expression}
	}
}

func (in *interpreter) restore(register uint64) {
	if register < unwind.RegisterCount {
		in.saved[register] = in.initial.saved[register]
	}
}

func expression(c *cursor.Cursor) string {
	size := c.ULEB()
	if size > maxExpression {
		c.Fail(errors.New("an expression is too long"))
	}
	return string(c.Take(size))
}
