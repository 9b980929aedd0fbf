package pprof

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/klauspost/compress/gzip"
	"google.golang.org/protobuf/encoding/protowire"
)

const (
	// MaxBytes is the most that a profile may unpack to. The largest timeline that kprof records is well below it.
	MaxBytes = 1 << 30
	// maxRecordBytes bounds one sample, location or string.
	maxRecordBytes = 128 << 20
)

var (
	errCut     = errors.New("the profile is cut short; copy or record it again")
	errForeign = errors.New("this is not a pprof profile, folded stacks or a perf.data; make a profile with kprof record")
	errLarge   = fmt.Errorf("it unpacks to more than the limit of %d MiB, or has a record of over %d MiB; record for less time or at a lower frequency",
		MaxBytes>>20, maxRecordBytes>>20)
)

// eachRecord unpacks a profile as it goes, and calls use with each outermost field.
// The field's content is a part of the whole record, and both are valid only during the call.
func eachRecord(r io.Reader, use func(f field, record []byte) error) error {
	in, err := unpack(r)
	if err != nil {
		return err
	}
	head, _ := in.Peek(512)
	mayBeText := isText(head)
	var large []byte // room for a record that is larger than the reader's buffer
	for records, total := 0, 0; ; records++ {
		id, headerSize, size, err := peekRecord(in)
		var record []byte
		switch total += size; {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case size > maxRecordBytes || total > MaxBytes:
			err = errLarge
		case size <= in.Size():
			record, err = in.Peek(size)
			_, _ = in.Discard(len(record))
		default:
			if size > len(large) {
				large = make([]byte, size)
			}
			record = large[:size]
			_, err = io.ReadFull(in, record)
		}
		if err == nil {
			if err := use(field{id, record[headerSize:]}, record); err != nil {
				return err
			}
			continue
		}
		// Any bytes may parse as a field or two. Input that ends in a field after this many is taken for a cut profile.
		const convincing = 3
		switch ended := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF); {
		case mayBeText:
			return errors.New("this is text, not a pprof profile; give the .pb.gz file that kprof record wrote")
		case ended && records < convincing && !in.isPacked:
			return errForeign
		case ended:
			return errCut
		case errors.Is(err, errForeign) || errors.Is(err, errLarge):
			return err
		}
		return explainUnpack(err)
	}
}

// peekRecord describes the next field without taking it. The size includes the header. The error is io.EOF at a clean end.
func peekRecord(in unpacked) (id protowire.Number, headerSize, size int, err error) {
	head, err := in.Peek(2 * binary.MaxVarintLen64)
	if len(head) == 0 || err != nil && !errors.Is(err, io.EOF) {
		return 0, 0, 0, err
	}
	id, kind, tagSize := protowire.ConsumeTag(head)
	// These are the only wire types in a profile.
	if tagSize < 0 || kind != protowire.VarintType && kind != protowire.BytesType {
		return 0, 0, 0, errForeign
	}
	number, numberSize := protowire.ConsumeVarint(head[tagSize:])
	switch {
	case numberSize < 0:
		return 0, 0, 0, io.ErrUnexpectedEOF
	case kind == protowire.VarintType:
		return id, tagSize, tagSize + numberSize, nil
	}
	return id, tagSize + numberSize, tagSize + numberSize + int(min(number, MaxBytes)), nil
}

type unpacked struct {
	*bufio.Reader
	isPacked bool
}

// unpack undoes gzip, if that was used, and refuses what is plainly another format.
func unpack(r io.Reader) (unpacked, error) {
	in := unpacked{Reader: bufio.NewReader(r)}
	if magic, _ := in.Peek(2); string(magic) == "\x1f\x8b" {
		unzipped, err := gzip.NewReader(in.Reader)
		if err != nil {
			return in, explainUnpack(err)
		}
		in = unpacked{bufio.NewReaderSize(unzipped, 32<<10), true}
	}
	head, err := in.Peek(8)
	switch foreign := recognize(head); {
	case foreign != nil:
		return in, foreign
	case err != nil && !errors.Is(err, io.EOF):
		return in, explainUnpack(err)
	case len(head) == 0:
		return in, errors.New("the file is empty; record it again")
	}
	return in, nil
}

func explainUnpack(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errCut
	} else if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return fmt.Errorf("the file is damaged (%w); copy or record it again", err)
}

func recognize(head []byte) error {
	switch starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }; {
	case starts("PERFILE2"), starts("2ELIFREP"):
		return errors.New("this is perf.data, not a pprof profile; read it with perf report, convert it with perf_to_profile, or record with kprof")
	case starts("\x7fELF"):
		return errors.New("this is a program, not a pprof profile; profile it with kprof record -- PROGRAM")
	case starts("\x28\xb5\x2f\xfd"), starts("\xfd7zXZ"), starts("BZh"), starts("PK\x03\x04"):
		return errors.New("this is packed with something other than gzip; unpack it first")
	}
	return nil
}

func isText(head []byte) bool {
	return !bytes.ContainsFunc(head, func(r rune) bool { return r < ' ' && r != '\n' && r != '\r' && r != '\t' })
}
