package report

import (
	"cmp"

	"github.com/kprof/kprof/internal/view/stacks"
)

type jsonKey struct {
	Name        string `json:"name"`
	Module      string `json:"module,omitempty"`
	Kind        string `json:"kind,omitempty"`
	Description string `json:"description,omitempty"`
	Function    string `json:"function,omitempty"`
	Binary      string `json:"binary,omitempty"`
	Callee      string `json:"callee,omitempty"`
	File        string `json:"file,omitempty"`
	Line        int64  `json:"line,omitempty"`
}

type jsonRow struct {
	jsonKey
	PID         int64   `json:"pid,omitempty"`
	Self        int64   `json:"self"`
	SelfPercent float64 `json:"self_percent"`
	SelfSamples int64   `json:"self_samples"`
	SelfOffCPU  int64   `json:"self_off_cpu,omitempty"`
	*jsonTotal
	jsonCounts
}

type jsonTotal struct {
	Total        int64   `json:"total"`
	TotalPercent float64 `json:"total_percent"`
	TotalSamples int64   `json:"total_samples"`
	TotalOffCPU  int64   `json:"total_off_cpu,omitempty"`
}

func (r Rows) json(o Options) []jsonRow {
	rows := []jsonRow{}
	for _, row := range r.Rows[:o.shown(len(r.Rows))] {
		encoded := jsonRow{
			jsonKey: newJSONKey(r.Set, r.By, row.Key), Self: r.Value.Of(row.Self),
			SelfPercent: rounded(100 * r.Set.Share(r.Value, row.Self)), SelfSamples: row.Self.Samples, SelfOffCPU: row.Self.Off,
			jsonCounts: newJSONCounts(r.Value, row.Self, &row.Lengths),
		}
		if r.Set.HasTotals(r.By) {
			encoded.jsonTotal = &jsonTotal{r.Value.Of(row.Total), rounded(100 * r.Set.Share(r.Value, row.Total)), row.Total.Samples, row.Total.Off}
		}
		if r.By == stacks.ByProcess {
			encoded.PID = row.PID
		}
		rows = append(rows, encoded)
	}
	return rows
}

func newJSONKey(set *stacks.Set, by stacks.By, key stacks.Key) jsonKey {
	module := set.Modules[moduleOf(by, key)]
	encoded := jsonKey{
		Name: cmp.Or(key.CallSite, key.Name), Module: key.Module, Kind: module.Kind,
		Binary: key.Binary, Callee: key.Callee, File: key.File, Line: key.Line,
	}
	if by == stacks.ByModule {
		encoded.Description = module.Description
	}
	if by == stacks.ByLine {
		encoded.Name = cmp.Or(key.Source(), stacks.Unknown)
	}
	if by == stacks.ByLine || by == stacks.ByAddress {
		encoded.Function = key.Name
	}
	return encoded
}
