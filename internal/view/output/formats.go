package output

import (
	"cmp"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/view/flame"
	"github.com/kprof/kprof/internal/view/stacks"
)

// The formats, as --format names them.
const (
	Pprof   = "pprof"
	HTML    = "html"
	SVG     = "svg"
	Folded  = "folded"
	Firefox = "firefox"
)

var graphWriters = map[string]func(*flame.Graph, io.Writer) error{
	HTML: (*flame.Graph).WriteHTML, SVG: (*flame.Graph).WriteSVG, Folded: (*flame.Graph).WriteFolded, Firefox: (*flame.Graph).WriteFirefox,
}

// IsGraph reports whether a format is one that a flame.Graph can be written in.
func IsGraph(format string) bool { return graphWriters[format] != nil }

func isFormat(format string) bool { return format == Pprof || IsGraph(format) }

// EndingOf returns the ending, with no dot, of the files of a graph's format.
func EndingOf(format string) string {
	if format == Firefox {
		return "json"
	}
	return format
}

// FormatOf returns the graph's format that a name's ending asks for, or "".
func FormatOf(path string) string {
	path = strings.ToLower(path)
	for format := range graphWriters {
		if strings.HasSuffix(path, "."+EndingOf(format)) || format == Firefox && strings.HasSuffix(path, ".json.gz") {
			return format
		}
	}
	return ""
}

func (o *Output) writeGraph(w io.Writer, graph *flame.Graph) error {
	if o.Format != Firefox || !strings.HasSuffix(strings.ToLower(o.Path), ".gz") {
		return graphWriters[o.Format](graph, w)
	}
	packer := gzip.NewWriter(w)
	return cmp.Or(graph.WriteFirefox(packer), packer.Close())
}

func (o *Output) writeRecording(w io.Writer, p pprof.Stream) error {
	// A recording has its rows twice: divided by time, and whole, which is quicker to add up.
	switch o.Format {
	case Pprof:
		return p.Write(w)
	case SVG:
		return flame.WriteSVG(w, p.Profile)
	case Folded:
		return flame.WriteFolded(w, p.Profile)
	}
	sum := stacks.NewBuilder()
	sum.Keep = List{o}.Needs
	if err := sum.AddStream(p); err != nil {
		return err
	}
	graph, err := flame.New(sum.Set(), "", "")
	if err != nil {
		return err
	}
	return o.writeGraph(w, graph)
}
