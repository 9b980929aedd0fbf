package gopcln

import (
	"math"

	"github.com/kprof/kprof/internal/objfile/source"
)

const (
	inlineIndexTable = 2
	inlineTreeData   = 3
	maxInlineDepth   = 256
)

type inlinedCall struct {
	name, callSite uint32
	startLine      int
}

// Lines returns the lines of an address, innermost first.
func (f Func) Lines(address uint64) []source.Line {
	var lines []source.Line
	add := func(function string, startLine int) {
		file, line := f.place(address)
		lines = append(lines, source.Line{Function: function, File: file, Line: line, StartLine: startLine})
	}
	for f.table.funcData != 0 && len(lines) < maxInlineDepth {
		index := f.inlineIndex(address)
		call, ok := f.inlinedCall(f.table.funcData, index)
		if !ok {
			break
		}
		add(f.table.name(call.name), call.startLine)
		address = f.Start + uint64(call.callSite)
	}
	startLine := 0
	if f.table.hasStartLine {
		startLine = int(f.word(fieldStartLine))
	}
	add(f.Name(), startLine)
	return lines
}

func (f Func) inlineIndex(address uint64) int32 {
	if f.word(fieldTableCount) <= inlineIndexTable {
		return -1
	}
	index, _, _ := f.valueAt(f.word(f.flagsField()+1+inlineIndexTable), address)
	return index
}

func (f Func) inlineTree() (offset uint32, ok bool) {
	offset = f.word(f.flagsField() + 1 + uint64(f.word(fieldTableCount)) + inlineTreeData)
	return offset, f.word(f.flagsField())>>24 > inlineTreeData && offset != math.MaxUint32
}

func (f Func) inlinedCall(funcData uint64, index int32) (call inlinedCall, ok bool) {
	tree, ok := f.inlineTree()
	if !ok || index < 0 {
		return call, false
	}
	t := f.table
	data := t.file.Memory(funcData + uint64(tree))
	if t.hasStartLine {
		data = from(data, 16*uint64(index))
		call = inlinedCall{uint32At(data, 4), uint32At(data, 8), int(uint32At(data, 12))}
	} else {
		data = from(data, 20*uint64(index))
		call = inlinedCall{name: uint32At(data, 12), callSite: uint32At(data, 16)}
	}
	startsName := call.name > 0 && int(call.name) < len(t.names) && t.names[call.name-1] == 0
	return call, startsName && uint64(call.callSite) < f.End-f.Start
}

// findFuncData finds the base of the function data, whose field in runtime.moduledata differs between Go releases.
// It tries the candidates, and takes the one under which the first inlined calls are well formed.
func (t *Table) findFuncData(module []byte) {
	const witnesses = 16
	var callers []Func
	for i := 0; i < t.count && len(callers) < witnesses; i++ {
		if _, ok := t.function(i).inlineTree(); ok {
			callers = append(callers, t.function(i))
		}
	}
	for word := firstFuncDataWord; word < moduleDataWords; word++ {
		address, sensible := little.Uint64(module[8*word:]), 0
		for _, caller := range callers {
			if _, ok := caller.inlinedCall(address, 0); ok {
				sensible++
			}
		}
		if sensible > len(callers)*3/4 {
			t.funcData = address
			return
		}
	}
}
