package text

import (
	"bytes"
	"io"
)

// ReadLines decodes a small text, and returns its lines without their ends.
func ReadLines(r io.Reader) (lines []string, _ error) {
	data, err := io.ReadAll(Decode(r))
	for len(data) > 0 {
		length, line, _ := ScanLines(data, true)
		lines = append(lines, string(line))
		data = data[length:]
	}
	return lines, err
}

// ScanLines is a bufio.SplitFunc for lines that end in LF, CRLF or CR alone. A few more CRs before an LF,
// which a terminal's log has, belong to the same line end.
func ScanLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	const maxReturns = 8
	end := indexLineEnd(data)
	if end < 0 {
		if atEOF && len(data) > 0 {
			return len(data), data, nil
		}
		return 0, nil, nil
	}
	next := end
	for next < len(data) && next-end < maxReturns && data[next] == '\r' {
		next++
	}
	switch {
	case next == len(data) && !atEOF:
		return 0, nil, nil // an LF may follow
	case next < len(data) && data[next] == '\n':
		return next + 1, data[:end], nil
	}
	return end + 1, data[:end], nil
}

// indexLineEnd returns the index of the first CR or LF, or -1. It searches a chunk at a time,
// so that text with no LF is not searched to its end once for each line.
func indexLineEnd(data []byte) int {
	const chunkSize = 256
	for start := 0; start < len(data); start += chunkSize {
		chunk := data[start:min(start+chunkSize, len(data))]
		end := bytes.IndexByte(chunk, '\n')
		if end >= 0 {
			chunk = chunk[:end]
		}
		if cr := bytes.IndexByte(chunk, '\r'); cr >= 0 {
			end = cr
		}
		if end >= 0 {
			return start + end
		}
	}
	return -1
}
