package kallsyms

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/kprof/kprof/internal/base/text"
)

// MaxLineLength is far above the 511 bytes of the longest symbol name.
const MaxLineLength = 64 << 10

// Lines yields the lines of a kernel's text file however it was saved: with any line ending,
// a byte-order mark, as UTF-16, or with no-break spaces. They come trimmed, and never blank.
type Lines struct {
	scanner *bufio.Scanner
	limited *io.LimitedReader
	limit   int64
	line    []byte
	number  int
}

// NewLines starts reading text of at most limit bytes. It fails for an ELF file or a compressed one.
func NewLines(r io.Reader, limit int64) (*Lines, error) {
	limited := &io.LimitedReader{R: r, N: limit + 1}
	buffered := bufio.NewReader(text.Decode(limited))
	head, err := buffered.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	switch start := string(head); {
	case start == "\x7fELF":
		return nil, errors.New("an ELF file, not text; give a kernel's debug file with --vmlinux")
	case start == "\xfd7zX" || start == "\x28\xb5\x2f\xfd" || bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return nil, errors.New("a compressed file; unpack it first")
	}
	scanner := bufio.NewScanner(buffered)
	scanner.Buffer(make([]byte, MaxLineLength), MaxLineLength)
	scanner.Split(text.ScanLines)
	return &Lines{scanner: scanner, limited: limited, limit: limit}, nil
}

// Next moves to the next line, and reports whether there is one.
func (l *Lines) Next() bool {
	for l.scanner.Scan() && l.limited.N > 0 {
		l.number++
		line := l.scanner.Bytes()
		if bytes.IndexByte(line, 0xc2) >= 0 {
			line = bytes.ReplaceAll(line, []byte("\u00a0"), []byte(" "))
		}
		l.line = bytes.TrimSpace(line)
		if len(l.line) > 0 {
			return true
		}
	}
	return false
}

// Bytes returns the line, which is valid until the next call of Next.
func (l *Lines) Bytes() []byte { return l.line }

// Blame wraps an error with the current line's number and text.
func (l *Lines) Blame(err error) error {
	return fmt.Errorf("line %d: cannot read %.80q: %w", l.number, l.line, err)
}

// Err returns what ended the lines early, if anything did.
func (l *Lines) Err() error {
	switch err := l.scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("line %d: longer than %d bytes; check that this is the right file", l.number+1, MaxLineLength)
	case l.limited.N <= 0:
		return fmt.Errorf("larger than %d MiB; check that this is the right file", l.limit>>20)
	default:
		return err
	}
}
