package perffile

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/kprof/kprof/internal/objfile/cursor"
)

// Kinds of record that package unix lacks. Those from recordAttr on are perf's own, and not the kernel's.
const (
	RecordDeferredChain = 22
	recordAttr          = 64
	recordTracingData   = 66
	recordBuildID       = 67
	recordFinishedRound = 68
	recordAuxTrace      = 71
	recordEventUpdate   = 78
	recordFeature       = 80
	recordCompressed    = 81
	recordCompressed2   = 83
)

const (
	recordHeaderSize = 8
	// bufferSize is above the greatest size of a record, which is a 16-bit number.
	bufferSize = 128 << 10
	// maxWindow is what zstd's highest level uses.
	maxWindow = 128 << 20
	// Unpacked records may be this many times as large as their file, and unpackedSlack more. Copies of stacks shrink a few hundredfold.
	maxExpansion  = 2000
	unpackedSlack = 64 << 20
)

// Record is one of the kernel's records. Its Body is valid only during the call that is handed it.
type Record struct {
	Kind  uint32
	Misc  uint16
	Body  []byte
	Event *Event // nil if it is unknown
	Time  uint64 // zero if it is unknown, and for what was there before the recording
}

// Scan visits the kernel's records in the order of the file. Its first call completes the File.
func (f *File) Scan(visit func(*Record)) {
	for _, part := range f.parts {
		err := f.readPart(part, func(r *Record) bool {
			if r.Kind != recordFinishedRound {
				visit(r)
			}
			return true
		})
		f.Damage = cmp.Or(f.Damage, err)
	}
	f.scanned = true
}

// readPart yields the kernel's records and the ends of rounds, and returns why it could not read to the end.
func (f *File) readPart(part *io.SectionReader, yield func(*Record) bool) error {
	p := &partReader{file: f, yield: yield, outer: framer{in: bufio.NewReaderSize(io.NewSectionReader(part, 0, part.Size()), bufferSize)}}
	if p.toCompressed(); p.err == nil {
		p.err = cmp.Or(p.readCompressed(maxExpansion*part.Size()+unpackedSlack), p.err)
	}
	if errors.Is(p.err, io.EOF) {
		return nil
	}
	return p.err
}

// partReader reads the records of one file. The compressed ones are pieces of one zstd stream, which it is the reader of.
type partReader struct {
	file   *File
	yield  func(*Record) bool
	outer  framer
	packed []byte // what is left of the last compressed record
	err    error  // io.EOF at the end, or once yield wants no more
}

// toCompressed takes records up to the next compressed one that is not empty.
func (p *partReader) toCompressed() {
	for len(p.packed) == 0 && p.err == nil {
		var r *Record
		if r, p.err = p.outer.next(); p.err != nil {
			return
		}
		switch c := (cursor.Cursor{Data: r.Body}); r.Kind {
		case recordCompressed:
			p.packed = r.Body
		case recordCompressed2:
			p.packed = c.Take(c.Unsigned(8))
			p.err = c.Err
		case recordTracingData:
			p.err = p.outer.skip((c.Unsigned(4) + 7) &^ 7)
		case recordAuxTrace:
			p.err = p.outer.skip(c.Unsigned(8))
		default:
			p.err = p.take(r)
		}
	}
}

func (p *partReader) Read(into []byte) (int, error) {
	if p.toCompressed(); p.err != nil {
		return 0, io.EOF
	}
	count := copy(into, p.packed)
	p.packed = p.packed[count:]
	return count, nil
}

// readCompressed takes the records inside the stream. The decoder asks for more only once it has given all that it has,
// so they keep their place among the plain ones. It returns nil if p.err says why it stopped.
func (p *partReader) readCompressed(limit int64) error {
	decoder, err := zstd.NewReader(p, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return err
	}
	defer decoder.Close()
	inner := framer{in: bufio.NewReaderSize(decoder, bufferSize)}
	for {
		r, err := inner.next()
		switch {
		case errors.Is(err, io.EOF), err != nil && p.err != nil && !errors.Is(p.err, io.EOF):
			return nil
		case errors.Is(err, errCutShort):
			return err
		case err != nil:
			return fmt.Errorf("its compressed records are damaged: %w", err)
		}
		if limit -= int64(recordHeaderSize + len(r.Body)); limit < 0 {
			return fmt.Errorf("its records unpack to more than the limit of %d times its size", maxExpansion)
		}
		if err := p.take(r); err != nil {
			return err
		}
	}
}

// take yields a record, or keeps what one of perf's own says.
func (p *partReader) take(r *Record) error {
	f := p.file
	if r.Kind < recordAttr {
		if r.Event = f.eventOfRecord(r.Kind, r.Body); r.Event != nil {
			r.Time = r.Event.timeOf(r.Kind, r.Body)
		}
	}
	switch c := (cursor.Cursor{Data: r.Body}); {
	case r.Kind < recordAttr || r.Kind == recordFinishedRound:
		if !p.yield(r) {
			return io.EOF
		}
	case f.scanned:
	case r.Kind == recordAttr && f.isPiped:
		f.Damage = cmp.Or(f.Damage, f.addPipedEvent(r.Body))
	case r.Kind == recordFeature:
		f.addFeature(c.Unsigned(8), &c)
	case r.Kind == recordBuildID:
		f.addBuildID(r.Misc, r.Body)
	case r.Kind == recordEventUpdate:
		f.updateEvent(&c)
	}
	return nil
}

// framer cuts bytes into records.
type framer struct {
	in     *bufio.Reader
	record Record
}

// next returns a record that is valid until the next call, or io.EOF between two records.
// perf never ends its zstd stream, so an unexpected end counts as any other.
func (f *framer) next() (*Record, error) {
	data, err := f.in.Peek(recordHeaderSize)
	if err == nil {
		size := int(little.Uint16(data[6:]))
		if size < recordHeaderSize {
			return nil, errors.New("a record is shorter than its header")
		}
		data, err = f.in.Peek(size)
	}
	switch atEnd := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF); {
	case atEnd && len(data) == 0:
		return nil, io.EOF
	case atEnd:
		return nil, errCutShort
	case err != nil:
		return nil, err
	}
	f.record = Record{Kind: little.Uint32(data), Misc: little.Uint16(data[4:]), Body: data[recordHeaderSize:]}
	_, err = f.in.Discard(len(data))
	return &f.record, err
}

// skip passes over bytes that follow a record and are not counted in its size.
func (f *framer) skip(size uint64) error {
	if _, err := f.in.Discard(int(min(size, 1<<62))); err != nil {
		return errCutShort
	}
	return nil
}
