// Package doctor says what works on this machine, and how to fix what does not.
package doctor

import (
	"fmt"
	"io"

	"github.com/kprof/kprof/internal/base/text"
)

// Verdict is how much a finding matters.
type Verdict string

// The verdicts.
const (
	OK      Verdict = "ok"
	Limited Verdict = "note" // kprof records, but knows less
	Broken  Verdict = "FAIL" // kprof cannot record
)

// Finding is the result of one check.
type Finding struct {
	Verdict       Verdict
	Topic, Detail string
	Fix           string
}

// Write prints findings, and returns whether kprof can record.
func Write(w io.Writer, findings []Finding) (canRecord bool) {
	canRecord = true
	for _, f := range findings {
		fmt.Fprintf(w, "%-4s  %-19s  %s\n", f.Verdict, f.Topic, text.Printable(f.Detail))
		if f.Verdict != OK && f.Fix != "" {
			fmt.Fprintf(w, "%27s%s\n", "", "Fix: "+text.Printable(f.Fix))
		}
		canRecord = canRecord && f.Verdict != Broken
	}
	return canRecord
}
