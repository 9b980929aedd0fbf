// Package stackstest makes up profiles, in kprof's layout, for the tests of the views.
package stackstest

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
)

// Start is when a Recording begins unless it says otherwise.
var Start = time.Date(2026, 1, 31, 3, 0, 0, 0, time.UTC)

// Row is one sample of a profile.
type Row struct {
	// Frames run from the root. "vmlinux`vfs_write" is core kernel code, "ext4`f" a module's, "a:b`f" shared code,
	// "libc.so.6`write" a library's, and a name with no ` the program's. A marker is written as it is named.
	Frames    []string
	Samples   int64
	Waited    time.Duration
	Process   string // "app" if empty
	Subsystem string
	// Waits is how many waits made up Waited. They all have the same length.
	Waits   int64
	Labels  map[string]string // any others
	Numbers map[string]int64  // numeric labels
	// Event, as it is spelled for -e, makes this a row of that event. Amount and Count are its values.
	Event         string
	Amount, Count int64
}

// With returns the row with more labels, given as names and values in turn.
func (r Row) With(labels ...string) Row {
	all := map[string]string{}
	maps.Copy(all, r.Labels)
	for pair := range slices.Chunk(labels, 2) {
		all[pair[0]] = pair[1]
	}
	r.Labels = all
	return r
}

// Times returns a wait that happened so many times.
func (r Row) Times(waits int64) Row {
	r.Waits, r.Waited = waits, r.Waited*time.Duration(waits)
	return r
}

// WokenBy returns a wait that a thread ended, with that thread's frames.
func (r Row) WokenBy(thread, frames string) Row {
	r.Frames = slices.Concat(r.Frames, []string{schema.WokenBy}, strings.Fields(frames))
	return r.With(schema.LabelWaker, thread)
}

// Stack makes a Row of frames that are separated by spaces. The marker of a queue is written [workqueue:NAME].
func Stack(frames string, samples int64) Row {
	row := Row{Frames: strings.Fields(frames), Samples: samples}
	for i, frame := range row.Frames {
		row.Frames[i] = strings.Replace(frame, "[workqueue:", "[workqueue ", 1)
	}
	return row
}

// Wait makes a Row of time spent off the CPU, which ends in the scheduler.
func Wait(frames string, waited time.Duration) Row {
	return Row{Frames: strings.Fields(frames + " vmlinux`schedule vmlinux`__schedule"), Waited: waited}
}

// Recording describes a profile. Its zero value lasts 10 s at 100 Hz.
type Recording struct {
	Start     time.Time
	Duration  time.Duration
	Frequency int64
	Base      uint64 // moves every address, as a reboot would
}

// Profile makes a profile of the default Recording.
func Profile(rows ...Row) *profile.Profile { return Recording{}.Profile(rows...) }

// Profile makes a profile of these rows. Modules named nf_* are loadable, and the others built in.
// Every function is 0x100 bytes long and calls from offset 0x2a, in line 42 of a file.
func (r Recording) Profile(rows ...Row) *profile.Profile {
	frequency := cmp.Or(r.Frequency, 100)
	cpu := &profile.ValueType{Type: schema.TypeCPU, Unit: "nanoseconds"}
	m := maker{base: r.Base, mappings: map[string]*profile.Mapping{}, locations: map[string]*profile.Location{}}
	m.Profile = &profile.Profile{
		SampleType: []*profile.ValueType{{Type: schema.TypeSamples, Unit: "count"}, cpu}, DefaultSampleType: schema.TypeCPU,
		PeriodType: cpu, Period: 1e9 / frequency,
		TimeNanos: cmp.Or(r.Start, Start).UnixNano(), DurationNanos: int64(cmp.Or(r.Duration, 10*time.Second)),
	}
	if slices.ContainsFunc(rows, func(row Row) bool { return row.Waited > 0 }) {
		m.SampleType = append(m.SampleType, &profile.ValueType{Type: schema.TypeOffCPU, Unit: "nanoseconds"})
	}
	if slices.ContainsFunc(rows, func(row Row) bool { return row.Waits > 0 }) {
		m.SampleType = append(m.SampleType, &profile.ValueType{Type: schema.TypeWaits, Unit: "count"})
	}
	m.notes.Metadata = []schema.Property{
		{Key: schema.KeyFormat, Value: schema.FormatVersion}, {Key: schema.KeyHost, Value: "testhost"},
		{Key: schema.KeyKernel, Value: "6.12.0"}, {Key: schema.KeyFrequency, Value: strconv.FormatInt(frequency, 10)},
		{Key: schema.KeyModuleSource, Value: "ranges"}, {Key: schema.KeyLostSamples, Value: "0"},
	}
	m.addEvents(rows)
	for _, row := range rows {
		m.add(row)
	}
	m.Comments = m.notes.Comments()
	return m.Profile
}

type maker struct {
	*profile.Profile
	notes     schema.Notes
	base      uint64
	mappings  map[string]*profile.Mapping
	locations map[string]*profile.Location
}

func split(frame string) (home, name string, inKernel bool) {
	home, name, ok := strings.Cut(frame, "`")
	if !ok {
		return "app", frame, false
	}
	return home, name, !strings.Contains(home, ".so")
}

func (m *maker) add(row Row) {
	sample := &profile.Sample{Value: m.values(row)}
	module, interrupted := schema.ModuleUser, false
	for _, frame := range slices.Backward(row.Frames) {
		sample.Location = append(sample.Location, m.location(frame))
		if frame == schema.WokenBy || frame == schema.HeldBy {
			module, interrupted = schema.ModuleUser, false
			continue
		}
		home, name, inKernel := split(frame)
		if inKernel && !interrupted && (module == schema.ModuleUser || module == schema.ModuleCore) {
			module = home
		}
		interrupted = interrupted || !inKernel || schema.IsInterruptEntry(name)
	}
	sample.Label = map[string][]string{schema.LabelModule: {module}, schema.LabelComm: {cmp.Or(row.Process, "app")}}
	if row.Subsystem != "" {
		sample.Label[schema.LabelSubsystem] = []string{row.Subsystem}
	}
	if row.Waited > 0 {
		sample.Label[schema.LabelState] = []string{"uninterruptible"}
	}
	for name, value := range row.Labels {
		sample.Label[name] = []string{value}
	}
	if row.Waits > 0 {
		low, _ := schema.WaitBucket(int64(row.Waited) / row.Waits)
		sample.NumLabel = map[string][]int64{schema.LabelWaitLength: {low}}
	}
	for name, number := range row.Numbers {
		if sample.NumLabel == nil {
			sample.NumLabel = map[string][]int64{}
		}
		sample.NumLabel[name] = []int64{number}
	}
	// pprof's encoding drops a zero that has no unit.
	for name := range sample.NumLabel {
		if sample.NumUnit == nil {
			sample.NumUnit = map[string][]string{}
		}
		sample.NumUnit[name] = []string{"units"}
	}
	m.Sample = append(m.Sample, sample)
}

func (m *maker) location(frame string) *profile.Location {
	if m.locations[frame] != nil {
		return m.locations[frame]
	}
	home, name, inKernel := split(frame)
	id, mapping := uint64(len(m.Location)+1), m.mapping(home, inKernel)
	start := mapping.Start + id<<8
	function := &profile.Function{ID: id, Name: name, SystemName: name, Filename: "fs/" + home + "/file.c"}
	if home == schema.ModuleCore {
		function.Filename = "kernel/file.c"
	}
	location := &profile.Location{ID: id, Mapping: mapping, Address: start + 0x2a, Line: []profile.Line{{Function: function, Line: 42}}}
	if frame == schema.WokenBy || frame == schema.HeldBy || schema.IsHandOver(frame) {
		location.Mapping, location.Address, location.Line[0].Line, function.Filename = nil, 0, 0, ""
	}
	m.Function, m.Location, m.locations[frame] = append(m.Function, function), append(m.Location, location), location
	m.notes.Functions = append(m.notes.Functions, schema.Function{Start: start, Size: 0x100, SystemName: name})
	return location
}

func (m *maker) mapping(home string, inKernel bool) *profile.Mapping {
	if m.mappings[home] != nil {
		return m.mappings[home]
	}
	id := uint64(len(m.Mapping) + 1)
	mapping := &profile.Mapping{ID: id, Start: m.base + id<<32, File: "/usr/" + home, HasFunctions: true}
	if inKernel {
		mapping.Start, mapping.File = mapping.Start+schema.KernelSpace, schema.CoreMapping+"_text"
	}
	if inKernel && home != schema.ModuleCore {
		mapping.File = schema.ModuleMapping(strings.Split(home, ":"))
		kind := schema.KindBuiltin
		if strings.HasPrefix(home, "nf_") {
			kind = schema.KindLoadable
		}
		m.notes.Modules = append(m.notes.Modules, schema.Module{Name: home, Kind: kind, Description: "About " + home})
	}
	mapping.Limit = mapping.Start + 1<<32
	m.Mapping, m.mappings[home] = append(m.Mapping, mapping), mapping
	return mapping
}

// Sum adds profiles up.
func Sum(t testing.TB, profiles ...*profile.Profile) *stacks.Set {
	t.Helper()
	set, err := stacks.From(profiles...)
	if err != nil {
		t.Fatal(err)
	}
	return set
}
