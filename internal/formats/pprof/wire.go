package pprof

import (
	"encoding/binary"
	"iter"
)

// The wire types of protocol buffers that a profile uses.
const (
	wireVarint    = 0
	wireDelimited = 2
)

// Numbers of the fields in profile.proto that are read or written here. The library handles the others.
const (
	profileSample = 2
	profileString = 6

	sampleLocation = 1
	sampleValue    = 2
	sampleLabel    = 3

	labelKey    = 1
	labelText   = 2
	labelNumber = 3
	labelUnit   = 4
)

// field is a field of a message: a number, or bytes.
type field struct {
	id        uint64
	delimited bool
	number    uint64
	bytes     []byte
}

// cutField takes the first field off a message. It reports false if that is malformed or cut short.
func cutField(message []byte) (f field, rest []byte, ok bool) {
	tag, tagSize := binary.Uvarint(message)
	if tagSize <= 0 || tag&7 != wireVarint && tag&7 != wireDelimited {
		return f, nil, false
	}
	number, numberSize := binary.Uvarint(message[tagSize:])
	if numberSize <= 0 {
		return f, nil, false
	}
	f, rest = field{id: tag >> 3, delimited: tag&7 == wireDelimited, number: number}, message[tagSize+numberSize:]
	if !f.delimited {
		return f, rest, true
	}
	if number > uint64(len(rest)) {
		return f, nil, false
	}
	f.bytes = rest[:number]
	return f, rest[number:], true
}

// fieldsOf yields a message's fields, up to the first that is malformed.
func fieldsOf(message []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for {
			f, rest, ok := cutField(message)
			if !ok || !yield(f) {
				return
			}
			message = rest
		}
	}
}

// appendNumber leaves a zero out, since that is what a missing field means.
func appendNumber(message []byte, id, number uint64) []byte {
	if number == 0 {
		return message
	}
	return binary.AppendUvarint(binary.AppendUvarint(message, id<<3|wireVarint), number)
}

func appendBytes[B []byte | string](message []byte, id uint64, content B) []byte {
	message = binary.AppendUvarint(message, id<<3|wireDelimited)
	return append(binary.AppendUvarint(message, uint64(len(content))), content...)
}
