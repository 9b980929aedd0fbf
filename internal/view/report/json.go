package report

import (
	"cmp"
	"encoding/json"
	"io"
	"math"
	"slices"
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
	Modules []string       `json:"modules,omitempty"`
	Filter  string         `json:"filter,omitempty"`
	Notes   []string       `json:"notes,omitempty"`
}

// jsonTotals begins every kind of report.
type jsonTotals struct {
	jsonHead
	Profile jsonProfile `json:"profile"`
	Total   int64       `json:"total"`
	Samples int64       `json:"samples"`
	Events  []jsonEvent `json:"events,omitempty"`
}

type jsonEvent struct {
	Value   string         `json:"value"`
	Measure stacks.Measure `json:"measure"`
	Total   int64          `json:"total"`
	Samples int64          `json:"samples"`
}

type jsonReport struct {
	jsonTotals
	Rows          []jsonRow        `json:"rows"`
	LastFunctions []jsonFinding    `json:"last_functions,omitempty"`
	EntryPoints   []jsonFinding    `json:"entry_points,omitempty"`
	Users         []jsonFinding    `json:"users,omitempty"`
	Wakers        []jsonFinding    `json:"wakers,omitempty"`
	Locks         []jsonLock       `json:"locks,omitempty"`
	Holders       []jsonHolder     `json:"holders,omitempty"`
	FromStacks    int64            `json:"from_stacks_ns,omitempty"`
	Caches        []jsonRow        `json:"caches,omitempty"`
	CallSites     []jsonRow        `json:"call_sites,omitempty"`
	Contexts      map[string]int64 `json:"contexts,omitempty"`
	jsonCounts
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

type jsonFinding struct {
	Process       string  `json:"process,omitempty"`
	Waker         string  `json:"waker,omitempty"`
	Function      string  `json:"function,omitempty"`
	Total         int64   `json:"total"`
	TotalPercent  float64 `json:"total_percent"`
	Mostly        string  `json:"mostly,omitempty"`
	MostlyPercent float64 `json:"mostly_percent,omitempty"`
	Via           string  `json:"via,omitempty"`
	jsonCounts
}

// WriteJSON writes what Write does, for scripts. With no grouping the rows are modules, or in a module's overview its functions.
func WriteJSON(w io.Writer, set *stacks.Set, o Options) error {
	by, isOverview := cmp.Or(o.By, stacks.ByModule), o.By == "" && len(set.Filtered.Modules) > 0
	if isOverview {
		by = stacks.ByFunction
	}
	rows := NewRows(set, o.Value, by)
	out := jsonReport{jsonTotals: newJSONTotals(set, by, o.Value), Rows: rows.json(o)}
	var lengths stacks.Lengths
	for _, row := range rows.Rows {
		lengths.Merge(&row.Lengths)
	}
	out.jsonCounts = newJSONCounts(o.Value, o.Value.Keep(set.Total), &lengths)
	if isOverview {
		out.LastFunctions, out.EntryPoints, out.Users = whereTimeGoes.json(set, o), entryPoints.json(set, o), users.json(set, o)
	}
	if showsWakers(o.Value, isOverview) {
		out.Wakers = wakersJSON(set, o)
	}
	switch _, isCall := wording.Called(&set.About, o.Value); {
	case o.Value.Main() == stacks.Locks:
		out.Locks, out.Holders, out.FromStacks = locksJSON(set, o), holdersJSON(set, o), stacks.Locks.Of(readFromStacks(set))
	case o.By == "" && o.Value.Main() == stacks.Allocs:
		out.Caches = NewRows(set, o.Value, bySlab).json(o)
	case o.By == "" && isCall:
		out.CallSites = callSites(set, o.Value).json(o)
	case o.By == "" && wording.IsTracepoint(&set.About, o.Value):
		out.Users = users.json(set, o)
	}
	if set.HasContexts {
		out.Contexts = map[string]int64{}
		for _, row := range set.Tally(o.Value, byContext.Grouping()) {
			out.Contexts[row.Name] = o.Value.Of(row.Self)
		}
	}
	return encode(w, out)
}

func newJSONHead(set *stacks.Set, by stacks.By, value stacks.Value) jsonHead {
	head := jsonHead{By: by, Value: value, Measure: set.Measure(value), Module: set.Module, Filter: wording.Slice(&set.Filtered), Notes: set.Notes(value)}
	if len(set.Filtered.Modules) > 1 {
		head.Modules = set.Filtered.Modules
	}
	return head
}

func newJSONTotals(set *stacks.Set, by stacks.By, value stacks.Value) jsonTotals {
	totals := jsonTotals{jsonHead: newJSONHead(set, by, value), Profile: newJSONProfile(set, value), Total: value.Of(set.Total), Samples: value.Keep(set.Total).Samples}
	if slices.ContainsFunc(set.Values(), isOtherEvent) {
		for _, event := range slices.DeleteFunc(set.Values(), func(v stacks.Value) bool { return v == stacks.Wall }) {
			totals.Events = append(totals.Events, jsonEvent{set.Spelling(event), set.Measure(event), event.Of(set.Total), event.Keep(set.Total).Samples})
		}
	}
	return totals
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
			Mostly: f.detail.Name, Via: f.via, jsonCounts: newJSONCounts(o.Value, f.Weight, &f.lengths),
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
		Total: value.Of(set.All), Samples: value.Keep(set.All).Samples, LostSamples: set.Lost, Warnings: wording.Warnings(&set.About),
	}
	if set.Kworkers.Known {
		encoded.KworkerTime = &set.Kworkers.Time
	}
	if set.Kworkers.HasCauses {
		encoded.CausedTime, encoded.CausedPercent = &set.Kworkers.Caused, new(rounded(100*set.Kworkers.CausedShare()))
	}
	return encoded
}

func rounded(x float64) float64 { return math.Round(x*1000) / 1000 }

func encode(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
