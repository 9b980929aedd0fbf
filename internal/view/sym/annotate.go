package sym

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/symtab/kernel"
	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
)

// A stack is held back until it ends, since its last frames tell which of them are the kernel's.
// One that passes a limit is decided in parts.
const (
	maxHeldLines = 1 << 16
	maxHeldBytes = 16 << 20
	// maxTreeFrames counts a frame of a call graph once for each path through it.
	maxTreeFrames = 1 << 20
)

// line is one line of a trace, and the frames in it.
type line struct {
	text, ending string
	frames       []*frame
	folded       bool
}

// annotator reads lines, and writes each once the sides of its frames are decided.
type annotator struct {
	*patterns
	notes
	out *bufio.Writer

	held []line
	// undecidedLines counts the lines since the last decision, held or not.
	undecidedLines, heldBytes int
	stacks                    stackReader
	tree                      treeReader
	// afterFrame says that the last line was a frame with an address, and inUserTrace that ftrace has announced user frames.
	afterFrame, inUserTrace bool
}

// Annotate copies a trace, and appends to each line the modules and source lines of the kernel's frames in it.
// A line longer than kallsyms.MaxLineLength is only copied.
func Annotate(w io.Writer, table *kernel.Table, trace io.Reader, warn func(format string, args ...any)) error {
	a := annotator{patterns: compiledPatterns(), notes: notes{table: table}, out: bufio.NewWriter(w)}
	a.stacks = stackReader{notes: &a.notes, usual: leafFirst, userSlots: map[slot]bool{}}
	scanner := bufio.NewScanner(text.Decode(flushingReader{trace, a.out}))
	scanner.Buffer(make([]byte, kallsyms.MaxLineLength), kallsyms.MaxLineLength)
	scanner.Split(scanWithEnding)
	for overlong := false; scanner.Scan(); {
		whole := scanner.Text()
		content := strings.TrimRight(whole, "\r\n")
		l := line{text: content, ending: whole[len(content):]}
		isCut := l.ending == "" && len(whole) == kallsyms.MaxLineLength
		if isCut || overlong {
			a.release()
			a.write(l)
		} else {
			a.add(l)
		}
		overlong = isCut
	}
	a.release()
	if err := a.out.Flush(); err != nil {
		return err
	}
	if err := scanner.Err(); err != nil {
		return fmt.Errorf("read the trace: %w", err)
	}
	a.summarize(warn)
	return nil
}

// flushingReader writes out what is ready before it waits for more, so that a live trace is not delayed.
type flushingReader struct {
	in  io.Reader
	out *bufio.Writer
}

func (r flushingReader) Read(p []byte) (int, error) {
	if err := r.out.Flush(); err != nil {
		return 0, err
	}
	return r.in.Read(p)
}

// scanWithEnding yields each line with its ending, and an overlong line in pieces.
func scanWithEnding(data []byte, atEOF bool) (int, []byte, error) {
	length, _, _ := text.ScanLines(data, atEOF || len(data) == kallsyms.MaxLineLength)
	if length == 0 {
		return 0, nil, nil
	}
	return length, data[:length], nil
}

// add gives a line to the reader of its format.
func (a *annotator) add(l line) {
	a.undecidedLines++
	if a.undecidedLines > maxHeldLines || a.heldBytes >= maxHeldBytes || a.tree.size >= maxTreeFrames {
		a.release()
	}
	// Traces are often pasted from a web page, or quoted in a mail.
	content := strings.TrimRight(strings.TrimLeft(strings.ReplaceAll(l.text, "\u00a0", " "), ">"), " \t")
	var inTree bool
	if l.frames, inTree = a.tree.add(a.patterns, content); inTree {
		l.folded = len(l.frames) > 1
		a.hold(l)
		return
	}
	own := a.stackFrame(content)
	if own != nil {
		own.ref.isReturn = own.ref.isReturn || a.afterFrame
	}
	a.afterFrame = own != nil
	switch {
	case own != nil:
		a.stacks.add(own, content)
		l.frames = []*frame{own}
		a.hold(l)
	case a.stacks.continues(content):
		a.hold(l)
	default:
		a.stacks.end(content)
		a.release()
		a.stacks.begin(content)
		if l.frames = a.foldedFrames(content); l.frames != nil {
			l.folded = true
			a.decideFolded(content, l.frames)
		} else {
			l.frames = a.framesInText(content)
			a.tree.begin(a.patterns, content)
		}
		a.write(l)
	}
}

// hold keeps a line back, unless neither it nor a line before it waits for a decision.
func (a *annotator) hold(l line) {
	if len(a.held) == 0 && !slices.ContainsFunc(l.frames, func(f *frame) bool { return f.side == unproven }) {
		a.write(l)
		return
	}
	a.held = append(a.held, l)
	a.heldBytes += len(l.text)
}

func (a *annotator) release() {
	a.stacks.decide()
	a.tree.decide(&a.notes)
	for _, l := range a.held {
		a.write(l)
	}
	a.held, a.undecidedLines, a.heldBytes = a.held[:0], 0, 0
}

func (a *annotator) write(l line) {
	a.out.WriteString(l.text + a.ofLine(l) + l.ending) //nolint:errcheck // Flush reports it
}
