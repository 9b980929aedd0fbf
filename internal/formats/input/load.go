package input

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/formats/perfdata"
	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab/kernel/byname"
)

// maxLeftOut is how many of a folder's bad files get a warning each. The others are counted.
const maxLeftOut = 8

// Load calls add with each profile, in files and in folders, that overlaps a range of time. It fails if there is none.
// A named file that is bad, or that add refuses, is an error. One that was found in a folder is passed over with a warning,
// unless add returns a pprof.Fatal.
func Load(paths []string, during Range, options Options, add func(pprof.Stream) error) error {
	options.Folded.Modules = sync.OnceValues(func() (*byname.Finder, error) { return byname.New(options.Kernel) })
	options.Folded.InThousandths = options.Folded.InThousandths || MixesFractions(paths)
	l := &loader{use: add, during: during, options: options, types: map[string]bool{}}
	for _, path := range paths {
		load := l.addFolder
		if info, err := os.Stat(path); err != nil || !info.IsDir() || path == "-" {
			load = l.addFile
		} else if data := perfdata.InFolder(path); data != "" {
			load, path = l.addFile, data
		}
		if err := load(path); err != nil {
			return err
		}
	}
	if l.leftOut > maxLeftOut {
		options.Warn("left out %d more files", l.leftOut-maxLeftOut)
	}
	switch names := strings.Join(paths, ", "); {
	case l.used > 0:
		return nil
	case l.first.IsZero() || l.during == Range{}:
		return fmt.Errorf("%s: no profile could be read; record again", names)
	default:
		return fmt.Errorf("nothing was recorded %s; the profiles there run %s", during, Range{l.first, l.last})
	}
}

type loader struct {
	use           func(pprof.Stream) error
	options       Options
	during        Range
	used, leftOut int
	types         map[string]bool // the sample types of the profiles that were used
	first, last   time.Time       // of all profiles, in range or not
}

func (l *loader) addFile(path string) error {
	p, err := Open(path, l.options)
	if err != nil {
		return err
	}
	return l.add(path, p)
}

// The turns in which a folder's profiles are added. What cannot be added to an earlier one is left out,
// so a stray heap profile never displaces the CPU profiles, whatever its name.
const (
	turnOfCPU = iota
	turnOfOwnEvents
	turnOfOthers
	turns
)

func turnOf(f file, p pprof.Stream) int {
	notes := schema.ParseComments(p.Comments)
	switch {
	case !f.start.IsZero() || slices.ContainsFunc(p.SampleType, func(t *profile.ValueType) bool { return t.Type == schema.TypeCPU }):
		return turnOfCPU
	case notes.Value(schema.KeyFormat) != "":
		return turnOfOwnEvents
	}
	return turnOfOthers
}

func (l *loader) addFolder(dir string) error {
	files, err := listFolder(dir)
	if err != nil {
		return err
	}
	for _, f := range files {
		l.note(f.start)
	}
	queues := [turns][]file{candidates(files, l.during)}
	for turn := range turns {
		for _, f := range queues[turn] {
			p, err := Open(f.path, l.options)
			if err == nil {
				if own := turnOf(f, p); own > turn {
					queues[own] = append(queues[own], f)
					continue
				}
				if p.IsDifference {
					err = fmt.Errorf("%s: it is a difference of profiles, with negative values; view it apart", f.path)
				} else if main := p.MainType(); turn == turnOfOthers && l.used > 0 && !l.types[main] {
					err = fmt.Errorf("%s: it measures %.100s, which the other profiles do not; view it apart", f.path, main)
				} else {
					err = l.add(f.path, p)
				}
			}
			if errors.As(err, new(pprof.Fatal)) {
				return err
			}
			// kprof serve deletes old files as it goes.
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				if l.leftOut++; l.leftOut <= maxLeftOut {
					l.options.Warn("left out %v", err)
				}
			}
		}
	}
	return nil
}

// add adds a profile if it is in range.
func (l *loader) add(path string, p pprof.Stream) error {
	if l.during != (Range{}) {
		if p.TimeNanos == 0 {
			return fmt.Errorf("%s: it does not say when it was recorded; view it with no range of time", path)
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
	for _, sampleType := range p.SampleType {
		l.types[sampleType.Type] = true
	}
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
