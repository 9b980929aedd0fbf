package unwind

import "testing"

func TestExpressions(t *testing.T) {
	var regs Registers
	regs.Set(7, 0x1000)
	stack := Stack{Base: 0x1000, Bytes: little.AppendUint64(make([]byte, 8), 0x1122334455667788)}
	for name, c := range map[string]struct {
		code string
		want uint64
	}{
		"register and offset":  {"\x77\x78", 0xff8},
		"behind a pointer":     {"\x77\x08\x06\x23\x08", 0x1122334455667790},
		"part of a word":       {"\x77\x08\x94\x02", 0x7788},
		"signed constant":      {"\x0b\xfe\xff\x35\x1e\x19", 10},
		"order of subtraction": {"\x37\x32\x16\x1c\x1f", 5},
		"rotation":             {"\x31\x32\x33\x17\x13\x13", 3},
		"branch taken":         {"\x34\x31\x28\x01\x00\x35", 4},
		"branch not taken":     {"\x34\x30\x28\x01\x00\x35", 5},
	} {
		if got, ok := Evaluate(c.code, &regs, stack); !ok || got != c.want {
			t.Errorf("%s: got %#x, %v; want %#x", name, got, ok, c.want)
		}
	}
	for name, code := range map[string]string{
		"endless loop": "\x30\x2f\xfd\xff", "unknown register": "\x73\x00", "outside the copy": "\x30\x06", "division by zero": "\x31\x30\x1b", "no operands": "\x22",
	} {
		if got, ok := Evaluate(code, &regs, stack); ok {
			t.Errorf("%s: got %#x", name, got)
		}
	}
}
