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
	Side   pprof.Side     // of a file that is a difference
	Folded folded.Options // Load fills in its Modules, and Read its Old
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
		return pprof.DecodeLegacy(in.raw, options.Side)
	case bytes.HasPrefix(in.head, []byte(`{"`)):
		return pprof.Stream{}, errors.New("this is JSON, which kprof writes for other tools but does not read; give the profile that it was made from")
	case !isPerfData && !folded.Is(in.head):
		return pprof.DecodeSide(in.raw, options.Side)
	}
	unpacked, err := in.unpacked()
	switch {
	case err != nil:
		return pprof.Stream{}, err
	case isPerfData && in.isPacked && !in.written.IsZero():
		return perfdata.Read(perfdata.Unpacked{Reader: unpacked, Written: in.written}, options.Kernel)
	case isPerfData:
		return perfdata.Read(unpacked, options.Kernel)
	}
	options.Folded.Old = options.Side == pprof.Old
	return folded.Read(unpacked, options.Folded)
}

// IsDifference reports whether a regular file holds folded stacks with an old count and a new one, or a pprof profile with negative values.
func IsDifference(path string) bool {
	file := openRegular(path)
	if file == nil {
		return false
	}
	defer file.Close()
	switch in := sniff(file); {
	case in.isFolded():
		return folded.IsDifference(in.head)
	case perfdata.Is(in.head):
		return false
	}
	p, err := Read(file, Options{})
	return err == nil && p.IsDifference
}

func (in sniffed) isFolded() bool {
	return folded.Is(in.head) && !pprof.IsLegacy(in.head) && !perfdata.Is(in.head)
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
