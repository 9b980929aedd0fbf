// Package pprof writes pprof files, and reads them and folders of them. It reads within limits, and its errors say
// what is wrong with a bad file.
package pprof

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode/utf8"

	"github.com/google/pprof/profile"
	"github.com/klauspost/compress/gzip"
)

// A record takes far more memory than bytes, so both are bounded.
const (
	// MaxBytes is the most that a profile may unpack to.
	MaxBytes = 128 << 20
	// MaxRecords is the most samples, locations, functions and strings that it may have in all.
	MaxRecords = 4_000_000
)

var (
	errCut     = errors.New("the profile is cut short; copy or record it again")
	errForeign = errors.New("this is not a pprof profile; make one with kprof record")
)

// Read reads a pprof file, gzipped or not. The path "-" is standard input.
func Read(path string) (*profile.Profile, error) {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, explainOpen(err)
		}
		defer file.Close()
	}
	p, err := decode(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

func explainOpen(err error) error {
	failure, ok := errors.AsType[*fs.PathError](err)
	switch {
	case ok && errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s: %w; check the name, or make a profile with kprof record", failure.Path, failure.Err)
	case ok && errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%s: %w; profiles are private to whoever recorded them, so use sudo or change its owner", failure.Path, failure.Err)
	}
	return err
}

func decode(r io.Reader) (*profile.Profile, error) {
	data, err := unpack(r)
	if err != nil {
		return nil, err
	}
	if err := checkRecords(data); err != nil {
		if isText(data) {
			return nil, errors.New("this is text, not a pprof profile; give the .pb.gz file that kprof record wrote")
		}
		return nil, err
	}
	p, err := profile.ParseUncompressed(data)
	if err == nil {
		err = p.CheckValid()
	}
	if err != nil {
		return nil, fmt.Errorf("this is a cut or damaged profile, or none at all (%.100w); copy or record it again", err)
	}
	return p, nil
}

func unpack(r io.Reader) ([]byte, error) {
	buffered := bufio.NewReader(r)
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		unzipped, err := gzip.NewReader(buffered)
		if err != nil {
			return nil, explainUnpack(err)
		}
		buffered = bufio.NewReader(unzipped)
	}
	// Other formats are recognized before the size is checked, so that a large perf.data is reported as perf.data.
	head, err := buffered.Peek(8)
	if foreign := recognize(head); foreign != nil {
		return nil, foreign
	} else if err != nil && !errors.Is(err, io.EOF) {
		return nil, explainUnpack(err)
	}
	data, err := io.ReadAll(io.LimitReader(buffered, MaxBytes+1))
	switch {
	case err != nil:
		return nil, explainUnpack(err)
	case len(data) == 0:
		return nil, errors.New("the file is empty; record it again")
	case len(data) > MaxBytes:
		return nil, fmt.Errorf("it unpacks to more than the limit of %d MiB; record for less time or at a lower frequency", MaxBytes>>20)
	}
	return data, nil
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

func isText(data []byte) bool {
	for _, b := range data {
		if b < ' ' && b != '\n' && b != '\r' && b != '\t' {
			return false
		}
	}
	return utf8.Valid(data)
}

// checkRecords walks the outermost fields of the protocol buffer without decoding them.
func checkRecords(data []byte) error {
	const (
		varint, delimited = 0, 2 // the only wire types in a profile
		// Any bytes may parse as a field or two. Input that fails after this many records is taken for a cut profile.
		convincing = 3
	)
	for records := 0; len(data) > 0; records++ {
		if records == MaxRecords {
			return fmt.Errorf("it has more than the limit of %d million records; record for less time or at a lower frequency", MaxRecords/1_000_000)
		}
		tag, tagSize := binary.Uvarint(data)
		if tagSize <= 0 || tag>>3 == 0 || tag&7 != varint && tag&7 != delimited {
			return errForeign
		}
		value, valueSize := binary.Uvarint(data[tagSize:])
		data = data[tagSize+max(valueSize, 0):]
		if tag&7 == varint {
			value = 0
		}
		if valueSize <= 0 || value > uint64(len(data)) {
			if records < convincing {
				return errForeign
			}
			return errCut
		}
		data = data[value:]
	}
	return nil
}
