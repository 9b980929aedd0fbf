package folded

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/formats/pprof"
)

// These are the limits of a file. Equal lines and equal names are kept once.
const (
	MaxLineBytes = 16 << 20
	MaxStacks    = 2 << 20
	MaxFrames    = 64 << 20 // in all distinct stacks
	MaxNames     = 1 << 20
	maxNameBytes = 256 << 20
)

// table is a file's distinct lines, cut into words at their semicolons.
type table struct {
	words   []string
	numbers map[string]uint32 // of the words
	rows    []row
	// These describe the lines that are not stacks.
	skipped, firstSkipped   int
	size, frames, nameBytes int
}

type row struct {
	words []uint32 // the root first
	count float64
	whole int64 // the count with no rounding, if it has no fraction
	lines int
}

// readTable reads all the lines of a file.
func readTable(r io.Reader) (*table, error) {
	t, rows := &table{numbers: map[string]uint32{}}, map[string]int{}
	lines := scanLines(r)
	var words []uint32
	var key []byte
	number, taken := 0, 0
	for lines.Scan() {
		number++
		if t.size += len(lines.Bytes()) + 1; t.size > pprof.MaxBytes || number > 8*pprof.MaxSamples {
			return nil, tooLarge(fmt.Sprintf("%d MiB or %d million lines", pprof.MaxBytes>>20, 8*pprof.MaxSamples/1_000_000))
		}
		// Files that were joined with cat have a byte-order mark in their middle.
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		stack, word := cutLastWord(line)
		count, whole, isCount := parseCount(string(word))
		switch isStack := bytes.IndexByte(stack, ';') > 0; {
		case len(line) == 0, line[0] == '#' && (!isStack || !isCount || line[1] == ' '):
			continue
		case !isCount && isStack && len(bytes.Trim(word, "0123456789,._'+-e")) == 0:
			return nil, fmt.Errorf("line %d ends in %.30q, which is not a count; write one like 1234 or 12.5, from 0 to 2^61", number, word)
		case !isCount:
			if t.skipped++; t.skipped == 1 {
				t.firstSkipped = number
			}
			if t.skipped > taken+1000 {
				return nil, t.notFolded()
			}
			continue
		}
		taken++
		words, key = t.appendWords(words[:0], stack), key[:0]
		for _, word := range words {
			key = binary.AppendUvarint(key, uint64(word))
		}
		at, known := rows[string(key)]
		if !known {
			at, t.frames = len(t.rows), t.frames+len(words)
			rows[string(key)], t.rows = at, append(t.rows, row{words: append([]uint32(nil), words...)})
		}
		sum := &t.rows[at]
		sum.count, sum.whole, sum.lines = sum.count+count, sum.whole+whole, sum.lines+1
		if err := t.checkLimits(); err != nil {
			return nil, err
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("line %d is longer than the limit of %d MiB; check that these are folded stacks", number+1, MaxLineBytes>>20)
	case err != nil:
		return nil, fmt.Errorf("the file is cut short or damaged (%w); copy it again", err)
	case t.skipped > taken:
		return nil, t.notFolded()
	case len(t.words) == 0:
		return nil, errors.New("the file has no stacks; record it again")
	}
	return t, nil
}

func scanLines(r io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(filling{text.Decode(r)})
	lines.Buffer(make([]byte, 64<<10), MaxLineBytes)
	lines.Split(text.ScanLines)
	return lines
}

// filling fills each buffer. A Scanner searches a line anew after each read, so short reads would make a long line take quadratic time.
type filling struct{ io.Reader }

func (f filling) Read(buffer []byte) (filled int, err error) {
	for filled < len(buffer) && err == nil {
		var n int
		n, err = f.Reader.Read(buffer[filled:])
		filled += n
	}
	return filled, err
}

func (r row) hasFraction() bool { return r.count < 1<<53 && r.count != float64(r.whole) }

func (t *table) checkLimits() error {
	switch {
	case len(t.rows) > MaxStacks || t.frames > MaxFrames:
		return tooLarge(fmt.Sprintf("%d distinct stacks, or %d frames in them", MaxStacks, MaxFrames))
	case len(t.words) > MaxNames || t.nameBytes > maxNameBytes:
		return tooLarge(fmt.Sprintf("%d distinct names, or %d MiB of them", MaxNames, maxNameBytes>>20))
	}
	return nil
}

func tooLarge(limit string) error {
	return fmt.Errorf("it is over the limit for folded stacks of %s; split it, or keep some lines with grep", limit)
}

func (t *table) notFolded() error {
	return fmt.Errorf("this is text, not a pprof profile or folded stacks: line %d does not end in a count; "+
		"give a .pb.gz file, a perf.data rather than what perf script prints, or lines such as main;work 12", t.firstSkipped)
}

func cutLastWord(line []byte) (rest, word []byte) {
	at := bytes.LastIndexAny(line, " \t")
	return bytes.TrimRight(line[:max(at, 0)], " \t"), line[at+1:]
}

// parseCount returns a count, and its whole part with no loss of digits.
func parseCount(word string) (count float64, whole int64, ok bool) {
	if word == "" || word[0] != '.' && (word[0] < '0' || word[0] > '9') || strings.ContainsAny(word, "xX_") {
		return 0, 0, false
	}
	if whole, err := strconv.ParseInt(word, 10, 64); err == nil {
		return float64(whole), whole, whole <= pprof.MaxTotal
	}
	count, err := strconv.ParseFloat(word, 64)
	return count, int64(count), err == nil && count <= pprof.MaxTotal
}

// appendWords leaves out empty names.
func (t *table) appendWords(words []uint32, stack []byte) []uint32 {
	for len(stack) > 0 && len(t.words) <= MaxNames {
		end := endOfName(stack)
		if name := bytes.TrimSpace(stack[:end]); len(name) > 0 {
			words = append(words, t.number(name))
		}
		stack = stack[min(end+1, len(stack)):]
	}
	return words
}

// endOfName passes over the semicolons that tools leave inside names: Java's in Ljava/io/File;::exists, and Rust's in [u8; 32].
func endOfName(stack []byte) (end int) {
	for {
		next := bytes.IndexByte(stack[end:], ';')
		if next < 0 {
			return len(stack)
		}
		end += next
		after := stack[end+1 : min(end+32, len(stack))]
		isJava := stack[0] == 'L' && bytes.HasPrefix(after, []byte("::"))
		stop := bytes.IndexAny(after, "[];")
		isRust := stop > 1 && after[0] == ' ' && after[stop] == ']' && bytes.IndexByte(stack[:min(end, 4096)], '[') >= 0
		if !isJava && !isRust {
			return end
		}
		end++
	}
}

func (t *table) number(name []byte) uint32 {
	number, known := t.numbers[string(name)]
	if !known {
		word := string(name)
		number, t.nameBytes = uint32(len(t.words)), t.nameBytes+len(word)
		t.numbers[word], t.words = number, append(t.words, word)
	}
	return number
}
