package report

import (
	"cmp"
	"encoding/json"
	"io"
	"math"
	"strconv"
	"time"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/wording"
)

const byContext stacks.By = schema.LabelContext

// Users' scripts read these names. Add to them, but change none.

type jsonHead struct {
	By      stacks.By      `json:"by"`
	Value   stacks.Value   `json:"value"`
	Measure stacks.Measure `json:"measure"`
	Module  string         `json:"module,omitempty"`
}

type jsonReport struct {
	jsonHead
	Profile       jsonProfile      `json:"profile"`
	Total         int64            `json:"total"`
	Samples       int64            `json:"samples"`
	Rows          []jsonRow        `json:"rows"`
	LastFunctions []jsonFinding    `json:"last_functions,omitempty"`
	EntryPoints   []jsonFinding    `json:"entry_points,omitempty"`
	Users         []jsonFinding    `json:"users,omitempty"`
	Wakers        []jsonFinding    `json:"wakers,omitempty"`
	Contexts      map[string]int64 `json:"contexts,omitempty"`
	jsonWaits
}

type jsonProfile struct {
	Files          int            `json:"files"`
	Host           string         `json:"host,omitempty"`
	Kernel         string         `json:"kernel,omitempty"`
	Start          time.Time      `json:"start,omitzero"`
	End            time.Time      `json:"end,omitzero"`
	Duration       int64          `json:"duration_ns"`
	OffCPUFiles    int            `json:"off_cpu_files,omitempty"`
	OffCPUDuration int64          `json:"off_cpu_duration_ns,omitempty"`
	Frequency      int            `json:"frequency,omitempty"`
	ModuleSource   string         `json:"module_source,omitempty"`
	Total          int64          `json:"total"`
	Samples        int64          `json:"samples"`
	LostSamples    int64          `json:"lost_samples"`
	Warnings       []string       `json:"warnings,omitempty"`
	KworkerTime    *time.Duration `json:"kworker_ns,omitempty"`
	CausedTime     *time.Duration `json:"kworker_caused_ns,omitempty"`
	CausedPercent  *float64       `json:"kworker_caused_percent,omitempty"`
}

type jsonKey struct {
	Name        string `json:"name"`
	Module      string `json:"module,omitempty"`
	Kind        string `json:"kind,omitempty"`
	Description string `json:"description,omitempty"`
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
	jsonWaits
}

type jsonTotal struct {
	Total        int64   `json:"total"`
	TotalPercent float64 `json:"total_percent"`
	TotalSamples int64   `json:"total_samples"`
	TotalOffCPU  int64   `json:"total_off_cpu,omitempty"`
}

type jsonFinding struct {
	Process       string  `json:"process,omitempty"`
	Waker         string  `json:"waker,omitempty"`
	Function      string  `json:"function,omitempty"`
	Total         int64   `json:"total"`
	TotalPercent  float64 `json:"total_percent"`
	Mostly        string  `json:"mostly,omitempty"`
	MostlyPercent float64 `json:"mostly_percent,omitempty"`
	Via           string  `json:"via,omitempty"`
	jsonWaits
}

type jsonDiff struct {
	jsonHead
	Old      jsonProfile           `json:"old"`
	New      jsonProfile           `json:"new"`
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

// WriteJSON writes what Write does, for scripts. A module's overview has its functions as rows.
func WriteJSON(w io.Writer, set *stacks.Set, o Options) error {
	by := cmp.Or(o.By, stacks.ByFunction)
	out := jsonReport{
		jsonHead: jsonHead{by, o.Value, set.Measure(o.Value), set.Module},
		Profile:  newJSONProfile(set, o.Value),
		Total:    o.Value.Of(set.Total), Samples: o.Value.Keep(set.Total).Samples, Rows: []jsonRow{},
	}
	rows := set.Tally(o.Value, by.Grouping())
	var lengths stacks.Lengths
	for _, row := range rows {
		lengths.Merge(&row.Lengths)
	}
	out.jsonWaits = newJSONWaits(o.Value.Keep(set.Total), &lengths)
	for _, row := range rows[:o.shown(len(rows))] {
		encoded := jsonRow{
			jsonKey: newJSONKey(set, by, row.Key), Self: o.Value.Of(row.Self),
			SelfPercent: rounded(100 * set.Share(o.Value, row.Self)), SelfSamples: row.Self.Samples, SelfOffCPU: row.Self.Off,
			jsonWaits: newJSONWaits(row.Self, &row.Lengths),
		}
		if set.HasTotals(by) {
			encoded.jsonTotal = &jsonTotal{o.Value.Of(row.Total), rounded(100 * set.Share(o.Value, row.Total)), row.Total.Samples, row.Total.Off}
		}
		if by == stacks.ByProcess {
			encoded.PID = row.PID
		}
		out.Rows = append(out.Rows, encoded)
	}
	if o.By == "" {
		out.LastFunctions, out.EntryPoints, out.Users = whereTimeGoes.json(set, o), entryPoints.json(set, o), users.json(set, o)
	}
	if o.By == "" || o.Value != stacks.CPU {
		out.Wakers = wakersJSON(set, o)
	}
	if set.HasContexts {
		out.Contexts = map[string]int64{}
		for _, row := range set.Tally(o.Value, byContext.Grouping()) {
			out.Contexts[row.Name] = o.Value.Of(row.Self)
		}
	}
	return encode(w, out)
}

// WriteDiffJSON writes what WriteDiff does, for scripts.
func WriteDiffJSON(w io.Writer, c *stacks.Comparison, o Options) error {
	out := jsonDiff{
		jsonHead: jsonHead{o.By, c.Value, c.New.Measure(c.Value), c.New.Module},
		Old:      newJSONProfile(c.Old, c.Value), New: newJSONProfile(c.New, c.Value),
		Total: newJSONChange(c.Change(c.Old.Total, c.New.Total)), Rows: []jsonDiffRow{},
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

func wakersJSON(set *stacks.Set, o Options) []jsonFinding {
	o.Value = stacks.OffCPU
	encoded := wakers.json(woken(set), o)
	for i := range encoded {
		encoded[i].Waker, encoded[i].Process = encoded[i].Process, ""
	}
	return encoded
}

func (q question) json(set *stacks.Set, o Options) []jsonFinding {
	var encoded []jsonFinding
	findings := q.findings(set, o.Value)
	for _, f := range findings[:o.shown(len(findings))] {
		entry := jsonFinding{
			Process: f.Process, Function: f.Name, Total: o.Value.Of(f.Weight), TotalPercent: rounded(100 * set.Share(o.Value, f.Weight)),
			Mostly: f.detail.Name, Via: f.via, jsonWaits: newJSONWaits(f.Weight, &f.lengths),
		}
		if entry.Mostly != "" {
			entry.MostlyPercent = rounded(100 * f.detailShare)
		}
		encoded = append(encoded, entry)
	}
	return encoded
}

func newJSONProfile(set *stacks.Set, value stacks.Value) jsonProfile {
	frequency, _ := strconv.Atoi(set.Frequency()) // left out if the profiles differ in it
	encoded := jsonProfile{
		Files: set.Profiles, Host: set.Metadata(schema.KeyHost), Kernel: set.Metadata(schema.KeyKernel),
		Start: set.Start.UTC(), End: set.End.UTC(), Duration: int64(set.Duration),
		OffCPUFiles: set.OffCPUProfiles, OffCPUDuration: int64(set.OffCPUDuration),
		Frequency: frequency, ModuleSource: set.Metadata(schema.KeyModuleSource),
		Total: value.Of(set.Whole), Samples: value.Keep(set.Whole).Samples, LostSamples: set.Lost, Warnings: wording.Warnings(&set.About),
	}
	if set.Kworkers.Known {
		encoded.KworkerTime = &set.Kworkers.Time
	}
	if set.Kworkers.HasCauses {
		encoded.CausedTime, encoded.CausedPercent = &set.Kworkers.Caused, new(rounded(100*set.Kworkers.CausedShare()))
	}
	return encoded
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
	return encoded
}

func newJSONChange(c stacks.Change) jsonChange {
	return jsonChange{rounded(c.Old), rounded(c.New), rounded(c.Delta()), rounded(c.Noise), c.WithinNoise()}
}

func rounded(x float64) float64 { return math.Round(x*1000) / 1000 }

func encode(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
