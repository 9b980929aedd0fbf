package otlp

import (
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// field is one field of a protocol buffer. Its number is zero if the rest of the message is malformed.
type field struct {
	number protowire.Number
	kind   protowire.Type
	varint uint64
	bytes  []byte
	// encoded is the whole field, with its tag.
	encoded []byte
}

func fieldsOf(message []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for rest := message; len(rest) > 0; {
			number, kind, size := protowire.ConsumeField(rest)
			if size < 0 {
				yield(field{})
				return
			}
			f := field{number: number, kind: kind, encoded: rest[:size]}
			_, _, tagSize := protowire.ConsumeTag(rest)
			switch kind {
			case protowire.VarintType:
				f.varint, _ = protowire.ConsumeVarint(rest[tagSize:])
			case protowire.BytesType:
				f.bytes, _ = protowire.ConsumeBytes(rest[tagSize:])
			}
			if !yield(f) {
				return
			}
			rest = rest[size:]
		}
	}
}

// find returns the last field with a number, or a zero one.
func find(message []byte, number protowire.Number) (found field) {
	for f := range fieldsOf(message) {
		if f.number == number {
			found = f
		}
	}
	return found
}

func appendField(message []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), value)
}

// replaceField returns a copy of a message in which a field has one new value.
func replaceField(message []byte, number protowire.Number, value []byte) []byte {
	replaced := appendField(nil, number, value)
	for f := range fieldsOf(message) {
		if f.number != number {
			replaced = append(replaced, f.encoded...)
		}
	}
	return replaced
}
