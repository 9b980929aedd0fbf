package pprof

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/schema"
)

// maxMergedBytes bounds the encoded stacks and sets of labels of a sum, each counted once.
const maxMergedBytes = 512 << 20

// momentLabels change with nearly every row of a timeline, so rows keep them apart from their other labels.
var momentLabels = [...]string{schema.LabelTime, schema.LabelWaitStart, schema.LabelCPU}

// Merger adds profiles up one at a time, in memory that follows their distinct rows. It keeps only what some sample uses.
//
// Unlike profile.Merge it never joins mappings of different names or moves addresses, it keeps the sample types that
// only some profiles have, and it counts the times of every timeline from the earliest start.
type Merger struct {
	mergedTables
	about   mergedNotes
	encoder sampleEncoder
	// A piece is the encoded locations or labels of a sample, or the name of a program.
	pieces     []string
	numbers    map[string]uint32 // of the pieces
	pieceBytes int
	programs   map[uint32]bool
	rows       []mergedRow
	indices    map[rowKey]int32
	totals     []int64
	// These are scratch space.
	stack, labels profile.Sample
}

type rowKey struct {
	stack, labels, program uint32
	has                    [len(momentLabels)]bool
	moment                 [len(momentLabels)]int64 // times count from 1970
}

type mergedRow struct {
	rowKey
	values []int64 // without those of the sample types that came later
}

// NewMerger returns a Merger of no profiles.
func NewMerger() *Merger {
	return &Merger{
		mergedTables: newMergedTables(), encoder: sampleEncoder{strings: map[string]uint64{"": 0}},
		numbers: map[string]uint32{}, programs: map[uint32]bool{}, indices: map[rowKey]int32{},
	}
}

// Add adds a valid profile, which it neither changes nor keeps. An error leaves the sum as it was, unless it is a Fatal.
func (m *Merger) Add(p Stream) error {
	survey, err := p.Survey()
	if err != nil {
		return err
	}
	if m.about.profiles == 0 {
		m.begin(p)
	}
	columns := m.addTypes(p)
	m.totals = append(m.totals, make([]int64, len(m.sum.SampleType)-len(m.totals))...)
	for i, total := range survey.Totals {
		if m.totals[columns[i]] += total; m.totals[columns[i]] > MaxTotal {
			return Fatal{ErrOverflow}
		}
	}
	notes := schema.ParseComments(p.Comments)
	m.about.add(p, &notes, survey)
	program := m.number([]byte(programOf(p, &notes)))
	m.programs[program] = true
	clear(m.taken)
	for sample := range p.All() {
		row := m.rowOf(sample, p.TimeNanos, program)
		row.values = append(row.values, make([]int64, len(m.totals)-len(row.values))...)
		for i, value := range sample.Value {
			row.values[columns[i]] += value
		}
		if len(m.rows) > MaxSamples || m.pieceBytes > maxMergedBytes {
			return Fatal{fmt.Errorf("the sum is over the limit of %d million rows, or %d MiB of distinct stacks and labels; add up fewer profiles",
				MaxSamples/1_000_000, maxMergedBytes>>20)}
		}
	}
	return nil
}

// programOf names the process of another tool's samples, which is known only from its first mapping.
func programOf(p Stream, notes *schema.Notes) string {
	if notes.Value(schema.KeyFormat) != "" || len(p.Mapping) == 0 || p.Mapping[0].File == "" || p.Mapping[0].Start >= schema.KernelSpace {
		return ""
	}
	return path.Base(p.Mapping[0].File)
}

func (m *Merger) rowOf(sample *profile.Sample, start int64, program uint32) *mergedRow {
	key := rowKey{program: program}
	m.stack.Location = m.stack.Location[:0]
	for _, location := range sample.Location {
		m.stack.Location = append(m.stack.Location, m.location(location))
	}
	m.labels.Label, m.labels.NumLabel, m.labels.NumUnit = sample.Label, emptied(m.labels.NumLabel), sample.NumUnit
	maps.Copy(m.labels.NumLabel, sample.NumLabel)
	for i, label := range momentLabels {
		if numbers := sample.NumLabel[label]; len(numbers) == 1 && len(sample.NumLabel[schema.LabelTime]) > 0 {
			key.has[i], key.moment[i] = true, numbers[0]+originOf(label, start)
			delete(m.labels.NumLabel, label)
		}
	}
	key.stack = m.number(m.encoder.encode(&m.stack))
	key.labels = m.number(m.encoder.encode(&m.labels))
	at, known := m.indices[key]
	if !known {
		at = int32(len(m.rows))
		m.indices[key], m.rows = at, append(m.rows, mergedRow{rowKey: key})
	}
	return &m.rows[at]
}

// originOf returns what one of momentLabels counts from.
func originOf(label string, start int64) int64 {
	if label == schema.LabelCPU {
		return 0
	}
	return start
}

func (m *Merger) number(piece []byte) uint32 {
	number, known := m.numbers[string(piece)]
	if !known {
		kept := string(piece)
		number, m.pieceBytes = uint32(len(m.pieces)), m.pieceBytes+len(kept)
		m.numbers[kept], m.pieces = number, append(m.pieces, kept)
	}
	return number
}

// Stream returns the sum, with a timeline's rows in order of time. The Merger must not be used afterwards.
func (m *Merger) Stream() Stream {
	m.numbers, m.indices = nil, nil
	m.about.finish(m.sum)
	slices.SortStableFunc(m.rows, func(a, b mergedRow) int { return cmp.Compare(a.moment[0], b.moment[0]) })
	t := &tables{
		factors: slices.Repeat([]int64{1}, len(m.totals)), strings: make([]string, len(m.encoder.strings)),
		locations: append([]*profile.Location{nil}, m.sum.Location...),
	}
	for s, index := range m.encoder.strings {
		t.strings[index] = s
	}
	return Stream{Profile: m.sum, Samples: func(yield func(*profile.Sample) bool) {
		decoder := &sampleDecoder{tables: t}
		var message, values []byte
		for i := range m.rows {
			row := &m.rows[i]
			values = values[:0]
			for _, value := range row.values {
				values = binary.AppendUvarint(values, uint64(value))
			}
			values = append(values, make([]byte, len(m.totals)-len(row.values))...)
			message = appendBytes(append(append(message[:0], m.pieces[row.stack]...), m.pieces[row.labels]...), sampleValue, values)
			_ = decoder.decode(message) // it was encoded here
			m.addLabels(decoder, row)
			if !yield(&decoder.sample) {
				return
			}
		}
	}}
}

// addLabels gives a decoded sample the labels that its row holds apart.
func (m *Merger) addLabels(d *sampleDecoder, row *mergedRow) {
	s := &d.sample
	if program := m.pieces[row.program]; program != "" && len(m.programs) > 1 && s.Label[schema.LabelComm] == nil {
		addValue(s.Label, schema.LabelComm, program, &d.texts)
	}
	for i, label := range momentLabels {
		unit := schema.CPU.Unit
		if label == schema.LabelCPU {
			unit = "id"
		} else if m.about.withoutTimes > 0 {
			continue
		}
		if row.has[i] {
			addValue(s.NumLabel, label, row.moment[i]-originOf(label, m.sum.TimeNanos), &d.numbers)
			addValue(s.NumUnit, label, unit, &d.texts)
		}
	}
}
