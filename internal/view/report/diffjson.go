package report

import (
	"io"

	"github.com/kprof/kprof/internal/view/stacks"
)

type jsonDiff struct {
	jsonHead
	Old      jsonProfile           `json:"old"`
	New      jsonProfile           `json:"new"`
	OfTotals bool                  `json:"of_totals,omitempty"`
	Total    jsonChange            `json:"total"`
	Rows     []jsonDiffRow         `json:"rows"`
	Contexts map[string]jsonChange `json:"contexts,omitempty"`
}

type jsonDiffRow struct {
	jsonKey
	Self  jsonChange  `json:"self"`
	Total *jsonChange `json:"total,omitempty"`
}

type jsonChange struct {
	Old         float64 `json:"old"`
	New         float64 `json:"new"`
	Change      float64 `json:"change"`
	Noise       float64 `json:"noise"`
	WithinNoise bool    `json:"within_noise"`
}

// WriteDiffJSON writes what WriteDiff does, for scripts.
func WriteDiffJSON(w io.Writer, c *stacks.Comparison, o Options) error {
	out := jsonDiff{
		jsonHead: newJSONHead(c.New, o.By, c.Value),
		Old:      newJSONProfile(c.Old, c.Value), New: newJSONProfile(c.New, c.Value),
		Total: newJSONChange(c.Change(c.Old.Total, c.New.Total)), Rows: []jsonDiffRow{}, OfTotals: c.OfTotals(),
	}
	rows := c.Tally(o.By)
	for _, row := range rows[:o.shown(len(rows))] {
		key := newJSONKey(sideOf(c, moduleOf(o.By, row.Key)), o.By, row.Key)
		encoded := jsonDiffRow{jsonKey: key, Self: newJSONChange(row.Self)}
		if c.HasTotals(o.By) {
			encoded.Total = new(newJSONChange(row.Total))
		}
		out.Rows = append(out.Rows, encoded)
	}
	if c.Old.HasContexts || c.New.HasContexts {
		out.Contexts = map[string]jsonChange{}
		for _, row := range c.Tally(byContext) {
			out.Contexts[row.Name] = newJSONChange(row.Self)
		}
	}
	return encode(w, out)
}

func newJSONChange(c stacks.Change) jsonChange {
	return jsonChange{rounded(c.Old), rounded(c.New), rounded(c.Delta()), rounded(c.Noise), c.WithinNoise()}
}
