// Package firefox writes version 24 of the Gecko profile format, which the Firefox Profiler upgrades as it loads, and Perfetto imports.
package firefox

import (
	"encoding/json"
	"io"
	"iter"
	"time"
)

const geckoVersion = 24

// Profile is what holds for all threads.
type Profile struct {
	Title, OS  string
	Start      time.Time
	Interval   time.Duration
	Categories []Category // the first is for frames of no kind, and must be grey
	HasCPUTime bool       // samples say how much of it their threads used
}

// Category gives frames one of the Firefox Profiler's colours, such as orange or lightblue.
type Category struct {
	Name          string   `json:"name"`
	Colour        string   `json:"color"`
	Subcategories []string `json:"subcategories"`
}

type object = map[string]any

// Write writes a profile, with one of its threads in memory at a time.
func (p *Profile) Write(w io.Writer, threads iter.Seq[*Thread]) error {
	meta, err := json.Marshal(p.meta())
	if err != nil {
		return err
	}
	// Perfetto knows the format by its first key.
	if _, err := io.WriteString(w, `{"meta":`+string(meta)+`,"libs":[],"processes":[],"pausedRanges":[],"threads":[`); err != nil {
		return err
	}
	encoder, separator := json.NewEncoder(w), ""
	for thread := range threads {
		if _, err := io.WriteString(w, separator); err != nil {
			return err
		}
		if err := encoder.Encode(thread.encode(p.HasCPUTime)); err != nil {
			return err
		}
		separator = ","
	}
	_, err = io.WriteString(w, "]}\n")
	return err
}

func (p *Profile) meta() object {
	meta := object{
		"version": geckoVersion, "product": p.Title, "oscpu": p.OS, "interval": milliseconds(p.Interval), "startTime": 0, "shutdownTime": nil,
		"processType": 0, "stackwalk": 1, "debug": 0, "gcpoison": 0, "asyncstack": 0, "presymbolicated": true, "categories": p.Categories,
		"markerSchema": []object{{
			"name": waitType, "display": []string{"marker-chart", "marker-table", "timeline-overview"},
			"tooltipLabel": "{marker.name} in {marker.data.function}", "tableLabel": "{marker.data.function}", "chartLabel": "{marker.data.function}",
			"data": []object{{"key": "function", "label": "In", "format": "string"}, {"key": "detail", "label": "Details", "format": "string"}},
		}},
	}
	if !p.Start.IsZero() {
		meta["startTime"] = float64(p.Start.UnixMicro()) / 1000
	}
	if p.HasCPUTime {
		meta["sampleUnits"] = object{"time": "ms", "eventDelay": "ms", "threadCPUDelta": "µs"}
	}
	return meta
}

// milliseconds keeps whole microseconds, which are shorter to write.
func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
