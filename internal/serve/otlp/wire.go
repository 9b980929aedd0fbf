package otlp

import "google.golang.org/protobuf/encoding/protowire"

// message is an encoded protobuf message. Its methods append a field, and leave out a number that is zero.
type message []byte

func (m message) number(field protowire.Number, value uint64) message {
	if value == 0 {
		return m
	}
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), value)
}

func (m message) fixed64(field protowire.Number, value uint64) message {
	return protowire.AppendFixed64(protowire.AppendTag(m, field, protowire.Fixed64Type), value)
}

func (m message) bytes(field protowire.Number, value []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
}

func (m message) packed(field protowire.Number, values ...uint64) message {
	if len(values) == 0 {
		return m
	}
	var list []byte
	for _, value := range values {
		list = protowire.AppendVarint(list, value)
	}
	return m.bytes(field, list)
}

// find returns the encoded value of a field, or nil.
func (m message) find(field protowire.Number, kind protowire.Type) []byte {
	for len(m) > 0 {
		number, itsKind, size := protowire.ConsumeField(m)
		if size < 0 {
			break
		}
		if number == field && itsKind == kind {
			_, _, tagSize := protowire.ConsumeTag(m)
			return m[tagSize:size]
		}
		m = m[size:]
	}
	return nil
}

// table is one of the dictionary's lists. Entry 0 is the zero value, and no entry is there twice.
type table struct {
	field   protowire.Number
	encoded message
	indices map[string]uint64
}

func newTable(field protowire.Number, zero message) *table {
	t := &table{field: field, indices: map[string]uint64{}}
	t.add(zero)
	return t
}

func (t *table) add(entry message) uint64 {
	index, known := t.indices[string(entry)]
	if !known {
		index = uint64(len(t.indices))
		t.indices[string(entry)], t.encoded = index, t.encoded.bytes(t.field, entry)
	}
	return index
}
