package annotate

import (
	"debug/elf"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"math"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/wording"
)

// Users' scripts read these names. Add to them, but change none.
// Addresses are strings, because a kernel's do not fit the numbers of most JSON readers.

type jsonListing struct {
	Value     stacks.Value   `json:"value"`
	Measure   stacks.Measure `json:"measure"`
	Total     int64          `json:"total"`
	Warnings  []string       `json:"warnings,omitempty"`
	Notes     []string       `json:"notes,omitempty"`
	Functions []jsonFunction `json:"functions"`
}

type jsonFunction struct {
	Name         string     `json:"name"`
	InlinedIn    string     `json:"inlined_in,omitempty"`
	Module       string     `json:"module"`
	Binary       string     `json:"binary,omitempty"`
	BuildID      string     `json:"build_id,omitempty"`
	Self         int64      `json:"self"`
	SelfPercent  float64    `json:"self_percent"`
	SelfSamples  int64      `json:"self_samples"`
	Total        int64      `json:"total"`
	TotalPercent float64    `json:"total_percent"`
	Parts        []jsonPart `json:"parts"`
}

type jsonPart struct {
	Symbol       string    `json:"symbol"`
	Start        string    `json:"start,omitempty"`
	Size         uint64    `json:"size,omitempty"`
	Architecture string    `json:"architecture,omitempty"`
	CodeFrom     string    `json:"code_from,omitempty"`
	NoCode       string    `json:"no_code,omitempty"`
	Notes        []string  `json:"notes,omitempty"`
	Instructions []jsonRow `json:"instructions"`
}

type jsonRow struct {
	Address       string     `json:"address,omitempty"`
	Offset        *int64     `json:"offset,omitempty"`
	ReturnAddress bool       `json:"return_address,omitempty"`
	Bytes         string     `json:"bytes,omitempty"`
	Text          string     `json:"text,omitempty"`
	Target        string     `json:"target,omitempty"`
	Self          int64      `json:"self"`
	SelfPercent   float64    `json:"self_percent"`
	SelfSamples   int64      `json:"self_samples"`
	Calls         int64      `json:"calls"`
	CallsPercent  float64    `json:"calls_percent"`
	Lines         []jsonLine `json:"lines,omitempty"`
	Source        string     `json:"source,omitempty"`
}

type jsonLine struct {
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
}

var architectures = map[elf.Machine]string{elf.EM_X86_64: "x86-64", elf.EM_AARCH64: "arm64"}

func percentOf(part, whole int64) float64 { return math.Round(1e4*shareOf(part, whole)) / 100 }

// WriteJSON writes the listing for scripts.
func (l *Listing) WriteJSON(w io.Writer) error {
	set, value := l.Set, l.Value
	out := jsonListing{Value: value, Measure: set.Measure(value), Total: value.Of(set.Total), Warnings: wording.Warnings(&set.About), Notes: set.Notes(value)}
	for _, f := range l.Functions {
		self, total, first := value.Of(f.Self), value.Of(f.Total), f.Parts[0]
		function := jsonFunction{
			Name: f.Name, InlinedIn: f.InlinedIn, Module: f.Home, BuildID: text.Printable(first.Mapping.BuildID),
			Self: self, SelfPercent: percentOf(self, value.Of(set.Whole)), SelfSamples: value.Keep(f.Self).Samples,
			Total: total, TotalPercent: percentOf(total, value.Of(set.Whole)),
		}
		if first.Kind == schema.KindUser {
			function.Module, function.Binary = schema.ModuleUser, text.Printable(first.Mapping.File)
		}
		for _, part := range f.Parts {
			function.Parts = append(function.Parts, part.asJSON(self, total))
		}
		out.Functions = append(out.Functions, function)
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(out)
}

func (part *Part) asJSON(self, total int64) jsonPart {
	out := jsonPart{Symbol: text.Printable(part.Symbol), Size: part.Size, Notes: part.Notes}
	if part.Size != 0 {
		out.Start = fmt.Sprintf("%#x", part.Start)
	}
	if part.Code != nil {
		out.Architecture, out.CodeFrom = architectures[part.Code.Machine], text.Printable(part.Code.From)
	} else {
		out.NoCode = text.Printable(part.Missing.Error())
	}
	for _, row := range part.Rows {
		next := jsonRow{
			Address: fmt.Sprintf("%#x", row.Address), ReturnAddress: row.IsReturn, Bytes: hex.EncodeToString(row.Bytes),
			Text: row.spelled(), Target: row.TargetName, Source: row.Source,
			Self: row.Self, SelfPercent: percentOf(row.Self, self), SelfSamples: row.Samples, Calls: row.Calls, CallsPercent: percentOf(row.Calls, total),
		}
		if part.hasOnlyLines() {
			next.Address = ""
		} else if part.Size != 0 {
			next.Offset = new(int64(row.Address - part.Start))
		}
		for _, line := range row.Lines {
			next.Lines = append(next.Lines, jsonLine{line.Function, text.Printable(line.File), line.Line})
		}
		out.Instructions = append(out.Instructions, next)
	}
	return out
}
