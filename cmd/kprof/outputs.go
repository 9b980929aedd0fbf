package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/pprof/profile"
	"golang.org/x/term"

	"github.com/kprof/kprof/internal/base/outfile"
	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/view/flame"
)

var profileWriters = map[string]func(io.Writer, ...*profile.Profile) error{
	"pprof": func(w io.Writer, p ...*profile.Profile) error { return pprof.Write(w, p[0]) },
	"html":  flame.WriteHTML, "svg": flame.WriteSVG, "folded": flame.WriteFolded,
}

// output is where a recording goes.
type output struct {
	path, format string
	file         *outfile.File
}

type outputs []*output

func chooseOutputs(paths []string, format string) (outputs, error) {
	if format != "" && profileWriters[format] == nil {
		return nil, usageErrorf("--format: %q is not one of pprof, html, svg and folded", format)
	}
	if len(paths) == 0 {
		paths = []string{"cpu.pb.gz"}
		if format != "" && format != "pprof" {
			paths[0] = "cpu." + format
		}
	}
	var chosen outputs
	for _, path := range paths {
		ending := strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
		if format == "" && (ending == "json" || ending == "txt") {
			return nil, usageErrorf("-o %s: .%s is reserved; record to a .pb.gz file, and use kprof report on it", path, ending)
		}
		if profileWriters[ending] == nil {
			ending = "pprof"
		}
		o := &output{path: path, format: cmp.Or(format, ending)}
		if path == "-" && o.format == "pprof" && term.IsTerminal(int(os.Stdout.Fd())) {
			return nil, usageErrorf("a pprof profile is binary, and standard output is a terminal; redirect it, or add --format folded")
		}
		chosen = append(chosen, o)
	}
	return chosen, nil
}

// create finds an output that cannot be written before any time is spent on sampling.
func (list outputs) create() (err error) {
	for _, o := range list {
		if o.file, err = outfile.Create(o.path); err != nil {
			return err
		}
	}
	return nil
}

func (list outputs) close() {
	for _, o := range list {
		if o.file != nil {
			o.file.Close()
		}
	}
}

func (list outputs) useStandardOutput() bool {
	standard, _ := os.Stdout.Stat()
	return slices.ContainsFunc(list, func(o *output) bool {
		file, _ := os.Stat(o.path)
		return o.path == "-" || os.SameFile(file, standard) && o.path != os.DevNull
	})
}

// write tries every output. If none can be written, the recording is saved in the folder for temporary files.
func (list outputs) write(p *profile.Profile) error {
	var failures []string
	for _, o := range list {
		if err := o.file.Write(func(w io.Writer) error { return profileWriters[o.format](w, p) }); err != nil {
			failures = append(failures, err.Error())
		}
	}
	if len(failures) == len(list) {
		spare := filepath.Join(os.TempDir(), fmt.Sprintf("kprof-%d.pb.gz", p.TimeNanos))
		if outfile.Write(spare, p.Write) == nil {
			failures = append(failures, "the profile is saved as "+spare)
		}
	}
	if failures != nil {
		return errors.New(strings.Join(failures, "; "))
	}
	return nil
}
