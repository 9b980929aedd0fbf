package pprof

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/google/pprof/profile"
	"github.com/klauspost/compress/gzip"
	"google.golang.org/protobuf/encoding/protowire"
)

// Write writes a profile as a gzipped pprof file. Encoding changes a profile, so nothing else may use it meanwhile.
func Write(w io.Writer, p *profile.Profile) error { return Stream{Profile: p}.Write(w) }

// Write writes a gzipped pprof file, with memory for one sample at a time. Nothing else may use the profile meanwhile.
func (s Stream) Write(w io.Writer) error {
	// The packer makes many small writes.
	buffered := bufio.NewWriterSize(w, 64<<10)
	packer := newPacker(buffered)
	if err := s.encode(packer); err != nil {
		return err
	}
	if err := packer.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

// Pack returns the bytes that Write writes.
func Pack(p *profile.Profile) []byte { return Stream{Profile: p}.Pack() }

// Pack returns the bytes that Write writes. They have no spare capacity, because queues keep them for long.
func (s Stream) Pack() []byte {
	if s.packed != nil {
		return s.packed()
	}
	var packed bytes.Buffer
	_ = s.Write(&packed) // writing to a Buffer cannot fail
	return slices.Clone(packed.Bytes())
}

// PackedOnce returns a stream whose calls of Pack all share one result, so neither it nor that result may be changed.
func (s Stream) PackedOnce() Stream {
	s.packed = sync.OnceValue(s.Pack)
	return s
}

// Encode returns a profile's protocol buffer, uncompressed. Nothing else may use the profile meanwhile.
func Encode(p *profile.Profile) []byte {
	var encoded bytes.Buffer
	_ = Stream{Profile: p}.encode(&encoded) // writing to a Buffer cannot fail
	return encoded.Bytes()
}

// Compress gzips an encoded profile. The result has no spare capacity, because queues keep it for long.
func Compress(encoded []byte) []byte {
	var packed bytes.Buffer
	packer := newPacker(&packed)
	_, _ = packer.Write(encoded) // writing to a Buffer cannot fail
	_ = packer.Close()
	return slices.Clone(packed.Bytes())
}

// newPacker compresses every profile that kprof writes or sends.
func newPacker(w io.Writer) *gzip.Writer {
	// Level 4 takes about a quarter less time than the default, for files that are 2% larger.
	packer, _ := gzip.NewWriterLevel(w, 4)
	return packer
}

// encode has the library encode all but the samples, of which it would keep two more copies.
// The strings that only samples use come last: the entries of a repeated field may be anywhere in a message.
func (s Stream) encode(w io.Writer) error {
	types, tables := s.encodeTables()
	if _, err := w.Write(types); err != nil {
		return err
	}
	e := sampleEncoder{strings: map[string]uint64{}}
	for f := range fieldsOf(tables) {
		if f.id == profileString {
			e.strings[string(f.content)] = uint64(len(e.strings))
		}
	}
	var record []byte
	for sample := range s.All() {
		record = appendBytes(record[:0], profileSample, e.encode(sample))
		if _, err := w.Write(record); err != nil {
			return err
		}
	}
	_, err := w.Write(append(tables, e.addedStrings...))
	return err
}

// encodeTables returns the protocol buffer of what goes before the samples, and of what goes after them.
//
// The library is shown the labels of a few samples, which are then taken out again. It numbers their strings first,
// so the strings that nearly every sample has get indices of one byte.
func (s Stream) encodeTables() (before, after []byte) {
	const shown = 100
	p := s.Tables()
	for i := 0; i < len(s.Sample); i += len(s.Sample)/shown + 1 {
		p.Sample = append(p.Sample, &profile.Sample{Label: s.Sample[i].Label, NumLabel: s.Sample[i].NumLabel, NumUnit: s.Sample[i].NumUnit})
	}
	var encoded bytes.Buffer
	_ = p.WriteUncompressed(&encoded) // writing to a Buffer cannot fail
	// The samples lie together, after the sample types.
	all := encoded.Bytes()
	var start, end int
	for end < len(all) {
		id, _, size := protowire.ConsumeField(all[end:])
		if id > profileSample {
			break
		}
		if end += size; id < profileSample {
			start = end
		}
	}
	return all[:start], all[end:]
}

type sampleEncoder struct {
	strings      map[string]uint64 // their indices
	addedStrings []byte            // encoded
	// These are scratch space.
	message, part []byte
	keys          []string
}

// encode returns a sample's message, which is valid until the next call.
func (e *sampleEncoder) encode(sample *profile.Sample) []byte {
	e.part = e.part[:0]
	for _, location := range sample.Location {
		e.part = binary.AppendUvarint(e.part, location.ID)
	}
	e.message = appendBytes(e.message[:0], sampleLocation, e.part)
	e.part = e.part[:0]
	for _, value := range sample.Value {
		e.part = binary.AppendUvarint(e.part, uint64(value))
	}
	e.message = appendBytes(e.message, sampleValue, e.part)

	for _, key := range sortKeys(&e.keys, sample.Label) {
		for _, value := range sample.Label[key] {
			e.addLabel(key, value, 0, "")
		}
	}
	for _, key := range sortKeys(&e.keys, sample.NumLabel) {
		units := sample.NumUnit[key]
		for i, number := range sample.NumLabel[key] {
			unit := ""
			if i < len(units) {
				unit = units[i]
			}
			e.addLabel(key, "", number, unit)
		}
	}
	return e.message
}

func sortKeys[V any](room *[]string, labels map[string]V) []string {
	*room = slices.AppendSeq((*room)[:0], maps.Keys(labels))
	slices.Sort(*room)
	return *room
}

func (e *sampleEncoder) addLabel(key, text string, number int64, unit string) {
	e.part = appendNumber(e.part[:0], labelKey, e.indexOf(key))
	e.part = appendNumber(e.part, labelText, e.indexOf(text))
	e.part = appendNumber(e.part, labelNumber, uint64(number))
	e.part = appendNumber(e.part, labelUnit, e.indexOf(unit))
	e.message = appendBytes(e.message, sampleLabel, e.part)
}

func (e *sampleEncoder) indexOf(s string) uint64 {
	if s == "" {
		return 0
	}
	index, known := e.strings[s]
	if !known {
		index = uint64(len(e.strings))
		e.strings[s], e.addedStrings = index, appendBytes(e.addedStrings, profileString, []byte(s))
	}
	return index
}
