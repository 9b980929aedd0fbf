package annotate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/objfile/disasm"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab"
	"github.com/kprof/kprof/internal/symtab/code"
)

// Row is an instruction. Where there is no code it is only an address, and has no Bytes.
type Row struct {
	disasm.Instruction
	Amounts
	// IsReturn says of a row with no code that its address is the one after the call that is meant.
	IsReturn bool
	// TargetName is symbol or symbol+0xOFF. Unlinked says that Target is not yet filled in, and Local that it is in this part.
	TargetName      string
	Unlinked, Local bool
	IsJumpedTo      bool
	Lines           []symtab.Line // innermost first, with demangled names
	Source          string        // the text of the innermost line
}

// Finder is a *code.Finder.
type Finder interface {
	Find(*code.Function) (*code.Code, error)
}

// Disassemble fills in the rows of each part. A part whose code is not found gets a row for each address that was sampled.
func (f *Function) Disassemble(finder Finder, sources *Sources) {
	for _, p := range f.Parts {
		spots := slices.SortedFunc(maps.Keys(p.amounts), func(a, b spot) int {
			return cmp.Or(cmp.Compare(a.instruction(), b.instruction()), cmp.Compare(a.address, b.address))
		})
		if p.Size == 0 {
			p.Start = spots[0].instruction()
		}
		if p.hasOnlyLines() {
			p.Missing = errOnlyLines
		} else if p.Code, p.Missing = finder.Find(&p.Function); p.Code != nil {
			p.Start, p.Size = p.Code.Start, cmp.Or(p.Size, uint64(len(p.Code.Bytes)))
			p.decode(spots)
		}
		p.weighRows(spots)
		p.trimPadding()
		if f.InlinedIn != "" {
			p.keepInlined(f.Name)
		}
		p.addSources(sources)
	}
}

func (p *Part) decode(spots []spot) {
	var starts []uint64
	for _, at := range spots {
		// A kernel's patches may move the ends of instructions. Another tool may put a caller one byte before its return address.
		if !p.Code.Unpatched && !at.isReturn {
			starts = append(starts, at.address)
		}
	}
	instructions := disasm.Decode(p.Code.Machine, p.Code.Bytes, p.Start, starts)
	p.Rows = make([]Row, len(instructions))
	for i, in := range instructions {
		p.Rows[i] = Row{Instruction: in, Lines: known(p.Code.Lines(in.Address))}
	}
	for i := range p.Rows {
		row := &p.Rows[i]
		target := p.Code.Target(&row.Instruction)
		row.Unlinked = target.Unlinked
		if row.HasTarget && !target.Unlinked && row.Target-p.Start < uint64(len(p.Code.Bytes)) {
			target = code.Target{Symbol: p.Symbol, Offset: row.Target - p.Start}
			row.Local = row.Flow == disasm.Jump || row.Flow == disasm.Branch
		}
		row.TargetName = spell(target.Symbol)
		if target.Offset != 0 && target.Symbol != "" {
			row.TargetName += fmt.Sprintf("%+#x", int64(target.Offset))
		}
		row.Local = row.Local && row.Direct
		if row.Local {
			p.rowAt(row.Target).IsJumpedTo = true
		}
	}
}

// spell demangles a target's symbol. It keeps a suffix such as .cold, since the offset counts from that symbol.
func spell(symbol string) string {
	bare := strings.TrimSuffix(symbol, code.GOTSuffix)
	name := symtab.FunctionName(bare)
	if strings.HasPrefix(bare, name+".") {
		name = bare
	} else {
		name += bare[len(withoutCold(bare)):]
	}
	return text.Printable(name + symbol[len(bare):])
}

// known keeps the lines that have a number, and demangles their functions.
func known(lines []symtab.Line) (clean []symtab.Line) {
	for _, line := range lines {
		if line.Line != 0 {
			clean = append(clean, symtab.Line{Function: text.Printable(symtab.FunctionName(line.Function)), File: line.File, Line: line.Line})
		}
	}
	return clean
}

// rowAt returns the instruction that holds an address, or nil.
func (p *Part) rowAt(address uint64) *Row {
	i := sort.Search(len(p.Rows), func(i int) bool { return p.Rows[i].End() > address })
	if i == len(p.Rows) || p.Rows[i].Address > address {
		return nil
	}
	return &p.Rows[i]
}

// weighRows gives each spot's amounts to its instruction, or else to a row of its own.
func (p *Part) weighRows(spots []spot) {
	var bare []Row
	inside := 0
	for _, at := range spots {
		row := p.rowAt(at.instruction())
		switch {
		case row == nil:
			bare = append(bare, Row{Instruction: disasm.Instruction{Address: at.address}, IsReturn: at.isReturn})
			row = &bare[len(bare)-1]
		case !at.isReturn && row.Address != at.address:
			inside++
		case at.isReturn && p.Kind == schema.KindUser && row.End() == at.address && row.Flow != disasm.Call && row.Flow != disasm.Unknown:
			// No call comes before it, so a signal stopped the code here.
			row = cmp.Or(p.rowAt(at.address), row)
		}
		row.add(*p.amounts[at])
		if row.Lines == nil {
			row.Lines = known(at.lines)
		}
	}
	if inside > 0 {
		p.Notes = append(p.Notes, fmt.Sprintf("%d of the sampled addresses lie inside an instruction, so other code ran there; they count for that instruction", inside))
	}
	p.Rows = append(p.Rows, bare...)
	slices.SortStableFunc(p.Rows, func(a, b Row) int { return cmp.Compare(a.Address, b.Address) })
}

// trimPadding drops the filling after the last instruction, since a kernel function's size reaches to the next symbol.
func (p *Part) trimPadding() {
	for len(p.Rows) > 1 {
		last := &p.Rows[len(p.Rows)-1]
		if !last.IsPadding() || last.Amounts != (Amounts{}) || last.IsJumpedTo {
			break
		}
		p.Rows = p.Rows[:len(p.Rows)-1]
	}
}

// keepInlined leaves only the instructions that came from an inlined function.
func (p *Part) keepInlined(name string) {
	name = symtab.FunctionName(name)
	p.Rows = slices.DeleteFunc(p.Rows, func(row Row) bool {
		return row.Amounts == Amounts{} && !slices.ContainsFunc(row.Lines, func(l symtab.Line) bool { return l.Function == name })
	})
}
