package hotspot

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/objfile/source"
)

const (
	// Longer names are cut.
	maxName = 1024
	// A class file allows 64 KiB of bytecode, and so this many lines. An entry of the table takes at most 11 bytes.
	maxLines     = 1 << 16
	hasLineTable = 1
)

// class is what kprof keeps of a constant pool and the class that it belongs to.
type class struct {
	proof
	name, file string
	constants  extent
}

// method is what kprof keeps of a Method.
type method struct {
	proof
	class    *class
	name     string
	bytecode extent     // empty for a native method
	lines    []lineFrom // in the order of the bytecode
	places   map[int]*Place
}

// lineFrom says that a line of source begins at a bytecode index.
type lineFrom struct{ index, line int32 }

// methodAt returns nil if there is no Method at an address.
func (vm *VM) methodAt(address uint64) *method {
	if m := vm.methods[address]; m != nil && vm.rely(&m.class.proof) && vm.rely(&m.proof) {
		return m
	}
	if address == 0 || address%8 != 0 {
		return nil
	}
	l, m := &vm.method, &method{proof: proof{extent: extent{address, address + 1}}}
	body := vm.witnessed(&m.proof, address, l.body)
	vm.witness(&m.proof, body+l.pool.offset, l.pool.size)
	if m.class = vm.classOf(vm.get(body, l.pool)); m.class == nil {
		return nil
	}
	// The sizes and the name's index lie together, but so do flags that change as the method runs.
	codeSize, end := vm.witnessed(&m.proof, body, l.codeSize), body+8*vm.get(body, l.words)
	name := vm.constant(&m.proof, m.class, vm.witnessed(&m.proof, body, l.name))
	m.name, m.bytecode = m.class.name+"."+name, extent{body + l.bodySize, body + l.bodySize + codeSize}
	if name == "" || m.bytecode.end > end {
		return nil
	}
	if vm.get(body, l.flags)&hasLineTable != 0 {
		table := stream{bytes: vm.bytes(m.bytecode.end, min(end-m.bytecode.end, 11*maxLines)), skipsZero: vm.skipsZero()}
		m.lines = table.lines()
		vm.witness(&m.proof, m.bytecode.end, uint64(min(table.at, maxName)))
	}
	if vm.failed {
		return nil
	}
	vm.methods[address], vm.cached = m, vm.cached+entrySize+len(m.name)+len(m.bytes)+8*len(m.lines)
	vm.rely(&m.proof)
	return m
}

func (vm *VM) classOf(pool uint64) *class {
	if c := vm.classes[pool]; c != nil && vm.rely(&c.proof) {
		return c
	}
	l, c := &vm.class, &class{proof: proof{extent: extent{pool, pool + 1}}}
	holder := vm.witnessed(&c.proof, pool, l.holder)
	c.name = className(vm.symbolAt(&c.proof, holder+l.name.offset))
	c.constants = extent{pool + l.poolSize, pool + l.poolSize + 8*vm.get(pool, l.poolLength)}
	if c.name == "" || vm.failed {
		return nil
	}
	c.file = vm.constant(new(proof), c, vm.get(pool, l.fileInPool)|vm.get(holder, l.fileInClass))
	if vm.failed {
		return nil
	}
	vm.classes[pool], vm.cached = c, vm.cached+entrySize+2*len(c.name)+len(c.file)
	vm.rely(&c.proof)
	return c
}

// className turns a class's name in the JVM into its name in Java. The address that ends
// a hidden class's name, such as a lambda's, is left out, so that the name is the same in every run.
func className(internal string) string {
	name, _, _ := strings.Cut(internal, "+0x")
	return strings.ReplaceAll(name, "/", ".")
}

// constant returns a name from a class's constant pool, or "".
func (vm *VM) constant(p *proof, c *class, index uint64) string {
	if slot := c.constants.start + 8*index; index != 0 && c.constants.contains(slot) {
		return vm.symbolAt(p, slot)
	}
	return ""
}

// symbolAt returns the text of the Symbol that a word points to. A freed Symbol's address is soon another's, so the text is proof too.
func (vm *VM) symbolAt(p *proof, pointer uint64) string {
	symbol := vm.witnessed(p, pointer, field{size: 8})
	text, size := symbol+vm.symbol.text.offset, min(vm.get(symbol, vm.symbol.length), maxName)
	vm.witness(p, text, size)
	return strings.ToValidUTF8(string(vm.bytes(text, size)), "\uFFFD")
}

// noIndex stands for a place in a method that is not known. The JVM's own -1 is the method's entry.
const noIndex = -2

// lineAt returns the place of a bytecode index in the source.
func (m *method) lineAt(index int) source.Line {
	line := source.Line{Function: m.name, File: m.class.file}
	if len(m.lines) == 0 {
		return line
	}
	line.StartLine = int(m.lines[0].line)
	if index != noIndex {
		i, exact := slices.BinarySearchFunc(m.lines, index, func(l lineFrom, index int) int { return cmp.Compare(int(l.index), index) })
		if !exact {
			i = max(i-1, 0)
		}
		line.Line = int(m.lines[i].line)
	}
	return line
}

// placeAt returns the Place of an interpreted frame.
func (vm *VM) placeAt(m *method, index int) *Place {
	if m.places[index] == nil {
		if m.places == nil {
			m.places = map[int]*Place{}
		}
		m.places[index] = vm.place(m.lineAt(index))
	}
	return m.places[index]
}
