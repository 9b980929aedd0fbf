// Package pprof writes pprof files, and reads them. It reads within limits, and its errors say
// what is wrong with a bad file.
package pprof

import (
	"bytes"
	"fmt"
	"io"

	"github.com/google/pprof/profile"
)

const (
	// MaxSamples is the most that a profile may have. They take time to read, but no memory.
	MaxSamples = 8_000_000
	// A profile's tables, which are all but its samples, may take this much memory, and more for each byte of its file
	// past the first megabyte. That is many times what a real profile needs.
	tableMemory, tableMemoryPerByte = 256 << 20, 256
)

// Decode reads and checks all of a profile, turns its times into nanoseconds and its sizes into bytes, and applies its drop_frames.
// It keeps the samples packed, and unpacks them each time that they are ranged over.
func Decode(r io.Reader) (Stream, error) { return DecodeSide(r, OnlyNew) }

// DecodeSide is Decode, with a choice of what to take of a profile that has negative values.
func DecodeSide(r io.Reader, side Side) (Stream, error) {
	var packed bytes.Buffer
	encoded, err := readTables(io.TeeReader(io.LimitReader(r, MaxBytes+1), &packed), &packed)
	if err != nil {
		return Stream{}, err
	}
	p, err := profile.ParseUncompressed(encoded)
	if err == nil {
		err = p.CheckValid()
	}
	if err != nil {
		return Stream{}, damaged(err.Error())
	}
	samples := packedSamples{newTables(p, encoded), packed.Bytes()}
	samples.tables.side = side
	// Whatever is wrong with a sample is found before any is used, so that a bad file counts for nothing.
	survey := &Survey{Totals: make([]int64, len(p.SampleType))}
	checker := &sampleDecoder{tables: samples.tables, onlyChecks: true}
	if err := samples.each(checker, survey.add); err != nil {
		return Stream{}, err
	}
	s := Stream{Profile: p, Samples: samples.all, FileSize: packed.Len(), survey: survey}
	if checker.sawNegative {
		s.asSide(side)
	}
	return s, nil
}

// readTables returns a profile's protocol buffer without its samples. The file is what has been read of it so far.
func readTables(r io.Reader, file *bytes.Buffer) (encoded []byte, err error) {
	var samples, memory int
	err = eachRecord(r, func(f field, record []byte) error {
		if f.id == profileSample {
			if samples++; samples > MaxSamples {
				return fmt.Errorf("it has more than the limit of %d million samples; record for less time or at a lower frequency", MaxSamples/1_000_000)
			}
			return nil
		}
		if memory += memoryOf(f); memory > tableMemory+tableMemoryPerByte*max(file.Len()-1<<20, 0) {
			return fmt.Errorf("its locations, functions and strings would take over %d MiB of memory, the limit for a file of its size; "+
				"if it is a real profile, unpack it with gunzip first", memory>>20)
		}
		encoded = append(encoded, record...)
		return nil
	})
	return encoded, err
}

// memoryOf estimates the bytes that a record takes once it is decoded.
func memoryOf(f field) int {
	const structure, stringHeader, line = 160, 40, 48
	size := len(f.content)
	switch f.id {
	case profileString:
		return stringHeader + 3*size
	case profileComment:
		return stringHeader * size
	case profileLocation:
		for part := range fieldsOf(f.content) {
			if part.id == locationLine {
				size += line
			}
		}
	}
	return structure + size
}

// packedSamples is the samples of a file.
type packedSamples struct {
	tables *tables
	file   []byte
}

func (s packedSamples) each(decoder *sampleDecoder, use func(*profile.Sample) error) error {
	return eachRecord(bytes.NewReader(s.file), func(f field, _ []byte) error {
		if f.id != profileSample {
			return nil
		}
		if err := decoder.decode(f.content); err != nil {
			return err
		}
		return use(&decoder.sample)
	})
}

// all yields samples that have been checked, so it meets no error.
func (s packedSamples) all(yield func(*profile.Sample) bool) {
	_ = s.each(&sampleDecoder{tables: s.tables}, func(sample *profile.Sample) error {
		if !yield(sample) {
			return io.EOF
		}
		return nil
	})
}
