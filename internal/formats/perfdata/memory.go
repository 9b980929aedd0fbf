package perfdata

import (
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/s2"
)

// MaxInMemory bounds a recording that cannot be read twice, such as a pipe, once it is packed. Copies of stacks shrink tenfold or more.
const MaxInMemory = 2 << 30

const blockSize = 256 << 10

// inMemory is an io.ReaderAt over packed blocks, for one goroutine. A temporary file would put stack bytes on a disk.
type inMemory struct {
	blocks [][]byte
	// current is the block of the index at, unpacked.
	current []byte
	at      int
}

// keepInMemory reads to the end. An unexpected end, as of a gzip file that was cut, counts as the end.
func keepInMemory(r io.Reader) (*io.SectionReader, error) {
	m := &inMemory{at: -1}
	plain, packed := make([]byte, blockSize), make([]byte, s2.MaxEncodedLen(blockSize))
	var size, kept int64
	for {
		count, err := io.ReadFull(r, plain)
		block := append([]byte(nil), s2.Encode(packed, plain[:count])...)
		m.blocks, size, kept = append(m.blocks, block), size+int64(count), kept+int64(len(block))
		switch {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return io.NewSectionReader(m, 0, size), nil
		case err != nil:
			return nil, err
		case kept > MaxInMemory || size > 32*MaxInMemory:
			return nil, fmt.Errorf("a piped or gzipped perf.data is kept in memory, and this one is over the limit of %d GiB; save it as a plain file", MaxInMemory>>30)
		}
	}
}

// ReadAt is asked only for bytes that are there.
func (m *inMemory) ReadAt(into []byte, offset int64) (count int, err error) {
	for count < len(into) {
		next := offset + int64(count)
		if index := int(next / blockSize); index != m.at {
			if m.current, err = s2.Decode(m.current[:cap(m.current)], m.blocks[index]); err != nil {
				return count, err
			}
			m.at = index
		}
		count += copy(into[count:], m.current[next%blockSize:])
	}
	return count, nil
}
