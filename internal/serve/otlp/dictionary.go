package otlp

import (
	"encoding/binary"

	"github.com/google/pprof/profile"
	"go.opentelemetry.io/collector/pdata/pprofile"
)

// dictionary fills the tables that the profiles of a request share. Each method returns the index of an entry, and
// adds the entry if it is new. The maps are here because pprofile's own SetString and its like search a table linearly.
type dictionary struct {
	tables          pprofile.ProfilesDictionary
	code            code
	strings, stacks map[string]int32
	attributes      map[[2]string]int32
	mappings        map[*profile.Mapping]int32
	functions       map[*profile.Function]int32
	locations       map[*profile.Location]int32
}

// newDictionary begins each table with its zero value, as OTLP requires.
func newDictionary(tables pprofile.ProfilesDictionary, code code) *dictionary {
	tables.StringTable().Append("")
	tables.StackTable().AppendEmpty()
	tables.AttributeTable().AppendEmpty()
	tables.MappingTable().AppendEmpty()
	tables.FunctionTable().AppendEmpty()
	tables.LocationTable().AppendEmpty()
	tables.LinkTable().AppendEmpty()
	return &dictionary{
		tables: tables, code: code, strings: map[string]int32{"": 0}, stacks: map[string]int32{"": 0}, attributes: map[[2]string]int32{},
		mappings: map[*profile.Mapping]int32{nil: 0}, functions: map[*profile.Function]int32{nil: 0}, locations: map[*profile.Location]int32{},
	}
}

// intern returns the index of a key. For a new key it first calls add, which must append one entry to the table.
func intern[K comparable](indices map[K]int32, key K, table interface{ Len() int }, add func()) int32 {
	index, known := indices[key]
	if !known {
		index = int32(table.Len())
		indices[key] = index
		add()
	}
	return index
}

func (d *dictionary) text(s string) int32 {
	table := d.tables.StringTable()
	return intern(d.strings, s, table, func() { table.Append(s) })
}

func (d *dictionary) attribute(key, value string) int32 {
	table := d.tables.AttributeTable()
	return intern(d.attributes, [2]string{key, value}, table, func() {
		to := table.AppendEmpty()
		to.SetKeyStrindex(d.text(key))
		to.Value().SetStr(value)
	})
}

func (d *dictionary) stack(locations []*profile.Location) int32 {
	indices := make([]int32, len(locations))
	key := make([]byte, 0, 4*len(locations))
	for i, location := range locations {
		indices[i] = d.location(location)
		key = binary.LittleEndian.AppendUint32(key, uint32(indices[i]))
	}
	table := d.tables.StackTable()
	return intern(d.stacks, string(key), table, func() { table.AppendEmpty().LocationIndices().FromRaw(indices) })
}

func (d *dictionary) location(from *profile.Location) int32 {
	table := d.tables.LocationTable()
	return intern(d.locations, from, table, func() {
		to := table.AppendEmpty()
		to.SetMappingIndex(d.mapping(from.Mapping))
		to.SetAddress(from.Address)
		for _, source := range from.Line {
			line := to.Lines().AppendEmpty()
			line.SetFunctionIndex(d.function(source.Function))
			line.SetLine(source.Line)
		}
		to.AttributeIndices().Append(d.attribute("profile.frame.type", d.code.frameType(from)))
	})
}

func (d *dictionary) mapping(from *profile.Mapping) int32 {
	table := d.tables.MappingTable()
	return intern(d.mappings, from, table, func() {
		to := table.AppendEmpty()
		to.SetMemoryStart(from.Start)
		to.SetMemoryLimit(from.Limit)
		to.SetFileOffset(from.Offset)
		to.SetFilenameStrindex(d.text(from.File))
		if from.BuildID != "" {
			to.AttributeIndices().Append(d.attribute("process.executable.build_id.gnu", from.BuildID))
		}
		if hash := d.code.hash(from); hash != "" {
			to.AttributeIndices().Append(d.attribute("process.executable.build_id.htlhash", hash))
		}
	})
}

func (d *dictionary) function(from *profile.Function) int32 {
	table := d.tables.FunctionTable()
	return intern(d.functions, from, table, func() {
		to := table.AppendEmpty()
		to.SetNameStrindex(d.text(from.Name))
		to.SetSystemNameStrindex(d.text(from.SystemName))
		to.SetFilenameStrindex(d.text(from.Filename))
		to.SetStartLine(from.StartLine)
	})
}
