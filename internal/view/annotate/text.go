package annotate

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/wording"
)

// Listing is everything that is shown.
type Listing struct {
	Set       *stacks.Set
	Value     stacks.Value
	Functions []*Function
	// Others are further functions of that name, which were not disassembled.
	Others []*Function
}

// Style shapes the text.
type Style struct {
	// Around is how many instructions are kept on each side of one that has a share. If it is negative, all are.
	Around int
	Width  int // 0 for no limit
	Colour bool
}

const (
	hottestRows = 5
	// An instruction with these shares is coloured.
	warmShare, hotShare = 0.005, 0.05

	bold, faint, red, green = "1", "2", "31", "32"
)

type printer struct {
	out *bufio.Writer
	*Listing
	Style
}

// Write prints the listing as text.
func (l *Listing) Write(w io.Writer, style Style) error {
	p := printer{bufio.NewWriter(w), l, style}
	p.wrap(" · ", append(wording.Header(&l.Set.About), wording.Headline(l.Set, l.Value))...)
	for _, warning := range wording.Warnings(&l.Set.About) {
		p.say("Warning: " + warning)
	}
	for _, note := range l.Set.Notes(l.Value) {
		p.say("Note: " + note)
	}
	for _, f := range l.Functions {
		p.function(f)
	}
	fmt.Fprintln(p.out)
	if len(l.Others) > 0 {
		p.say(fmt.Sprintf("Not shown: %d more, the first being %s; -n 0 shows all.", len(l.Others), l.Others[0].title()))
	}
	p.say("SELF is a share of the function's self. CALLS, what ran or waited below an instruction, is a share of its total.")
	return p.out.Flush()
}

func (p printer) wrap(separator string, parts ...string) {
	for _, line := range text.Wrap(parts, separator, cmp.Or(p.Width, 1<<30)) {
		fmt.Fprintln(p.out, line)
	}
}

func (p printer) say(sentence string) { p.wrap(" ", strings.Fields(sentence)...) }

// line clips a line to the terminal, and styles it.
func (p printer) line(style, s string) {
	if p.Width > 0 {
		s = text.Clip(s, p.Width)
	}
	if p.Colour && style != "" {
		s = "\x1b[" + style + "m" + s + "\x1b[0m"
	}
	fmt.Fprintln(p.out, s)
}

func (f *Function) title() string {
	home := "[" + strings.Trim(f.Home, "[]") + "]"
	if f.InlinedIn != "" {
		return f.Name + ", inlined in " + f.InlinedIn + " " + home
	}
	return f.Name + " " + home
}

func (p printer) function(f *Function) {
	fmt.Fprintln(p.out)
	p.line(bold, f.title())
	amount := func(name string, w stacks.Weight) string {
		s := fmt.Sprintf("%s %s (%s", name, wording.Amount(p.Set.Measure(p.Value), float64(p.Value.Of(w))), wording.Percent(p.Set.Share(p.Value, w)))
		if samples := p.Value.Keep(w).Samples; samples > 0 {
			s += ", " + wording.Count(samples, "sample")
		}
		return s + ")"
	}
	summary := []string{amount("self", f.Self), amount("total", f.Total)}
	if hottest := p.hottest(f); hottest != "" {
		summary = append(summary, hottest)
	}
	p.wrap(" · ", summary...)
	for i, part := range f.Parts {
		if i > 0 {
			fmt.Fprintln(p.out)
		}
		if part.hasOnlyLines() {
			p.lines(f, part)
			continue
		}
		p.wrap(" · ", part.describe()...)
		if part.Missing != nil {
			p.say("No code: " + text.Printable(part.Missing.Error()) + ".")
		}
		for _, note := range part.Notes {
			p.say("Note: " + note + ".")
		}
		fmt.Fprintln(p.out)
		p.rows(f, part)
	}
}

// hottest lists the offsets with the most self, so that they can be searched for in a long listing.
func (p printer) hottest(f *Function) string {
	type entry struct {
		place string
		self  int64
	}
	var entries []entry
	for i, part := range f.Parts {
		for _, row := range part.Rows {
			switch {
			case row.Self <= 0:
			case part.hasOnlyLines():
				entries = append(entries, entry{part.fileAndLine(row.Address), row.Self})
			case i == 0:
				entries = append(entries, entry{part.offset(row.Address), row.Self})
			default:
				entries = append(entries, entry{".cold" + part.offset(row.Address), row.Self})
			}
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(b.self, a.self) })
	var listed []string
	for _, e := range entries[:min(len(entries), hottestRows)] {
		listed = append(listed, e.place+" "+wording.Percent(shareOf(e.self, p.Value.Of(f.Self))))
	}
	if listed == nil {
		return ""
	}
	return "hottest " + strings.Join(listed, ", ")
}

func shareOf(part, whole int64) float64 { return float64(part) / float64(max(whole, 1)) }

func (part *Part) describe() []string {
	details := []string{text.Printable(symtab.Signature(part.Symbol))}
	if part.Size != 0 {
		details[0] += fmt.Sprintf(" at %#x, %s", part.Start, wording.Count(int64(min(part.Size, 1<<62)), "byte"))
	}
	switch {
	case part.Code != nil && part.Code.Unpatched:
		details = append(details, "code from "+text.Printable(part.Code.From)+", before the kernel patched it")
	case part.Code != nil:
		details = append(details, "code from "+text.Printable(part.Code.From))
	case part.Kind == schema.KindUser:
		details = append(details, "in "+text.Printable(part.Mapping.File))
	}
	return details
}
