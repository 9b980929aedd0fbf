package export

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/kprof/kprof/internal/base/outfile"
	"github.com/kprof/kprof/internal/formats/pprof"
)

// Retention bounds a folder. The newest file always stays.
type Retention struct {
	Age   time.Duration
	Bytes int64
}

type folder struct {
	dir  string
	keep Retention
	warn func(format string, args ...any)

	mutex sync.Mutex
	files []keptFile // in the order of their writing
	bytes int64
}

type keptFile struct {
	name  string
	start time.Time
	size  int64
}

// NewFolder returns a Destination that keeps a file for each window. It deletes only files with names of its own kind.
func NewFolder(dir string, keep Retention, warn func(format string, args ...any)) (Destination, error) {
	f := &folder{dir: dir, keep: keep, warn: warn}
	if err := outfile.Mkdir(dir); err != nil {
		return nil, err
	}
	trial, err := outfile.Create(filepath.Join(dir, pprof.Name(time.Now())))
	if err != nil {
		return nil, err
	}
	trial.Close()
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if start, ours := pprof.ParseName(entry.Name()); ours && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				f.note(keptFile{entry.Name(), start, info.Size()})
			}
		}
	}
	return f, err
}

func (*folder) Name() string { return "dir" }

// Pack keeps an empty window too, because its file shows that the machine was idle, and not that kprof was away.
func (*folder) Pack(p pprof.Stream) []Payload { return []Payload{newPayload(p.Profile, p.Pack())} }

func (f *folder) Deliver(_ context.Context, payload Payload) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	file := keptFile{pprof.Name(payload.Start), payload.Start, int64(len(payload.Body))}
	// Deleting comes first, so that a full disk does not stop it.
	f.prune(payload.End.Add(-f.keep.Age), f.keep.Bytes-file.size)
	if err := outfile.Mkdir(f.dir); err != nil {
		return err
	}
	err := outfile.Write(filepath.Join(f.dir, file.name), func(w io.Writer) error {
		_, err := w.Write(payload.Body)
		return err
	})
	if err == nil {
		f.note(file)
	}
	return err
}

func (f *folder) note(file keptFile) { f.files, f.bytes = append(f.files, file), f.bytes+file.size }

func (f *folder) prune(before time.Time, room int64) {
	var failure error
	for len(f.files) > 0 && (f.files[0].start.Before(before) || f.bytes > room) {
		oldest := f.files[0]
		f.files, f.bytes = f.files[1:], f.bytes-oldest.size
		if err := os.Remove(filepath.Join(f.dir, oldest.name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			failure = fmt.Errorf("%w; delete old files by hand", err)
		}
	}
	if failure != nil {
		f.warn("%v", failure)
	}
}
