package dwarfline

import (
	"fmt"

	"github.com/kprof/kprof/internal/objfile/cursor"
	"github.com/kprof/kprof/internal/objfile/elffile"
)

// The forms that an attribute's value can take.
const (
	formAddress, formBlock2, formBlock4                             = 0x01, 0x03, 0x04
	formData2, formData4, formData8, formString                     = 0x05, 0x06, 0x07, 0x08
	formBlock, formBlock1, formData1, formFlag                      = 0x09, 0x0a, 0x0b, 0x0c
	formSigned, formStringAt, formUnsigned, formRefInFile           = 0x0d, 0x0e, 0x0f, 0x10
	formRef1, formRef2, formRef4, formRef8, formRef                 = 0x11, 0x12, 0x13, 0x14, 0x15
	formIndirect, formOffset, formExpression, formPresent           = 0x16, 0x17, 0x18, 0x19
	formStringIndex, formAddressIndex, formRefSup4, formStrSup      = 0x1a, 0x1b, 0x1c, 0x1d
	formData16, formLineStringAt, formSignature, formImplicit       = 0x1e, 0x1f, 0x20, 0x21
	formLocationIndex, formRangeIndex, formRefSup8                  = 0x22, 0x23, 0x24
	formStringIndex1, formStringIndex4                              = 0x25, 0x28
	formAddressIndex1, formAddressIndex4                            = 0x29, 0x2c
	formGNUAddressIndex, formGNUStringIndex, formRefAlt, formStrAlt = 0x1f01, 0x1f02, 0x1f20, 0x1f21
)

// value is an attribute as stored. The number of a string that is stored in place is its offset. Form zero is no value.
type value struct{ form, number uint64 }

// readValue reads an attribute's value. It gives all sizes of an index the same form, and skips the contents of blocks.
func (h *header) readValue(c *cursor.Cursor, v value) value {
	if v.form == formIndirect {
		v.form = c.ULEB()
	}
	switch form := v.form; form {
	case formPresent, formImplicit:
	case formData1, formRef1, formFlag:
		v.number = c.Unsigned(1)
	case formData2, formRef2:
		v.number = c.Unsigned(2)
	case formData4, formRef4, formRefSup4:
		v.number = c.Unsigned(4)
	case formData8, formRef8, formRefSup8, formSignature:
		v.number = c.Unsigned(8)
	case formAddress:
		v.number = c.Unsigned(h.addressSize)
	case formRefInFile, formStringAt, formLineStringAt, formOffset, formStrSup, formRefAlt, formStrAlt:
		if form == formRefInFile && h.version == 2 {
			return value{form, c.Unsigned(h.addressSize)}
		}
		v.number = c.Unsigned(h.offsetSize)
	case formUnsigned, formRef, formStringIndex, formAddressIndex, formLocationIndex, formRangeIndex, formGNUAddressIndex, formGNUStringIndex:
		v.number = c.ULEB()
	case formSigned:
		v.number = uint64(c.SLEB())
	case formString:
		v.number = c.Address
		h.budget.spend(len(c.Text())/16, c)
	case formBlock, formExpression:
		c.Take(c.ULEB())
	case formBlock1:
		c.Take(c.Unsigned(1))
	case formBlock2:
		c.Take(c.Unsigned(2))
	case formBlock4:
		c.Take(c.Unsigned(4))
	case formData16:
		c.Take(16)
	default:
		if form >= formStringIndex1 && form <= formStringIndex4 {
			return value{formStringIndex, c.Unsigned(form - formStringIndex1 + 1)}
		} else if form >= formAddressIndex1 && form <= formAddressIndex4 {
			return value{formAddressIndex, c.Unsigned(form - formAddressIndex1 + 1)}
		}
		c.Fail(fmt.Errorf("unknown DWARF form %#x", form))
	}
	return v
}

// textOf returns "" for what is not a string. inPlace is the section that the value was read from.
func (h *header) textOf(v value, inPlace []byte) string {
	var section []byte
	switch v.form {
	case formString:
		section = inPlace
	case formStringAt:
		section = h.strings
	case formLineStringAt:
		section = h.lineStrings
	case formStringIndex, formGNUStringIndex:
		c := cursor.At(h.stringOffsets, h.stringsAt+v.number*h.offsetSize)
		v.number = c.Unsigned(h.offsetSize)
		if c.Err == nil {
			section = h.strings
		}
	case formStrAlt, formStrSup:
		if h.supplement != nil {
			section = h.supplement.strings
		}
	}
	return string(elffile.CString(section, v.number, elffile.MaxSymbolName))
}

func (h *header) indexedAddress(index uint64) uint64 {
	c := cursor.At(h.addresses, h.addressesAt+index*h.addressSize)
	return c.Unsigned(h.addressSize)
}
