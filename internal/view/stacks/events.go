package stacks

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kprof/kprof/internal/schema"
)

// MaxSampleTypes bounds the sample types of all the profiles that are added up.
const MaxSampleTypes = 256

// recorded describes one sample type of the profiles.
type recorded struct {
	Measure
	event    string // as it was spelled for -e, or ""
	profiles int
	duration time.Duration // of those profiles
	notes    []string
}

// addTypes takes one profile's sample types.
func (a *About) addTypes(c *columns, duration time.Duration, metadata []schema.Property) error {
	for _, column := range c.all {
		if known := a.types[column.value]; known != nil && known.Measure != column.Measure {
			if known.Name == column.Name {
				return fmt.Errorf("it measures %s in %s, and the other profiles in %s; view them apart", column.Name, column.Unit, known.Unit)
			}
			return fmt.Errorf("it measures %s, which cannot be added to the %s of the other profiles; view them apart", column.Title(), known.Title())
		}
	}
	for _, column := range c.all {
		if a.types[column.value] == nil {
			a.types[column.value] = &recorded{Measure: column.Measure}
		}
		known := a.types[column.value]
		known.event, known.profiles, known.duration = firstByName(known.event, column.event), known.profiles+1, known.duration+duration
		for _, entry := range metadata {
			note, ok := strings.CutPrefix(entry.Value, column.Name+": ")
			if note = clean(note); ok && entry.Key == schema.KeyNote && !slices.Contains(known.notes, note) {
				known.notes = append(known.notes, note)
				slices.Sort(known.notes)
				known.notes = known.notes[:min(len(known.notes), maxMetadataValues)]
			}
		}
	}
	if len(a.types) > MaxSampleTypes {
		return fmt.Errorf("the profiles have more than the limit of %d sample types; view them apart", MaxSampleTypes)
	}
	if a.types[CPU] != nil {
		a.Event = a.types[CPU].Measure
	}
	if a.preferred = Value(firstByName(string(a.preferred), string(c.preferred))); c.preferred == CPU || a.prefersCPU {
		a.preferred, a.prefersCPU = CPU, true
	}
	return nil
}

// Has reports whether the profiles can be weighed by a value.
func (a *About) Has(value Value) bool {
	if value == Wall {
		return a.HasOffCPU && a.Has(CPU) && a.Event.Unit == Nanoseconds
	}
	return a.types[value] != nil || value == CPU && a.Profiles == 0
}

// Values lists what the set can be weighed by, with one value for each event.
// It leaves out the counts that go with them, such as AllocObjects, which Choose also takes.
func (a *About) Values() []Value {
	known := []Value{CPU, OffCPU, Wall, Locks, Allocs, Pages}
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(a.types)), func(v Value) bool {
		return slices.Contains(known, v) || v.Main() != v || v == Samples
	})
	return append(slices.DeleteFunc(known, func(v Value) bool { return !a.Has(v) }), others...)
}

// Measure says what a value counts in this set.
func (a *About) Measure(value Value) Measure {
	switch {
	case a.types[value] != nil:
		return a.types[value].Measure
	case value == OffCPU:
		return Measure{schema.TypeOffCPU, Nanoseconds}
	case value == Wall:
		return Measure{string(Wall), Nanoseconds}
	}
	return a.Event
}

// Spelling is the best way to ask for a value with --value: locks for Locks, and kmem:kmalloc for kmalloc.
func (a *About) Spelling(value Value) string {
	if known := a.types[value]; known != nil && value != OffCPU && known.Name != schema.TypeCPU {
		return cmp.Or(known.event, known.Name)
	}
	return string(value)
}

// Notes returns what the profiles say that a value's event cannot see. A view that shows the value prints them.
func (a *About) Notes(value Value) []string {
	if value == Wall {
		return slices.Concat(a.Notes(CPU), a.Notes(OffCPU))
	}
	if known := a.types[value.Main()]; known != nil {
		return known.notes
	}
	return nil
}

// find returns the value that a name stands for: its own, its sample type's or its event's.
func (a *About) find(name Value) (Value, bool) {
	if a.Has(name) {
		return name, true
	}
	values := slices.Sorted(maps.Keys(a.types))
	for _, value := range values {
		if known := a.types[value]; known.Name == string(name) || known.event == string(name) {
			return value, true
		}
	}
	for _, value := range values {
		known := a.types[value]
		if event, _ := schema.CutModes(known.event); event == string(name) || known.event == "" && known.Name == schema.TypeOfEvent(string(name)) {
			return value, true
		}
	}
	return "", false
}

// Choose returns the Value that a user means: by cpu, off-cpu or wall, by an event's name as for -e, or by a sample type's name.
// The default is the first event that was recorded, unless only others have something to show.
func (s *Set) Choose(name Value) (Value, error) {
	if name == "" {
		first := cmp.Or(s.preferred, CPU)
		for _, value := range append([]Value{first}, s.Values()...) {
			if value.Of(s.Total) > 0 {
				return value, nil
			}
		}
		return first, nil
	}
	value, found := s.find(name)
	switch {
	case found:
		return value, nil
	case (name == OffCPU || name == Wall) && !s.HasOffCPU:
		return "", errors.New("the profile has no off-CPU time; record it with --off-cpu")
	case name == Wall && s.Has(CPU):
		return "", fmt.Errorf("the profile counts %s, which cannot be added to waiting time; use --value cpu or off-cpu", s.Event.Name)
	}
	var names []string
	for _, value := range append(s.Values(), Waits, LockWaits, AllocObjects, Samples) {
		if s.Has(value) {
			names = append(names, s.Spelling(value))
		}
	}
	missing, event := clean(string(name)), ""
	switch schema.TypeOfEvent(string(name.Main())) {
	case string(CPU), string(Wall):
		missing, event = "CPU time", " "+schema.EventClock
	case string(Locks):
		missing, event = "waits for locks", " "+schema.EventLocks
	case string(Allocs):
		missing, event = "slab allocations", " "+schema.EventAllocs
	}
	return "", ChoiceError(fmt.Sprintf("the profile has no %s; give --value one of %s, or record it with -e%s", missing, strings.Join(names, ", "), event))
}

// ChoiceError says that a value or a grouping is none of the choices, and lists those.
type ChoiceError string

func (e ChoiceError) Error() string { return string(e) }
