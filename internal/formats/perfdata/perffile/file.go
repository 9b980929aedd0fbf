// Package perffile reads the container that perf record writes: its header, events and features, and its records in time order.
// It gives them no meaning, and opens no file.
package perffile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/kprof/kprof/internal/objfile/cursor"
)

var little = binary.LittleEndian

const (
	magic, bigEndianMagic, firstMagic = "PERFILE2", "2ELIFREP", "PERFFILE"
	pipeHeaderSize, fileHeaderSize    = 16, 104

	// maxSection bounds one part of the header. The build IDs of 100,000 binaries take 13 MB.
	maxSection = 64 << 20
)

// Is reports whether a file's first bytes are a perf.data's, even one that Open refuses.
func Is(head []byte) bool {
	return bytes.HasPrefix(head, []byte(magic)) || bytes.HasPrefix(head, []byte(bigEndianMagic)) || bytes.HasPrefix(head, []byte(firstMagic))
}

// File is an open perf.data. A piped one has its events and features among its records, so they are known only once Scan has run.
type File struct {
	Events []*Event
	Features
	// Unfinished says that perf did not end the file, so that it has no features.
	Unfinished bool
	// Damage says why the records or features end early, or is nil. Scan adds to it.
	Damage error

	parts   []*io.SectionReader // that hold records
	byID    map[uint64]*Event
	isPiped bool
	scanned bool
}

// Open reads a perf.data's header.
func Open(r *io.SectionReader) (*File, error) {
	var header [fileHeaderSize]byte
	length, err := r.ReadAt(header[:], 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	f := &File{byID: map[uint64]*Event{}}
	c := cursor.At(header[:], uint64(len(magic)))
	switch start, size := string(header[:len(magic)]), c.Unsigned(8); {
	case start == bigEndianMagic:
		return nil, errors.New("it was recorded on a big-endian machine, which kprof does not read; run perf script there, and fold its stacks")
	case start != magic:
		return nil, errors.New("it is not in the format that perf has written since Linux 3.4; record it again")
	case size == pipeHeaderSize:
		f.isPiped, f.parts = true, []*io.SectionReader{io.NewSectionReader(r, pipeHeaderSize, r.Size()-pipeHeaderSize)}
		return f, nil
	case length < fileHeaderSize || size < fileHeaderSize:
		return nil, errHeader(errCutShort)
	}

	entrySize, entries, data := c.Unsigned(8), readPlace(&c), readPlace(&c)
	readPlace(&c) // the names of events were once here
	if err := f.readEvents(r, entries, entrySize); err != nil {
		return nil, errHeader(err)
	}
	fileSize := uint64(r.Size())
	if data.offset < fileHeaderSize {
		return nil, errHeader(errors.New("its records have no place"))
	}
	data.offset = min(data.offset, fileSize)
	switch rest := fileSize - data.offset; {
	case data.size == 0:
		f.Unfinished, data.size = true, rest
	case data.size > rest:
		f.Damage, data.size = errCutShort, rest
	default:
		f.Damage = f.readFeatures(r, data.offset+data.size, c.Data)
	}
	f.parts = []*io.SectionReader{io.NewSectionReader(r, int64(data.offset), int64(data.size))}
	return f, nil
}

// AddPart adds one of the files data.0, data.1 and so on of a recording that is a folder.
func (f *File) AddPart(r *io.SectionReader) { f.parts = append(f.parts, r) }

var errCutShort = errors.New("it is cut short")

func errHeader(cause error) error {
	return fmt.Errorf("the header of this perf.data is damaged: %w; copy or record it again", cause)
}

// place is where a section of the file lies.
type place struct{ offset, size uint64 }

func readPlace(c *cursor.Cursor) place { return place{c.Unsigned(8), c.Unsigned(8)} }

func (p place) read(r *io.SectionReader) ([]byte, error) {
	switch size := uint64(r.Size()); {
	case p.offset > size || p.size > size-p.offset:
		return nil, errCutShort
	case p.size > maxSection:
		return nil, fmt.Errorf("a section is over the limit of %d MiB", maxSection>>20)
	}
	data := make([]byte, p.size)
	_, err := io.ReadFull(io.NewSectionReader(r, int64(p.offset), int64(p.size)), data)
	return data, err
}

// readEvents reads entries that are each an event's attributes and the place of its IDs.
func (f *File) readEvents(r *io.SectionReader, at place, entrySize uint64) error {
	const placeSize = 16
	entries, err := at.read(r)
	if err != nil {
		return err
	}
	if entrySize < minAttrSize+placeSize || entrySize > uint64(len(entries)) {
		return errors.New("it describes no event")
	}
	idBytes := 0
	for ; uint64(len(entries)) >= entrySize; entries = entries[entrySize:] {
		c := cursor.At(entries, entrySize-placeSize)
		ids, err := readPlace(&c).read(r)
		if err != nil {
			return err
		}
		if idBytes += len(ids); idBytes > maxSection {
			return errTooManyEvents
		}
		if err := f.addEvent(entries[:entrySize-placeSize], ids); err != nil {
			return err
		}
	}
	return nil
}
