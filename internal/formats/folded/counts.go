package folded

import (
	"bytes"
	"io"
	"math"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/schema"
)

// HasFractions reports whether some line's count has a fraction. It is much quicker than Read, and leaves errors to that.
func HasFractions(r io.Reader) bool {
	for lines := scanLines(io.LimitReader(r, pprof.MaxBytes)); lines.Scan(); {
		stack, word := cutLastWord(bytes.TrimSpace(lines.Bytes()))
		count, whole, isCount := parseCount(string(word))
		if isCount && !bytes.HasPrefix(stack, []byte("#")) && (row{count: count, whole: whole}).hasFraction() {
			return true
		}
	}
	return false
}

// meaning is what the counts of a file measure.
type meaning struct {
	types  []schema.ValueType // a wait has the last, and any other line the first
	factor int64              // turns a count into the types' unit
	note   string
}

// meaningOf goes by the lines where they tell, and otherwise by the value that the user asked to see. Times are in microseconds,
// as kprof and bcc write them.
func meaningOf(d dialect, value string, hasFractions bool) meaning {
	const micro, inMicro = int64(time.Microsecond), "Folded stacks have no unit; their counts are taken for microseconds."
	asked := schema.ValueType{Type: schema.TypeOfEvent(value), Unit: "count"}
	m := meaning{factor: 1, note: "Folded stacks do not say what they count; it is taken from --value."}
	switch {
	case d.hasWaits && asked == schema.Waits:
	case d.hasWaits && (d.hasOthers || value == "wall"):
		return meaning{[]schema.ValueType{schema.CPU, schema.OffCPU}, micro, inMicro}
	case d.hasWaits, d.seemsToWait && (value == "off-cpu" || value == schema.TypeOffCPU):
		return meaning{[]schema.ValueType{schema.OffCPU}, micro, inMicro}
	case asked.Type == schema.LockWait.Type:
		return meaning{[]schema.ValueType{schema.LockWait}, micro, inMicro}
	case asked.Type == schema.AllocSpace.Type || asked.Type == schema.PageSpace.Type:
		asked.Unit = schema.AllocSpace.Unit
	case value == "" || value == "off-cpu" || value == "wall" || asked.Type == schema.TypeOffCPU || asked.Type == schema.TypeCPU || asked == schema.Samples:
		asked, m.note = schema.Samples, ""
	}
	if hasFractions && asked.Unit == "count" {
		if asked == schema.Samples {
			asked.Type = "counts"
		}
		asked.Unit, m.factor = schema.Thousandths, 1000
	}
	m.types = []schema.ValueType{asked}
	return m
}

func (m meaning) sampleTypes() (types []*profile.ValueType) {
	for _, t := range m.types {
		types = append(types, &profile.ValueType{Type: t.Type, Unit: t.Unit})
	}
	return types
}

// amounts returns each row's count in the unit of the types. What rounding takes from one row goes to the next.
func (m meaning) amounts(rows []row) ([]int64, error) {
	amounts := make([]int64, len(rows))
	var carried, total float64
	for i, row := range rows {
		if total += row.count * float64(m.factor); total > pprof.MaxTotal {
			return nil, pprof.ErrOverflow
		}
		amounts[i] = row.whole * m.factor
		if row.hasFraction() {
			exact := row.count*float64(m.factor) + carried
			amounts[i] = int64(max(math.Round(exact), 0))
			carried = exact - float64(amounts[i])
		}
	}
	return amounts, nil
}
