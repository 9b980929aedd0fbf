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
	// After this long a warning is given again, if its cause is still there.
	warningLifetime = time.Hour
)

// warnings passes each warning on once, and keeps them for the profile's comments.
type warnings struct {
	mutex   sync.Mutex
	pass    func(format string, args ...any)
	since   time.Time
	ofKind  map[string]int
	givenAt map[string]time.Time
}

func newWarnings(pass func(format string, args ...any)) *warnings { return &warnings{pass: pass} }

func (w *warnings) add(format string, args ...any) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if time.Since(w.since) > warningLifetime {
		w.since, w.ofKind, w.givenAt = time.Now(), map[string]int{}, map[string]time.Time{}
	}
	message := fmt.Sprintf(format, args...)
	if _, given := w.givenAt[message]; !given {
		if w.ofKind[format]++; w.ofKind[format] > maxWarningsOfAKind {
			return
		} else if w.ofKind[format] == maxWarningsOfAKind {
			message += " (further warnings like this are left out)"
		}
		w.pass("%s", message)
	}
	w.givenAt[message] = time.Now()
}

// after returns the warnings that were given since a time.
func (w *warnings) after(start time.Time) []string {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(w.givenAt)), func(message string) bool { return w.givenAt[message].Before(start) })
}
