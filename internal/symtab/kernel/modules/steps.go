package modules

import (
	"strings"

	"github.com/kprof/kprof/internal/symtab/kernel/srcindex"
)

// A step leads from one anchor's file to the next one's. An anchor is a function whose name alone gives its file.
type step uint8

const (
	stepNone     step = iota // the function is not an anchor
	stepSameFile             // to the same file
	stepNear                 // to another file of the same subsystem
	stepAhead                // to a subsystem that is linked later, under the same top folder
	stepFarAhead             // to one that is linked later, under another top folder
	stepBack                 // to a subsystem that is linked earlier, under the same top folder
	stepFarBack              // to one that is linked earlier, under another top folder
)

// classifySteps returns the step that leads to each function.
func classifySteps(index *srcindex.Index, e *evidence) []step {
	homes := findHomes(index, e)
	steps := make([]step, len(e.anchors))
	var before srcindex.File
	for i, file := range e.anchors {
		if file == 0 {
			continue
		}
		steps[i] = stepSameFile
		if file != before && before != 0 {
			steps[i] = stepBetween(homes, subsystemOf(index.Dir(before)), subsystemOf(index.Dir(file)))
		}
		before = file
	}
	return steps
}

func stepBetween(homes map[string]stretch, from, to string) step {
	if from == to {
		return stepNear
	}
	fromTop, _, _ := strings.Cut(from, "/")
	toTop, _, _ := strings.Cut(to, "/")
	switch ahead := homes[from].start < homes[to].start; {
	case ahead && fromTop == toTop:
		return stepAhead
	case ahead:
		return stepFarAhead
	case fromTop == toTop:
		return stepBack
	}
	return stepFarBack
}

// A stretch is consecutive anchors of one subsystem. It starts at the position of a function.
type stretch struct{ start, anchors int }

// findHomes returns each subsystem's longest stretch. These show the order in which this kernel links its subsystems.
func findHomes(index *srcindex.Index, e *evidence) map[string]stretch {
	homes := map[string]stretch{}
	var current stretch
	var subsystem string
	var before srcindex.File
	finish := func() {
		if current.anchors > homes[subsystem].anchors {
			homes[subsystem] = current
		}
	}
	for i, file := range e.anchors {
		if file == 0 {
			continue
		}
		if file != before {
			if next := subsystemOf(index.Dir(file)); next != subsystem {
				finish()
				subsystem, current = next, stretch{start: i}
			}
		}
		before = file
		current.anchors++
	}
	finish()
	return homes
}
