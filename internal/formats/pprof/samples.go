package pprof

import (
	"fmt"

	"github.com/google/pprof/profile"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kprof/kprof/internal/schema"
)

// The views use far less of a sample than this. The rest is checked and dropped.
const (
	maxSampleLocations = 1 << 16
	maxLabelValues     = 16
)

func damaged(why string) error {
	return fmt.Errorf("this is a cut or damaged profile, or none at all (%.100s); copy or record it again", why)
}

// tables is what samples refer to.
type tables struct {
	factors []int64 // turn each value into its base unit
	side    Side
	pruner
	strings []string
	// Writers number locations from 1, so a slice finds nearly all of them.
	locations []*profile.Location
	others    map[uint64]*profile.Location
}

// newTables also gives the profile base units, and takes dropped functions out of its locations.
func newTables(p *profile.Profile, encoded []byte) *tables {
	t := &tables{factors: toBaseUnits(p), pruner: newPruner(p), locations: make([]*profile.Location, len(p.Location)+1), others: map[uint64]*profile.Location{}}
	for _, location := range p.Location {
		if location.ID < uint64(len(t.locations)) {
			t.locations[location.ID] = location
		} else {
			t.others[location.ID] = location
		}
	}
	for f := range fieldsOf(encoded) {
		if f.id == profileString {
			t.strings = append(t.strings, string(f.content))
		}
	}
	return t
}

func (t *tables) location(id uint64) *profile.Location {
	if id < uint64(len(t.locations)) {
		return t.locations[id]
	}
	return t.others[id]
}

// sampleDecoder decodes one sample after another into the same memory.
type sampleDecoder struct {
	*tables
	sample profile.Sample
	// onlyChecks leaves out all that a Survey does not need.
	onlyChecks  bool
	sawNegative bool
	// These hold the first value of each label, and the first unit.
	texts   []string
	numbers []int64
}

func (d *sampleDecoder) decode(message []byte) error {
	s := &d.sample
	s.Location, s.Value, d.texts, d.numbers = s.Location[:0], s.Value[:0], d.texts[:0], d.numbers[:0]
	s.Label, s.NumLabel, s.NumUnit = emptied(s.Label), emptied(s.NumLabel), emptied(s.NumUnit)
	for f := range fieldsOf(message) {
		var err error
		switch f.id {
		case malformed:
			err = damaged("a sample is malformed")
		case sampleLocation:
			err = d.addLocations(f.content)
		case sampleValue:
			err = d.addValues(f.content)
		case sampleLabel:
			err = d.addLabel(f.content)
		}
		if err != nil {
			return err
		}
	}
	if len(s.Value) != len(d.factors) || len(d.factors) == 0 {
		return damaged("a sample's values do not match the sample types")
	}
	s.Location = d.prune(s.Location)
	return nil
}

// emptied replaces a map that has grown large, because clearing takes time for all of its room.
func emptied[V any](labels map[string]V) map[string]V {
	if labels == nil || len(labels) > 64 {
		return map[string]V{}
	}
	clear(labels)
	return labels
}

func (d *sampleDecoder) addLocations(ids []byte) error {
	for len(ids) > 0 {
		id, size := uint64(ids[0]), 1
		if id >= 0x80 {
			id, size = protowire.ConsumeVarint(ids)
		}
		location := d.location(id)
		if size < 0 || location == nil {
			return damaged("a sample has a location that is not there")
		}
		if ids = ids[size:]; !d.onlyChecks && len(d.sample.Location) < maxSampleLocations {
			d.sample.Location = append(d.sample.Location, location)
		}
	}
	return nil
}

func (d *sampleDecoder) addValues(values []byte) error {
	for len(values) > 0 {
		encoded, size := protowire.ConsumeVarint(values)
		if size < 0 || len(d.sample.Value) == len(d.factors) {
			return damaged("a sample's values do not match the sample types")
		}
		value, factor := int64(encoded), d.factors[len(d.sample.Value)]
		if value < -MaxTotal || factor > 1 && max(value, -value) > MaxTotal/factor {
			return ErrOverflow
		}
		d.sawNegative = d.sawNegative || value < 0
		d.sample.Value, values = append(d.sample.Value, d.side.of(value)*factor), values[size:]
	}
	return nil
}

// addLabel follows the pprof library, for which a label with no text, number or unit is not there.
func (d *sampleDecoder) addLabel(message []byte) error {
	var parts [labelUnit + 1]uint64
	for f := range fieldsOf(message) {
		if f.id == malformed {
			return damaged("a label is malformed")
		} else if f.id <= labelUnit {
			parts[f.id], _ = protowire.ConsumeVarint(f.content)
		}
	}
	if max(parts[labelKey], parts[labelText], parts[labelUnit]) >= uint64(len(d.strings)) {
		return damaged("a label has a string that is not there")
	}
	switch s, key := &d.sample, d.strings[parts[labelKey]]; {
	case d.onlyChecks && key != schema.LabelTime:
	case parts[labelText] != 0:
		addValue(s.Label, key, d.strings[parts[labelText]], &d.texts)
	case parts[labelNumber] != 0 || parts[labelUnit] != 0:
		addValue(s.NumLabel, key, int64(parts[labelNumber]), &d.numbers)
		addValue(s.NumUnit, key, d.strings[parts[labelUnit]], &d.texts)
	}
	return nil
}

// addValue keeps a label's first value in some shared room, which saves an allocation for each label of each sample.
func addValue[V any](labels map[string][]V, key string, value V, room *[]V) {
	switch values := labels[key]; {
	case values == nil:
		*room = append(*room, value)
		last := len(*room) - 1
		labels[key] = (*room)[last : last+1 : last+1]
	case len(values) < maxLabelValues:
		labels[key] = append(values, value)
	}
}
