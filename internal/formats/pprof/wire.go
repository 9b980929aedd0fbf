package pprof

import (
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// Numbers of the fields in profile.proto that matter here. The pprof library reads and writes all but samples.
const (
	profileSample   = 2
	profileLocation = 4
	profileString   = 6
	profileComment  = 13

	sampleLocation = 1
	sampleValue    = 2
	sampleLabel    = 3

	labelKey    = 1
	labelText   = 2
	labelNumber = 3
	labelUnit   = 4

	locationLine = 4
)

// malformed is the id of a field that cannot be read. No real field has it.
const malformed = 0

// field is a field of a protocol buffer.
type field struct {
	id protowire.Number
	// content is the bytes of a string, a message or a packed list, or those of a single number.
	content []byte
}

// fieldsOf yields a message's fields. One that is malformed is the last.
func fieldsOf(message []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for len(message) > 0 {
			id, kind, size := protowire.ConsumeTag(message)
			var content []byte
			if size > 0 {
				if message = message[size:]; kind == protowire.BytesType {
					content, size = protowire.ConsumeBytes(message)
				} else if size = protowire.ConsumeFieldValue(id, kind, message); size > 0 {
					content = message[:size]
				}
			}
			if size < 0 {
				yield(field{id: malformed})
				return
			}
			if !yield(field{id, content}) {
				return
			}
			message = message[size:]
		}
	}
}

// appendNumber leaves a zero out, since that is what a missing field means.
func appendNumber(message []byte, id protowire.Number, number uint64) []byte {
	if number == 0 {
		return message
	}
	return protowire.AppendVarint(protowire.AppendTag(message, id, protowire.VarintType), number)
}

func appendBytes(message []byte, id protowire.Number, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, id, protowire.BytesType), content)
}
