package user

import (
	"bufio"
	"bytes"
	"io"
	"io/fs"
	"os"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/symtab"
)

// JITFile is a file that a runtime may still be writing.
type JITFile interface {
	io.ReaderAt
	Stat() (fs.FileInfo, error)
}

// JITIndex names addresses from a JIT map again and again, and each time reads only what was appended. It keeps
// 16 bytes for each line, and reads a name from the file when it is wanted. The zero value has read nothing.
type JITIndex struct {
	spans jitSpans // whose order is the offset of their line
	// read is the size of the whole lines that are in the index, and lines their number.
	read      int64
	lines     int
	malformed error

	// The file's identity and its first and last bytes show whether it has only been appended to since it was read.
	seen       fs.FileInfo
	head, tail []byte
}

// Lookup is ReadJITMap for a file that was perhaps read before.
func (x *JITIndex) Lookup(file JITFile, addresses []uint64) ([]symtab.Symbol, error) {
	symbols := make([]symtab.Symbol, len(addresses))
	info, err := file.Stat()
	if err != nil {
		return symbols, err
	} else if info.Size() > MaxJITMap {
		return symbols, errJITMapTooLarge
	}
	head, tail := x.ends(file)
	if old := x.seen; old == nil || !os.SameFile(old, info) || !bytes.Equal(head, x.head) || !bytes.Equal(tail, x.tail) ||
		info.Size() <= old.Size() && !info.ModTime().Equal(old.ModTime()) {
		*x = JITIndex{}
	}
	if mark := readUpTo(file, 0, 1); len(mark) == 1 && mark[0] >= 0xef {
		return ReadJITMap(io.NewSectionReader(file, 0, info.Size()), addresses) // a byte-order mark: no runtime is writing this
	}
	unfinished, err := x.readOn(file, info.Size())
	if err != nil {
		*x = JITIndex{}
		return symbols, err
	}
	x.seen = info
	x.head, x.tail = x.ends(file)

	names, steps := map[uint32]symtab.Symbol{}, stepsFor(len(addresses))
	for i, address := range addresses {
		var newest jitSpan
		steps -= x.spans.covering(address, func(s jitSpan) {
			if s.order >= newest.order {
				newest = s
			}
		})
		if address-unfinished.start < uint64(unfinished.size) {
			newest = unfinished
		}
		if steps < 0 {
			return make([]symtab.Symbol, len(addresses)), errTooManyEntries
		} else if newest.size == 0 {
			continue
		}
		if _, known := names[newest.order]; !known {
			_, line, _ := text.ScanLines(readUpTo(file, int64(newest.order), maxJITName+128), true)
			if start, size, name, ok := parseJITLine(line); ok && start == newest.start {
				names[newest.order] = jitSymbol(start, size, name)
			}
		}
		symbols[i] = names[newest.order]
	}
	return symbols, x.malformed
}

// ends returns the first and last bytes of what has been read, as the file has them now.
func (x *JITIndex) ends(file JITFile) (head, tail []byte) {
	size := min(x.read, 4096)
	return readUpTo(file, 0, size), readUpTo(file, x.read-size, size)
}

// readOn adds the lines after those that were read. A last line with no end may yet grow, so that is only returned.
func (x *JITIndex) readOn(file JITFile, size int64) (unfinished jitSpan, err error) {
	lines := bufio.NewScanner(io.NewSectionReader(file, x.read, size-x.read))
	lines.Buffer(make([]byte, min(size-x.read+1, maxJITLine)), maxJITLine)
	length := 0
	lines.Split(func(data []byte, atEOF bool) (_ int, line []byte, err error) {
		length, line, err = text.ScanLines(data, atEOF)
		return length, line, err
	})
	var more []jitSpan
	for lines.Scan() {
		start, size, _, ok := parseJITLine(lines.Bytes())
		if length == len(lines.Bytes()) {
			if ok {
				unfinished = newJITSpan(start, size, x.read)
			}
			break
		}
		x.lines++
		if ok {
			more = append(more, newJITSpan(start, size, x.read))
		} else if x.malformed == nil {
			x.malformed = malformedJITLine(lines.Bytes(), x.lines)
		}
		x.read += int64(length)
		if len(more)+len(x.spans.sorted) > MaxJITEntries {
			return unfinished, errTooManyEntries
		}
	}
	x.spans.add(more, false)
	return unfinished, lines.Err()
}

// readUpTo returns as much of a part of a file as there is.
func readUpTo(file io.ReaderAt, offset, size int64) []byte {
	data := make([]byte, size)
	n, _ := file.ReadAt(data, offset)
	return data[:n]
}
