// Package warning shows each warning once, and keeps warnings with the thing that they are about.
package warning

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	maxOfAKind = 16
	// After this long a warning is shown again, if its cause is still there.
	lifetime = time.Hour
)

// Func takes a warning as fmt.Sprintf takes its arguments. Warnings of one format are of one kind.
type Func = func(format string, args ...any)

type warning struct{ kind, message string }

// Set holds each warning once, and only so many of a kind. The zero value is empty. Use it only through one Log.
type Set struct {
	ofKind map[string]int
	texts  map[warning]string
}

// add returns the text for a warning, or "" if it is there already or is left out.
func (s *Set) add(w warning) string {
	if _, known := s.texts[w]; known || s.ofKind[w.kind] == maxOfAKind {
		return ""
	}
	if s.texts == nil {
		s.ofKind, s.texts = map[string]int{}, map[warning]string{}
	}
	s.ofKind[w.kind]++
	s.texts[w] = w.message
	if s.ofKind[w.kind] == maxOfAKind {
		s.texts[w] += " (further warnings like this are left out)"
	}
	return s.texts[w]
}

// Log shows warnings to the user. Goroutines may share it.
type Log struct {
	mutex sync.Mutex
	show  Func
	since time.Time
	shown Set
}

// NewLog returns a Log that calls show from one goroutine at a time.
func NewLog(show Func) *Log { return &Log{show: show} }

// Into returns a function that shows a warning and keeps it in these sets.
func (l *Log) Into(sets ...*Set) Func {
	return func(format string, args ...any) {
		w := warning{format, fmt.Sprintf(format, args...)}
		l.mutex.Lock()
		defer l.mutex.Unlock()
		if time.Since(l.since) > lifetime {
			l.since, l.shown = time.Now(), Set{}
		}
		if text := l.shown.add(w); text != "" {
			l.show("%s", text)
		}
		for _, set := range sets {
			set.add(w)
		}
	}
}

// Messages returns the warnings of several sets, each once, in alphabetical order.
func (l *Log) Messages(sets ...*Set) []string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	var all Set
	for _, set := range sets {
		for w := range set.texts {
			all.add(w)
		}
	}
	return slices.Sorted(maps.Values(all.texts))
}
