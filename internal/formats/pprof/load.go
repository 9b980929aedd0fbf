package pprof

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/google/pprof/profile"
)

// Load calls add with each profile, in files and in folders, that overlaps a range of time. It fails if there is none,
// or if add does.
// A named file that is bad is an error. One that was found in a folder is passed over with a warning.
func Load(paths []string, during Range, add func(*profile.Profile) error, warn func(format string, args ...any)) error {
	l := &loader{use: add, during: during}
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.IsDir() || path == "-" {
			if err := l.add(path, func(err error) error { return err }); err != nil {
				return err
			}
			continue
		}
		files, err := listFolder(path)
		if err != nil {
			return err
		}
		for _, file := range files {
			l.note(file.start)
		}
		for _, file := range candidates(files, during) {
			err := l.add(file.path, func(err error) error {
				// kprof serve deletes old files as it goes.
				if !errors.Is(err, fs.ErrNotExist) {
					warn("left out %v", err)
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
	}
	switch names := strings.Join(paths, ", "); {
	case l.used > 0:
		return nil
	case l.first.IsZero():
		return fmt.Errorf("%s: no profile could be read; record again", names)
	default:
		return fmt.Errorf("nothing was recorded %s; the profiles there run %s", during, Range{l.first, l.last})
	}
}

type loader struct {
	use         func(*profile.Profile) error
	used        int
	during      Range
	first, last time.Time // of all profiles, in range or not
}

// add adds a file if it is in range. If it cannot be used, unusable decides whether that is an error.
func (l *loader) add(path string, unusable func(error) error) error {
	p, err := Read(path)
	if err != nil {
		return unusable(err)
	}
	if l.during != (Range{}) {
		if p.TimeNanos == 0 {
			return unusable(fmt.Errorf("%s: it does not say when it was recorded; view it with no range of time", path))
		}
		start := time.Unix(0, p.TimeNanos)
		end := start.Add(time.Duration(p.DurationNanos))
		l.note(start)
		l.note(end)
		if !l.during.Overlaps(start, end) {
			return nil
		}
	}
	if err := l.use(p); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	l.used++
	return nil
}

func (l *loader) note(t time.Time) {
	if !t.IsZero() && (l.first.IsZero() || t.Before(l.first)) {
		l.first = t
	}
	if t.After(l.last) {
		l.last = t
	}
}
