package folded

import (
	"strings"

	"github.com/kprof/kprof/internal/schema"
)

// dialect is what a file as a whole says of how to read its lines. No tool writes a header.
type dialect struct {
	marksKernel  bool // kernel frames end in _[k], so all others are user code
	namesModules bool // kprof wrote it, so a kernel frame with no module is the core's
	hasProcesses bool // a line's first word is no frame
	hasPIDs      bool // and it ends in -PID or -PID/TID, as from stackcollapse-perf.pl --pid or --tid
	// These say whether some lines end in the state of a wait and some do not, and whether some end in the scheduler or have a waker.
	hasWaits, hasOthers, seemsToWait bool
}

func findDialect(rows []row, words []word) (d dialect) {
	hasKernel := false
	for i := range words {
		w := &words[i]
		d.marksKernel = d.marksKernel || w.mark == 'k'
		d.namesModules = d.namesModules || w.mark == 'k' && w.home != "" || w.role == roleLink || w.role == roleState || schema.IsHandOver(w.name)
		d.seemsToWait = d.seemsToWait || w.role == roleToWaker || w.mark == 'w'
		hasKernel = hasKernel || w.mark == 'k' || w.role == roleToKernel || isKernelEntry(w.name)
	}
	roots, votes := map[uint32]bool{}, map[[2]uint32]int{}
	asleep := 0
	for _, row := range rows {
		if len(row.words) == 0 {
			continue
		}
		leaf := &words[row.words[len(row.words)-1]]
		d.hasWaits = d.hasWaits || leaf.role == roleState
		d.hasOthers = d.hasOthers || leaf.role != roleState
		if plain, _, _ := strings.Cut(leaf.name, "."); schema.IsScheduler(plain) {
			asleep++
		}
		roots[row.words[0]] = true
		if len(row.words) > 1 {
			votes[[2]uint32(row.words)]++
		}
	}
	d.seemsToWait = d.seemsToWait || asleep > len(rows)/2

	var forProcess, forCode int
	for pair, lines := range votes {
		if root := &words[pair[0]]; startsWithProcess(root, &words[pair[1]]) {
			forProcess += lines
		} else if root.looksLikeCode() || root.role == roleProcess || root.role == roleThread {
			forCode += lines
		}
	}
	d.hasPIDs = allHavePIDs(roots, words)
	d.hasProcesses = d.namesModules || d.hasPIDs || forProcess > forCode || forCode == 0 && hasKernel
	return d
}

// startsWithProcess reports whether a line's second word is where stacks begin, so that its first must be something else.
func startsWithProcess(first, second *word) bool {
	if first.role != roleCode || first.mark != 0 || first.isOutermost() {
		return false
	}
	return second.isOutermost() || !first.looksLikeCode() && (second.name == "main" || second.name == "[unknown]" || strings.Contains(second.name, "+0x"))
}

// allHavePIDs takes small numbers, such as that of worker-1, for parts of names.
func allHavePIDs(roots map[uint32]bool, words []word) bool {
	convincing := false
	for root := range roots {
		parts := patterns().perfRoot.FindStringSubmatch(words[root].name)
		if parts == nil {
			return false
		}
		convincing = convincing || parts[3] != "" || parseID(parts[2]) >= 100
	}
	return convincing
}
