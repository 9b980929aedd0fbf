package recorder

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	maxWarningsOfAKind = 16
	// After this long a warning is shown again, if its cause is still there.
	warningLifetime = time.Hour
)

// warning is a message. Those of one kind were made from the same format.
type warning struct{ kind, message string }

func warningf(format string, args ...any) warning {
	return warning{format, fmt.Sprintf(format, args...)}
}

// warningSet holds each warning once, and only so many of a kind. The zero value is empty.
type warningSet struct {
	ofKind map[string]int
	shown  map[warning]string
}

// add returns the text to show for a warning, or "" if it is known already or left out.
func (s *warningSet) add(w warning) string {
	if _, known := s.shown[w]; known || s.ofKind[w.kind] == maxWarningsOfAKind {
		return ""
	}
	if s.shown == nil {
		s.ofKind, s.shown = map[string]int{}, map[warning]string{}
	}
	s.ofKind[w.kind]++
	s.shown[w] = w.message
	if s.ofKind[w.kind] == maxWarningsOfAKind {
		s.shown[w] += " (further warnings like this are left out)"
	}
	return s.shown[w]
}

func (s *warningSet) merge(other *warningSet) {
	for w := range other.shown {
		s.add(w)
	}
}

func (s *warningSet) messages() []string { return slices.Sorted(maps.Values(s.shown)) }

// warnings shows each warning once, and keeps those that hold for the whole recording. Goroutines may share it.
type warnings struct {
	mutex           sync.Mutex
	pass            func(format string, args ...any)
	since           time.Time
	shown, standing warningSet
}

func newWarnings(pass func(format string, args ...any)) *warnings { return &warnings{pass: pass} }

// into returns a function that shows a warning and keeps it in a set.
func (l *warnings) into(set *warningSet) func(format string, args ...any) {
	return func(format string, args ...any) { l.add(warningf(format, args...), set) }
}

func (l *warnings) add(w warning, sets ...*warningSet) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if time.Since(l.since) > warningLifetime {
		l.since, l.shown = time.Now(), warningSet{}
	}
	if message := l.shown.add(w); message != "" {
		l.pass("%s", message)
	}
	for _, set := range sets {
		set.add(w)
	}
}

// of returns a window's own warnings, the standing ones, and those about the files that it has frames in.
func (l *warnings) of(w *Window) []string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	merged := map[*warningSet]bool{nil: true}
	for _, row := range w.rows.all {
		for _, s := range row.sites {
			if !merged[s.warnings] {
				merged[s.warnings] = true
				w.warnings.merge(s.warnings)
			}
		}
	}
	w.warnings.merge(&l.standing)
	return w.warnings.messages()
}
