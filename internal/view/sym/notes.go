package sym

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/symtab/kernel"
	"github.com/kprof/kprof/internal/symtab/kernel/modules"
)

// notes looks frames up, words what is appended to their lines, and counts those that get nothing.
type notes struct {
	table *kernel.Table

	seen, missed, undecided, assumed        int
	firstMiss, firstUndecided, firstAssumed string
	firstWhy                                error
}

// countAssumed takes a stack that is about to be given to the kernel for its names alone.
func (n *notes) countAssumed(frames []*frame) {
	if !slices.ContainsFunc(frames, func(f *frame) bool { return f.side == kernelSide }) {
		n.assumed += len(frames)
		n.firstAssumed = cmp.Or(n.firstAssumed, frames[0].text)
	}
}

// ofLine returns what to append to a line.
func (n *notes) ofLine(l line) string {
	var notes []string
	var last string
	hasPlaces := slices.ContainsFunc(l.frames, func(f *frame) bool { return f.ref.size != 0 })
	for _, f := range l.frames {
		if f.side == unproven && n.allMatch([]*frame{f}) {
			n.undecided++
			n.firstUndecided = cmp.Or(n.firstUndecided, f.text)
		}
		if f.side != kernelSide || f.needsMatch && !n.allMatch([]*frame{f}) {
			continue
		}
		n.seen++
		matches, err := n.findInKernel(f)
		if err != nil {
			// The place beside a bare name says better whether the trace is of this kernel.
			if f.hasOffset || !hasPlaces {
				n.missed++
				n.firstMiss, n.firstWhy = cmp.Or(n.firstMiss, f.text), cmp.Or(n.firstWhy, err)
			}
			continue
		}
		note := n.describe(matches, f.ref.name == "")
		// A folded stack gets a note where it enters each module.
		if l.folded && note == last {
			continue
		}
		last = note
		if f.ref.name != "" && len(l.frames) > 1 && (!f.hasOffset || l.folded) {
			note = f.ref.name + ": " + note
		}
		notes = append(notes, note)
	}
	if len(notes) == 0 {
		return ""
	}
	return "  # " + text.Printable(strings.Join(notes, "; "))
}

func (n *notes) summarize(warn func(format string, args ...any)) {
	if n.undecided > 0 {
		warn("no note for %d of the frames, since their stacks do not show whether they are the kernel's; the first is %s; print whole stacks, or look it up with kprof sym NAME",
			n.undecided, n.firstUndecided)
	} else if n.seen == 0 {
		warn("the input has no kernel frames, such as vfs_read+0x6c/0xb0, in plain text")
	}
	if n.assumed > 0 {
		warn("%d of the frames are taken for the kernel's by their names alone, so their notes are wrong if they are a program's; the first is %s; print whole stacks, or addresses",
			n.assumed, n.firstAssumed)
	}
	if n.missed > 0 {
		warn("no match for %d of the places in the trace; the first is %s: %v", n.missed, n.firstMiss, n.firstWhy)
	}
}

// allMatch reports whether the kernel has each of the frames, and none is marked as a program's.
func (n *notes) allMatch(frames []*frame) bool {
	return !slices.ContainsFunc(frames, func(f *frame) bool {
		if f.side == userSide || f.side == kernelSide && !f.needsMatch {
			return f.side == userSide
		}
		_, err := n.find(f)
		return err != nil
	})
}

// findInKernel is for a frame that is known to be the kernel's.
func (n *notes) findInKernel(f *frame) ([]match, error) {
	matches, err := n.find(f)
	if isUnknown(err) && f.ref.module != "" {
		// The module is no longer loaded, but the trace itself names it.
		return []match{{Symbol: kernel.Symbol{Modules: []string{f.ref.module}, Kind: modules.Loadable}}}, nil
	}
	// An address picks among equal names, if it is of this boot.
	if f.address != 0 && len(matches) > 1 {
		matches = narrow(matches, func(m match) bool { return m.Start <= f.address && f.address <= m.End })
	}
	// Where the kernel prints a size it also tags the frames of loadable modules, so an untagged one is the image's if it can be.
	if f.ref.size != 0 && f.ref.module == "" {
		matches = narrow(matches, func(m match) bool { return m.Kind != modules.Loadable })
	}
	return matches, err
}

// narrow keeps the matches that pass a test, or all of them if none does.
func narrow(matches []match, keep func(match) bool) []match {
	if kept := slices.DeleteFunc(slices.Clone(matches), func(m match) bool { return !keep(m) }); len(kept) > 0 {
		return kept
	}
	return matches
}

func (n *notes) find(f *frame) ([]match, error) {
	if f.ref.name == "" && f.address != 0 {
		return findAddress(n.table, f.address, f.ref.isReturn)
	}
	matches, err := findReference(n.table, f.ref)
	if !f.hasOffset {
		for i := range matches {
			matches[i].addr = 0 // a bare name has no line
		}
	}
	return matches, err
}

// describe gives every reading of a place, since static functions may share both name and size.
func (n *notes) describe(matches []match, named bool) string {
	var readings []string
	for _, m := range matches {
		reading := owner(n.table, m.Symbol)
		if named {
			reading = place(n.table, m) + ": " + reading
		}
		chain := lines(n.table, m)
		for i, line := range chain {
			switch {
			case i > 0:
				reading += fmt.Sprintf(" %s%s at %s:%d", inlinedBy, line.Function, line.File, line.Line)
			case len(chain) > 1:
				reading += fmt.Sprintf(" at %s:%d in %s", line.File, line.Line, line.Function)
			default:
				reading += fmt.Sprintf(" at %s:%d", line.File, line.Line)
			}
		}
		if !slices.Contains(readings, reading) {
			readings = append(readings, reading)
		}
	}
	return strings.Join(readings, " or ")
}
