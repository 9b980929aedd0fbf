package folded

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab/kernel/byname"
)

// Options say what a file of folded stacks does not.
type Options struct {
	// Value is what the counts measure, as it is spelled for --value. With "" they are samples, unless the lines are kprof's waits.
	Value string
	// Old chooses the first of a line's two counts, where a file has two.
	Old bool
	// InThousandths reads whole counts as if they had fractions, to go with a file that has.
	InThousandths bool
	// Modules is called if there are kernel frames. It may be nil, or return nil.
	Modules func() (*byname.Finder, error)
}

// Is reports whether some first bytes are text, which is all that folded stacks have in common.
func Is(head []byte) bool {
	decoded, _ := io.ReadAll(io.LimitReader(text.Decode(bytes.NewReader(head)), 512))
	// A tool that wrote names as they came may have left a control character in one, but not in the very first.
	first, _, _ := bytes.Cut(decoded, []byte(";"))
	isControl := func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' && r != '\r' && r != '\x1b' }
	return len(decoded) > 0 && !bytes.ContainsFunc(first, isControl) && bytes.IndexByte(decoded, 0) < 0
}

// IsDifference reports whether the whole lines among some first bytes have two counts each.
func IsDifference(head []byte) bool {
	decoded, _ := io.ReadAll(text.Decode(bytes.NewReader(head)))
	if end := bytes.LastIndexAny(decoded, "\r\n"); end > 0 {
		decoded = decoded[:end]
	}
	t, err := readTable(bytes.NewReader(decoded))
	return err == nil && t.hasTwoCounts()
}

// stack is one sample of the profile.
type stack struct {
	task   *task
	frames []uint32 // indices of reader.frames, the leaf first
	amount int64
}

type reader struct {
	meaning
	stacks []stack
	frames []*frame
}

// Read reads folded stacks of any tool. Kernel frames get modules by name, unless the file names its modules itself.
func Read(r io.Reader, options Options) (pprof.Stream, error) {
	t, err := readTable(r)
	if err != nil {
		return pprof.Stream{}, err
	}
	var remarks []string
	hasFractions := options.InThousandths || slices.ContainsFunc(t.rows, row.hasFraction)
	if t.hasTwoCounts() {
		hasFractions = t.chooseCount(options.Old) || hasFractions
		remarks = append(remarks, "Each line has an old count and a new one. Views show the new; kprof diff with this one file compares them.")
	}
	parser := newParser(t)
	in := &reader{meaning: meaningOf(parser.dialect, options.Value, hasFractions)}
	if err := in.parseRows(parser, t.rows); err != nil {
		return pprof.Stream{}, err
	}

	p := &profile.Profile{SampleType: in.sampleTypes(), PeriodType: &profile.ValueType{}}
	n := &namer{parser: parser, profile: p, notes: &schema.Notes{}, mappings: map[mappingKey]*profile.Mapping{}, kinds: map[string]string{}}
	finder, err := n.place(in.frames, options.Modules)
	if err != nil {
		return pprof.Stream{}, err
	}
	// The first mapping is taken for the program's, which is not known.
	n.mapping("", false)
	for _, f := range in.frames {
		n.name(f)
	}
	n.describeModules(finder)
	for _, remark := range append(remarks, in.note, n.remark()) {
		if remark != "" {
			n.notes.Metadata = append(n.notes.Metadata, schema.Property{Key: schema.KeyNote, Value: in.types[0].Type + ": " + remark})
		}
	}
	if t.skipped > 0 {
		warning := fmt.Sprintf("lines that do not end in a count were left out: %d, of which the first is line %d", t.skipped, t.firstSkipped)
		n.notes.Metadata = append(n.notes.Metadata, schema.Property{Key: schema.KeyWarning, Value: warning})
	}
	for _, comment := range n.notes.Comments() {
		p.Comments = append(p.Comments, text.Printable(comment))
	}
	return pprof.Stream{Profile: p, Samples: in.samples, FileSize: t.size}, nil
}

func (in *reader) parseRows(p *parser, rows []row) error {
	amounts, err := in.amounts(rows)
	if err != nil {
		return err
	}
	numbers, tasks := map[frameKey]uint32{}, map[task]*task{}
	var keys []frameKey
	for i, row := range rows {
		if amounts[i] == 0 {
			continue
		}
		var t task
		t, keys = p.parse(keys[:0], row.words)
		if tasks[t] == nil {
			tasks[t] = &task{text.Printable(t.process), text.Printable(t.thread), text.Printable(t.waker), t.state, t.pid, t.tid}
		}
		// The row's memory is used again, since it is the most of a file's.
		frames := row.words[:0]
		for _, key := range slices.Backward(keys) {
			number, known := numbers[key]
			if !known {
				number = uint32(len(in.frames))
				numbers[key], in.frames = number, append(in.frames, &frame{frameKey: key})
			}
			frames = append(frames, number)
		}
		if len(in.frames) > 2*MaxNames {
			return tooLarge(fmt.Sprintf("%d distinct frames", 2*MaxNames))
		}
		in.stacks = append(in.stacks, stack{tasks[t], frames, amounts[i]})
	}
	return nil
}

func (in *reader) samples(yield func(*profile.Sample) bool) {
	sample := &profile.Sample{
		Value: make([]int64, len(in.types)), Label: map[string][]string{}, NumLabel: map[string][]int64{},
		NumUnit: map[string][]string{schema.LabelPID: {"id"}, schema.LabelTID: {"id"}},
	}
	var own []*frame
	for _, s := range in.stacks {
		sample.Location, own = sample.Location[:0], own[:0]
		for _, number := range s.frames {
			f := in.frames[number]
			sample.Location, own = append(sample.Location, f.location), append(own, f)
			if f.code.Module == "" && (f.code.Function == schema.WokenBy || f.code.Function == schema.HeldBy) {
				own = own[:0]
			}
		}
		column := 0
		if s.task.state != "" {
			column = len(in.types) - 1
		}
		clear(sample.Value)
		sample.Value[column] = s.amount
		s.task.label(sample, schema.ChargeOf(own, s.task.state != "" || in.types[column] == schema.OffCPU))
		if !yield(sample) {
			return
		}
	}
}

// label replaces a sample's labels.
func (t *task) label(sample *profile.Sample, charge schema.Charge) {
	clear(sample.Label)
	clear(sample.NumLabel)
	for _, label := range [...][2]string{
		{schema.LabelComm, t.process}, {schema.LabelThread, t.thread}, {schema.LabelWaker, t.waker}, {schema.LabelState, t.state},
		{schema.LabelModule, text.Printable(charge.Module)}, {schema.LabelModuleKind, charge.Kind}, {schema.LabelSubsystem, charge.Subsystem},
	} {
		if label[1] != "" {
			sample.Label[label[0]] = []string{label[1]}
		}
	}
	if t.pid != 0 {
		sample.NumLabel[schema.LabelPID] = []int64{t.pid}
	}
	if t.tid != 0 {
		sample.NumLabel[schema.LabelTID] = []int64{t.tid}
	}
}
