package cfi

import (
	"bytes"
	"sort"

	"github.com/kprof/kprof/internal/unwind"
)

const (
	// Code without a table is analysed a piece at a time, with a margin on both sides for the functions that reach into it.
	pieceSize, pieceMargin = 32 << 10, 16 << 10
	maxInferredRules       = 1 << 18 // for each file; real code has one in about 50 bytes

	// A browser has 200 MB of code with no table, and nearly each frame of its stacks would need a new piece.
	// So in a run of more than this many bytes, a piece reaches only from one prologue to the next.
	hugeRun = 2 << 20

	// A megabyte takes 0.1 s to analyse. A file may have this many bytes analysed at once, and earns more with each frame.
	firstCredit, creditPerSite = 8 << 20, 2 << 10
)

// piece is a range of code that is analysed together.
type piece struct{ start, end uint64 }

// pieceLimits bounds the time that a file's code is analysed for.
type pieceLimits struct {
	hugeRun uint64
	credit  int  // in bytes
	refused bool // a piece was wanted, and there was no credit
	// SimpleRules asks about each byte in turn, and a search for prologues can cover tens of kilobytes.
	lastSearch prologueSearch
}

// prologueSearch is an answer of prologuesAround, which holds for every offset between the two prologues.
type prologueSearch struct {
	in            piece
	before, after int
}

// inferred returns the rule that the code of an address's own function shows, or nil. The code without a table runs from start to end.
func (t *Table) inferred(address, start, end uint64) *unwind.Rule {
	segment := t.file.SegmentAt(address)
	if segment == nil {
		return nil
	}
	p := t.pieceAt(address, piece{max(start, segment.Vaddr), min(end, segment.Vaddr+segment.Filesz)})
	rules, known := t.pieces[p]
	if !known {
		t.refused = t.credit <= 0
		if t.refused {
			return nil
		}
		if t.inferredRules > maxInferredRules {
			t.pieces, t.inferredRules = map[piece][]inferredRule{}, 0
		}
		code := t.codeOf(p)
		rules = inferRules(t.arch, code, p.start, t.file.Entry)
		t.pieces[p], t.inferredRules, t.credit = rules, t.inferredRules+len(rules), t.credit-len(code)
	}
	if after := sort.Search(len(rules), func(i int) bool { return rules[i].from > address }); after > 0 {
		return rules[after-1].rule
	}
	return nil
}

func (t *Table) codeOf(p piece) []byte {
	code := t.file.Memory(p.start)
	return code[:min(uint64(len(code)), p.end-p.start)]
}

// pieceAt chooses the piece for an address in a run of code with no table.
func (t *Table) pieceAt(address uint64, run piece) piece {
	aligned := max(run.start, address&^(pieceSize-1))
	wide := piece{start: aligned - min(aligned-run.start, pieceMargin)}
	wide.end = min(run.end, wide.start+pieceSize+2*pieceMargin)
	code := t.codeOf(wide)
	if run.end-run.start <= t.hugeRun || address-wide.start >= uint64(len(code)) {
		return wide
	}
	last, offset := &t.lastSearch, int(address-wide.start)
	if last.in != wide || offset < last.before || last.after >= 0 && offset >= last.after {
		last.in = wide
		last.before, last.after = t.prologuesAround(code, offset)
	}
	if last.before < 0 || last.after < 0 {
		return wide
	}
	return piece{wide.start + uint64(last.before), wide.start + uint64(last.after)}
}

// prologuesAround finds the last push of a frame record at or before an offset, and the first after it. It gives -1 for none.
func (t *Table) prologuesAround(code []byte, offset int) (before, after int) {
	if t.arch == unwind.AMD64 {
		before = bytes.LastIndex(code[:min(offset+len(pushFrame), len(code))], []byte(pushFrame))
		if after = bytes.Index(code[offset+1:], []byte(pushFrame)); after >= 0 {
			after += offset + 1
		}
		return before, after
	}
	for before = offset &^ 3; before >= 0 && !isPushOfRecord(code[before:]); {
		before -= 4
	}
	for after = offset&^3 + 4; after < len(code); after += 4 {
		if isPushOfRecord(code[after:]) {
			return max(before, -1), after
		}
	}
	return max(before, -1), -1
}
