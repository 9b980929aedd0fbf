package user

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/symtab"
)

// Limits on a /tmp/perf-PID.map file. A long-running Node.js server writes a few hundred megabytes.
const (
	MaxJITMap  = 1 << 30
	maxJITLine = 64 << 10
	maxJITName = 4 << 10
)

var errJITMapTooLarge = fmt.Errorf("it is over the limit of %d MiB, or of a thousand lines for each address", MaxJITMap>>20)

// ReadJITMap names addresses, which must be sorted, from lines of "START SIZE NAME" in hex.
// Runtimes reuse memory, so the last line that covers an address wins. Only the answers are kept in memory.
// With an error, the symbols hold what the good lines said.
func ReadJITMap(r io.Reader, addresses []uint64) ([]symtab.Symbol, error) {
	symbols := make([]symtab.Symbol, len(addresses))
	limited := &io.LimitedReader{R: r, N: MaxJITMap + 1}
	lines := bufio.NewScanner(text.Decode(limited))
	lines.Split(text.ScanLines)
	lines.Buffer(nil, maxJITLine)
	var malformed error
	// Real maps cover an address a few times; one that covers all of them on every line would take hours.
	covers := 1000 * (len(addresses) + 1000)
	for number := 1; covers > 0 && lines.Scan(); number++ {
		start, size, name, ok := parseJITLine(lines.Bytes())
		if !ok {
			if malformed == nil {
				malformed = malformedJITLine(lines.Bytes(), number)
			}
			continue
		}
		i, _ := slices.BinarySearch(addresses, start)
		if i < len(addresses) && addresses[i]-start < size {
			symbol := jitSymbol(start, size, name)
			for ; i < len(addresses) && addresses[i]-start < size; i++ {
				symbols[i] = symbol
				covers--
			}
		}
	}
	// A later line that was not read might have replaced any answer.
	if limited.N == 0 || covers <= 0 {
		return make([]symtab.Symbol, len(addresses)), errJITMapTooLarge
	}
	if err := lines.Err(); err != nil {
		return make([]symtab.Symbol, len(addresses)), err
	}
	return symbols, malformed
}

func parseJITLine(line []byte) (start, size uint64, name []byte, ok bool) {
	start, rest, startErr := hexField(bytes.TrimSpace(line))
	size, name, sizeErr := hexField(rest)
	return start, size, name, startErr == nil && sizeErr == nil && len(name) > 0
}

// malformedJITLine returns nil for an empty line.
func malformedJITLine(line []byte, number int) error {
	if len(bytes.TrimSpace(line)) == 0 {
		return nil
	}
	return fmt.Errorf("line %d is not START SIZE NAME", number)
}

func jitSymbol(start, size uint64, name []byte) symtab.Symbol {
	return symtab.Symbol{Name: string(name[:min(len(name), maxJITName)]), Start: start, Size: size, Verbatim: true}
}

func hexField(line []byte) (value uint64, rest []byte, err error) {
	end := bytes.IndexAny(line, " \t")
	if end < 0 {
		end = len(line)
	}
	value, err = strconv.ParseUint(string(bytes.TrimPrefix(line[:end], []byte("0x"))), 16, 64)
	return value, bytes.TrimLeft(line[end:], " \t"), err
}
