package sym

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/symtab/kernel"
	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
	"github.com/kprof/kprof/internal/symtab/kernel/modules"
)

type annotator struct {
	table                               *kernel.Table
	references, addresses, instructions *regexp.Regexp

	seen, missed int
	firstMiss    string
	firstWhy     error
}

// Annotate copies a trace, and appends to each line the modules and source lines of the places in it.
// A line longer than kallsyms.MaxLineLength is only copied.
func Annotate(w io.Writer, table *kernel.Table, trace io.Reader, warn func(format string, args ...any)) error {
	a := annotator{
		table:      table,
		references: regexp.MustCompile(`[A-Za-z_][\w.$]*\+0x[[:xdigit:]]+(?:/0x[[:xdigit:]]+)?(?: \[[\w-]+[] ])?`),
		// Bare addresses count only where they are frames, so that a dump of registers stays as it is.
		addresses: regexp.MustCompile(`(?:\[<|A=|<-|^\s*)(?:0x)?(ff[[:xdigit:]]{14})(?:>\]|\s*$|\s+(?:\*/|ret=))`),
		// A line with one of these marks gives the address of an instruction. Any other line gives a return address.
		instructions: regexp.MustCompile(`\b(?:R?IP|pc) ?:|\bPC is at |\bWARNING: `),
	}
	in, out := bufio.NewReaderSize(text.Decode(trace), kallsyms.MaxLineLength), bufio.NewWriter(w)
	for overlong := false; ; {
		line, err := in.ReadSlice('\n')
		full := errors.Is(err, bufio.ErrBufferFull)
		if full || overlong {
			out.Write(line) //nolint:errcheck // Flush reports it
		} else {
			out.WriteString(a.annotate(string(line))) //nolint:errcheck // Flush reports it
		}
		overlong = full
		if in.Buffered() == 0 { // a live trace must not wait for the buffer to fill
			if err := out.Flush(); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil && !full {
			return fmt.Errorf("read the trace: %w", err)
		}
	}
	if a.seen == 0 {
		warn("the input has no kernel frames, such as vfs_read+0x6c/0xb0, in plain text")
	} else if a.missed > 0 {
		warn("no match for %d of the places in the trace; the first is %s: %v", a.missed, a.firstMiss, a.firstWhy)
	}
	return nil
}

// annotate puts the notes before each line's ending, which from a serial console may be a carriage return alone.
func (a *annotator) annotate(line string) string {
	var out strings.Builder
	for piece := range strings.SplitAfterSeq(line, "\r") {
		content := strings.TrimRight(piece, "\r\n")
		out.WriteString(content + a.notes(content) + piece[len(content):])
	}
	return out.String()
}

// notes returns what to append to a line.
func (a *annotator) notes(line string) string {
	var notes []string
	note := func(place string, matches []match, err error, named bool) {
		a.seen++
		if err == nil {
			notes = append(notes, a.describe(matches, named))
			return
		}
		a.missed++
		a.firstMiss, a.firstWhy = cmp.Or(a.firstMiss, place), cmp.Or(a.firstWhy, err)
	}
	isReturn := !a.instructions.MatchString(line)
	places := a.references.FindAllString(line, -1)
	for _, place := range places {
		matches, err := a.findFrame(place, isReturn)
		note(place, matches, err, false)
	}
	if len(places) == 0 {
		for _, found := range a.addresses.FindAllStringSubmatch(line, -1) {
			addr, _ := parseAddress(found[1])
			matches, err := findAddress(a.table, addr, isReturn)
			note(found[1], matches, err, true)
		}
	}
	if len(notes) == 0 {
		return ""
	}
	return "  # " + text.Printable(strings.Join(notes, "; "))
}

func (a *annotator) findFrame(place string, isReturn bool) ([]match, error) {
	ref, err := parseReference(place)
	if err != nil {
		return nil, err
	}
	ref.isReturn = isReturn
	matches, err := findReference(a.table, ref)
	if isUnknown(err) && ref.module != "" {
		// The module is no longer loaded, but the trace itself names it.
		return []match{{Symbol: kernel.Symbol{Modules: []string{ref.module}, Kind: modules.Loadable}}}, nil
	}
	// The kernel tags the frames of loadable modules, so an untagged one is the image's if it can be.
	inImage := slices.DeleteFunc(slices.Clone(matches), func(m match) bool { return m.Kind == modules.Loadable })
	if ref.module == "" && len(inImage) > 0 {
		return inImage, nil
	}
	return matches, err
}

// describe gives every reading of a place, since static functions may share both name and size.
func (a *annotator) describe(matches []match, named bool) string {
	var readings []string
	for _, m := range matches {
		reading := owner(a.table, m.Symbol)
		if named {
			reading = place(a.table, m) + ": " + reading
		}
		chain := lines(a.table, m)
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
