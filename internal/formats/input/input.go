// Package input opens profiles of every format that kprof reads, and folders of them.
// A file's content decides its format, never its name.
package input

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/kprof/kprof/internal/formats/folded"
	"github.com/kprof/kprof/internal/formats/perfdata"
	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/symtab/kernel"
)

// Options say how to name the frames of formats that lack names or modules.
type Options struct {
	// Kernel describes the recorded kernel. Its DebugDirs, NoLines and Servers are meant for user code too.
	Kernel kernel.Options
	Warn   func(format string, args ...any)
	Folded folded.Options // Load fills in its Modules
}

// Open reads a profile, gzipped or not. The path "-" is standard input.
func Open(path string, options Options) (pprof.Stream, error) {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return pprof.Stream{}, explainOpen(err)
		}
		defer file.Close()
	}
	s, err := Read(file, options)
	if err != nil {
		return pprof.Stream{}, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

// Read reads a profile, gzipped or not. The stream needs nothing more from r.
func Read(r io.Reader, options Options) (pprof.Stream, error) {
	in := sniff(r)
	isPerfData := perfdata.Is(in.head)
	switch {
	case pprof.IsLegacy(in.head):
		return pprof.DecodeLegacy(in.raw)
	case bytes.HasPrefix(in.head, []byte(`{"`)):
		return pprof.Stream{}, errors.New("this is JSON, which kprof writes for other tools but does not read; give the profile that it was made from")
	case !isPerfData && !folded.Is(in.head):
		return pprof.Decode(in.raw)
	}
	unpacked, err := in.unpacked()
	switch {
	case err != nil:
		return pprof.Stream{}, err
	case isPerfData:
		return perfdata.Read(unpacked, options.Kernel)
	}
	return folded.Read(unpacked, options.Folded)
}

// IsDifference reports whether a regular file holds folded stacks with an old count and a new one.
func IsDifference(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return folded.IsDifference(sniff(file).head)
}

func explainOpen(err error) error {
	failure, ok := errors.AsType[*fs.PathError](err)
	switch {
	case ok && errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s: %w; check the name, or make a profile with kprof record", failure.Path, failure.Err)
	case ok && errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%s: %w; profiles are private to whoever recorded them, so use sudo or change its owner", failure.Path, failure.Err)
	}
	return err
}
