package input

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"time"

	"github.com/klauspost/compress/gzip"
)

// headSize is how much of a file is looked at to tell its format.
const headSize = 16 << 10

// sniffed is an input whose first bytes are known, though none has been taken.
type sniffed struct {
	raw      io.Reader // a regular file is still the *os.File, so that its reader can seek
	head     []byte    // after gzip is undone
	isPacked bool
	written  time.Time // of a regular file
}

// sniff leaves any error to the format's reader, which meets it again.
func sniff(r io.Reader) sniffed {
	in := sniffed{raw: r}
	if file, ok := r.(*os.File); ok && isAtStart(file) {
		in.head, _ = io.ReadAll(io.NewSectionReader(file, 0, headSize))
		if info, err := file.Stat(); err == nil {
			in.written = info.ModTime()
		}
	} else {
		buffered := bufio.NewReaderSize(r, headSize)
		in.raw = buffered
		in.head, _ = buffered.Peek(headSize)
	}
	if unzipped, err := gzip.NewReader(bytes.NewReader(in.head)); err == nil {
		in.isPacked = true
		in.head, _ = io.ReadAll(io.LimitReader(unzipped, headSize))
	}
	return in
}

// isAtStart reports whether a file is a regular one of which nothing has been read.
func isAtStart(file *os.File) bool {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	offset, err := file.Seek(0, io.SeekCurrent)
	return err == nil && offset == 0
}

// unpacked returns the whole input with gzip undone. A regular file that was not packed is returned itself.
func (in sniffed) unpacked() (io.Reader, error) {
	if !in.isPacked {
		return in.raw, nil
	}
	return gzip.NewReader(in.raw)
}
