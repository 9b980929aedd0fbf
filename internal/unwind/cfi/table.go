// Package cfi finds the unwind rule for an address of a file: from its call-frame information, from Go's tables, or from its code.
package cfi

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/objfile/gopcln"
	"github.com/kprof/kprof/internal/unwind"
)

var little = binary.LittleEndian

// Table gives the rules of one file, by virtual address. Use it inside that file's Guard.
// Function may be called from any goroutine, and the other methods from one.
type Table struct {
	file        *elffile.File
	arch        *unwind.Arch
	goFunctions *gopcln.Table
	hasV8       func() bool
	ehFrame     func() *index
	debugFrame  func() *index
	debugFile   *elffile.File // keeps the mapping under debugFrame alive

	pieces map[piece][]inferredRule
	pieceLimits
	inferredRules int // in all pieces
	interpreter   interpreter
	spent         int
}

// Rules are found while samples wait, so a file may have only so many bytes of its programs run. A usual one has 50.
const bytesPerLookup, spareBytes = 4 << 10, 8 << 20

// NewTable returns nil for a file of another architecture. goFunctions may be nil.
// findDebugFile may return nil, and is called only if the file itself has no call-frame information for an address.
func NewTable(file *elffile.File, goFunctions *gopcln.Table, findDebugFile func() *elffile.File) *Table {
	t := &Table{file: file, arch: unwind.ArchOf(file.Class, file.Machine), goFunctions: goFunctions, pieces: map[piece][]inferredRule{}, pieceLimits: pieceLimits{hugeRun: hugeRun, credit: firstCredit}}
	if t.arch == nil {
		return nil
	}
	t.hasV8 = sync.OnceValue(func() bool { return bytes.Contains(file.Raw(file.Section(".dynstr")), []byte("_ZN2v87Isolate")) })
	t.ehFrame = sync.OnceValue(t.indexEHFrame)
	t.debugFrame = sync.OnceValue(func() *index {
		if goFunctions != nil {
			return new(index) // Go's .debug_frame only repeats its own table
		}
		t.debugFile = file
		if file.Section(".debug_frame") == nil {
			t.debugFile = findDebugFile()
		}
		var data []byte
		if t.debugFile != nil {
			data, _ = t.debugFile.Data(t.debugFile.Section(".debug_frame")) // without it, the stack says that it is truncated
		}
		if data == nil {
			t.debugFile = nil
		}
		return scannedIndex(frameSection{data: data, isDebug: true})
	})
	return t
}

// Load does all the opening, unpacking and indexing that later lookups would otherwise do.
func (t *Table) Load() {
	t.hasV8()
	t.ehFrame()
	t.debugFrame()
}

// HasV8 reports whether the file holds or uses V8, all of whose generated and built-in code keeps frame pointers.
func (t *Table) HasV8() bool { return t.hasV8() }

func (t *Table) indexEHFrame() *index {
	if header := t.file.Segment(elf.PT_GNU_EH_FRAME); header != nil {
		if x := linkedIndex(header.Vaddr, t.file.Memory); x != nil {
			return x
		}
	}
	if section := t.file.Section(".eh_frame"); section != nil {
		return scannedIndex(frameSection{data: t.file.Raw(section), address: section.Addr})
	}
	return new(index)
}

func (t *Table) find(address uint64) (function, bool, error) {
	f, found, err := t.ehFrame().find(address)
	if found || err != nil {
		return f, found, err
	}
	other, found, err := t.debugFrame().find(address)
	if !found {
		other.start, other.end = max(other.start, f.start), min(other.end, f.end)
	}
	return other, found, err
}

// Function returns the bounds of the function at an address.
func (t *Table) Function(address uint64) (start, end uint64, ok bool) {
	f, found, _ := t.find(address)
	return f.start, f.end, found
}

// Site returns the rule for a frame, and whether a call precedes it. With an error the result is still usable, and ends the walk.
func (t *Table) Site(frame unwind.Frame) (unwind.Site, error) {
	if frame.IsReturn {
		if root := t.rootAt(frame.Address); root != nil {
			return unwind.Site{Rule: root}, nil
		}
	}
	t.credit, t.refused = min(t.credit+creditPerSite, firstCredit), false
	rule, _, err := t.ruleAt(frame)
	if t.refused {
		err = errors.New("it has no unwind tables, and too much code to analyse while samples wait")
	}
	if rule == unreadAssembly {
		rule = cmp.Or(t.lookAhead(frame), unwind.NoRule)
	}
	if t.arch == unwind.ARM64 && rule.Kind == unwind.Computed && !rule.InGo && !rule.NoRecord && !t.hasSetFP(frame) {
		marked := *rule
		rule, marked.NoRecord = &marked, true
	}
	site := unwind.Site{Rule: rule, AfterClone: !frame.IsReturn && t.isAfterClone(frame.Address)}
	// Go's runtime injects calls to preempt and to panic, so its return addresses need not follow a call instruction.
	if _, inGo := t.goFunction(frame.Instruction()); frame.IsReturn && !inGo {
		site.NoCallBefore = !t.FollowsCall(frame.Address)
	}
	return site, err
}

// SimpleRules fills in the rule for each instruction address from start on.
// The rule is Unknown at an address where a leaf frame and a calling frame would need different ones.
func (t *Table) SimpleRules(start uint64, rules []unwind.SimpleRule) {
	for i := 0; i < len(rules); {
		address := start + uint64(i)
		if end, ok := t.paddingAt(address); ok {
			i += int(min(end-address, uint64(len(rules))))
			continue
		}
		rule, until, _ := t.ruleAt(unwind.Frame{Address: address})
		simple := rule.Simplify(t.arch)
		if until <= address {
			until = address + 1
			if asCaller, _, _ := t.ruleAt(unwind.Frame{Address: address + 1, IsReturn: true}); asCaller.Simplify(t.arch) != simple {
				// An arm64 leaf is never at an odd address, so the rule for a caller is the one that counts.
				simple = unwind.SimpleRule{}
				if t.arch == unwind.ARM64 && address%4 != 0 {
					simple = asCaller.Simplify(t.arch)
				}
			}
		}
		for ; i < len(rules) && start+uint64(i) < until; i++ {
			rules[i] = simple
		}
	}
	// The rule for a return address is kept in the byte before it, which for one that no call pushed belongs to other code.
	for _, address := range t.syntheticReturnsIn(start+1, uint64(len(rules))) {
		i, next := address-start-1, unwind.Frame{Address: address, IsReturn: true}
		rule := t.rootAt(next.Address)
		if t.isSignalReturn(next) {
			rule = signalRule(t.arch)
		}
		if rule == nil {
			continue
		}
		// That byte may be a whole instruction, and so a leaf.
		rules[i] = rule.Simplify(t.arch)
		if t.hasCodeAt(next.Instruction(), "\xc3") {
			rules[i] = unwind.SimpleRule{}
		}
	}
}

// paddingAt spares SimpleRules a guess for each byte between two functions.
func (t *Table) paddingAt(address uint64) (end uint64, ok bool) {
	const maxPadding = 64
	gap, found, err := t.ehFrame().find(address)
	holdsEntry := gap.start <= t.file.Entry && t.file.Entry < gap.end
	return gap.end, !found && err == nil && address < gap.end && gap.end-gap.start <= maxPadding && !holdsEntry
}

// ruleAt returns the rule for a frame, and the address up to which it holds, or zero if it is for this frame alone.
func (t *Table) ruleAt(frame unwind.Frame) (rule *unwind.Rule, until uint64, err error) {
	address := frame.Instruction()
	if f, ok := t.goFunction(address); ok && !t.isSignalReturn(frame) {
		if rule, until, ok := t.goRule(f, address); ok {
			return rule, until, nil
		}
		return unwind.NoRule, f.End, nil
	}

	f, found, err := t.find(address)
	// Some arm64 kernels describe their trampoline as a frame record, which loses the interrupted function.
	if (!found || t.arch == unwind.ARM64 || f.isSignal && frame.IsReturn) && t.isSignalReturn(frame) {
		return signalRule(t.arch), 0, nil
	}
	if found {
		t.spent = max(t.spent-bytesPerLookup, 0)
		cost := len(f.initialProgram.Data) + len(f.program.Data)
		if t.spent+cost > spareBytes {
			return unwind.NoRule, f.end, errors.New("its call-frame programs are far longer than real ones")
		}
		t.spent += cost
		rule, until, err = t.interpreter.ruleAt(f, address)
	}
	switch {
	case err != nil:
		return unwind.NoRule, 0, fmt.Errorf("broken call-frame information: %w", err)
	case !found:
		return t.guess(frame, f.start, f.end), 0, nil
	case rule.CFAExpression != "" && t.arch == unwind.AMD64:
		reduceToSP(rule, frame.Address)
		return rule, 0, nil
	}
	return rule, until, nil
}

func (t *Table) goFunction(address uint64) (gopcln.Func, bool) {
	if t.goFunctions == nil {
		return gopcln.Func{}, false
	}
	return t.goFunctions.Find(address)
}

// reduceToSP rewrites an expression of nothing but sp and pc, as linkers write for the PLT, as sp + offset.
func reduceToSP(rule *unwind.Rule, pc uint64) {
	offsetAt := func(sp uint64) (uint64, bool) {
		var regs unwind.Registers
		regs.Set(unwind.AMD64.SP, sp)
		regs.Set(unwind.AMD64.Return, pc)
		cfa, ok := unwind.Evaluate(rule.CFAExpression, &regs, unwind.Stack{})
		return cfa - sp, ok
	}
	first, ok := offsetAt(0x10000)
	if second, _ := offsetAt(0x2fff8); ok && first == second {
		rule.CFARegister, rule.CFAOffset, rule.CFAExpression = unwind.AMD64.SP, int64(first), ""
	}
}
