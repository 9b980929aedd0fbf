package hotspot

import (
	"cmp"
	"errors"
	"strings"
)

// SymbolPrefix begins the name of every symbol of libjvm.so that Open needs.
const SymbolPrefix = "gHotSpotVM"

// The largest table, of JDK 11, has under 1,000 entries.
const maxTableEntries = 8192

// field is a member of one of the JVM's C++ classes. The offset of a static member is its address.
// A size of zero means that this JVM has no such member.
type field struct{ offset, size uint64 }

func (f field) exists() bool { return f.size != 0 }

// tables is the description of its own classes that HotSpot exports for debuggers.
type tables struct {
	fields map[string]member // by Class.member
	sizes  map[string]uint64 // by type
	// missing is the first thing that was needed and is not there.
	missing string
}

type member struct {
	offset   uint64
	typeName string
}

func readTables(r *reader, symbols map[string]uint64) (*tables, error) {
	if symbols[SymbolPrefix+"Structs"] == 0 {
		return nil, errors.New("it is not HotSpot, or was built without its tables for debuggers")
	}
	t := &tables{fields: map[string]member{}, sizes: map[string]uint64{}}
	value := func(name string) uint64 { return r.word(symbols[SymbolPrefix+name]) }
	each := func(table string, visit func(entry uint64, typeName string)) {
		entry, stride, nameAt := value(table+"s"), value(table+"EntryArrayStride"), value(table+"EntryTypeNameOffset")
		for n := 0; n < maxTableEntries && r.word(entry+nameAt) != 0 && !r.failed; n++ {
			visit(entry, r.text(r.word(entry+nameAt)))
			entry += stride
		}
	}

	sizeAt := value("TypeEntrySizeOffset")
	each("Type", func(entry uint64, name string) { t.sizes[name] = r.word(entry + sizeAt) })
	nameAt, typeAt := value("StructEntryFieldNameOffset"), value("StructEntryTypeStringOffset")
	staticAt, offsetAt, addressAt := value("StructEntryIsStaticOffset"), value("StructEntryOffsetOffset"), value("StructEntryAddressOffset")
	each("Struct", func(entry uint64, class string) {
		m := member{offset: r.word(entry + offsetAt)}
		if r.get(entry, field{staticAt, 4}) != 0 {
			m.offset = r.word(entry + addressAt)
		}
		if typeName := r.word(entry + typeAt); typeName != 0 {
			m.typeName = r.text(typeName)
		}
		t.fields[class+"."+r.text(r.word(entry+nameAt))] = m
	})
	if r.failed {
		return nil, cmp.Or(r.err, ErrNotStarted)
	}
	return t, nil
}

// optional returns the first of some members that exists, since they move between classes from release to release.
func (t *tables) optional(names ...string) field {
	for _, name := range names {
		if m, ok := t.fields[name]; ok {
			// What has no size of its own here is a pointer, or a structure of which only the offset is used.
			size := t.sizes[strings.TrimPrefix(strings.TrimPrefix(m.typeName, "volatile "), "const ")]
			if size == 0 || size > 8 {
				size = 8
			}
			return field{m.offset, size}
		}
	}
	return field{}
}

func (t *tables) need(names ...string) field {
	f := t.optional(names...)
	if !f.exists() {
		t.missing = cmp.Or(t.missing, names[0])
	}
	return f
}

func (t *tables) size(typeName string) uint64 {
	const maxTypeSize = 1024
	size := t.sizes[typeName]
	if size == 0 || size > maxTypeSize {
		t.missing = cmp.Or(t.missing, typeName)
	}
	return size
}
