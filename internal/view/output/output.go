// Package output writes a recording to the files that the user chose, each in the format that its name asks for.
package output

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/kprof/kprof/internal/base/outfile"
	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/view/flame"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/threads"
)

// Output is one place where a recording goes.
type Output struct {
	Path   string // "-" is standard output
	Format string
	file   *outfile.File
}

// List is all the outputs of a recording.
type List []*Output

// Choose gives each path the format, or with "" the one that its ending names. With no paths, it chooses a default.
// It opens nothing, and any error is a mistake on the command line.
func Choose(paths []string, format string) (List, error) {
	if format != "" && !isFormat(format) {
		return nil, fmt.Errorf("--format: %q is not one of pprof, html, svg, folded and firefox", format)
	}
	if len(paths) == 0 {
		paths = []string{"cpu.pb.gz"}
		if format != "" && format != Pprof {
			paths[0] = "cpu." + EndingOf(format)
		}
	}
	var chosen List
	for _, path := range paths {
		if format == "" && strings.EqualFold(filepath.Ext(path), ".txt") {
			return nil, fmt.Errorf("-o %s: .txt is reserved; write a .pb.gz file, and use kprof report on it", path)
		}
		o := &Output{Path: path, Format: cmp.Or(format, FormatOf(path), Pprof)}
		if path == "-" && o.Format == Pprof && term.IsTerminal(int(os.Stdout.Fd())) {
			return nil, fmt.Errorf("a pprof profile is binary, and standard output is a terminal; redirect it, or add --format folded")
		}
		chosen = append(chosen, o)
	}
	return chosen, nil
}

// Has reports whether some output has a format.
func (list List) Has(format string) bool {
	return slices.ContainsFunc(list, func(o *Output) bool { return o.Format == format })
}

// HasGraph reports whether some output is not a pprof file.
func (list List) HasGraph() bool {
	return slices.ContainsFunc(list, func(o *Output) bool { return o.Format != Pprof })
}

// Needs reports whether some output shows a label. Labels split stacks, which costs time and memory.
func (list List) Needs(label string) bool {
	return list.Has(HTML) && stacks.KeepMost(label) || list.Has(Firefox) && threads.Needs(label)
}

// Create prepares every output, so that one which cannot be written is found before sampling begins.
// Call Close afterwards, even if it fails.
func (list List) Create() (err error) {
	for _, o := range list {
		if o.file, err = outfile.Create(o.Path); err != nil {
			return err
		}
	}
	return nil
}

// Close discards the outputs that were not written.
func (list List) Close() {
	for _, o := range list {
		if o.file != nil {
			o.file.Close()
		}
	}
}

// UsesStandardOutput reports whether some output is standard output, as "-" or by another name.
func (list List) UsesStandardOutput() bool {
	standard, _ := os.Stdout.Stat()
	return slices.ContainsFunc(list, func(o *Output) bool {
		file, _ := os.Stat(o.Path)
		return o.Path == "-" || os.SameFile(file, standard) && o.Path != os.DevNull
	})
}

// Write tries every output. If none can be written, the recording is saved in the folder for temporary files.
func (list List) Write(p pprof.Stream) error {
	var failures []string
	for _, o := range list {
		if err := o.file.Write(func(w io.Writer) error { return o.writeRecording(w, p) }); err != nil {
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

// WriteGraph writes a profile to the pprof outputs, and a graph to the others. It stops at the first failure.
func (list List) WriteGraph(p pprof.Stream, graph *flame.Graph) error {
	for _, o := range list {
		write := p.Write
		if o.Format != Pprof {
			write = func(w io.Writer) error { return o.writeGraph(w, graph) }
		}
		if err := o.file.Write(write); err != nil {
			return err
		}
	}
	return nil
}
