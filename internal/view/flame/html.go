package flame

import (
	"bufio"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"html"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kprof/kprof/internal/view/wording"
)

//go:embed page
var assets embed.FS

// The scripts share one scope. Only a page with a timeline has the heat map's, and input.js comes last since it starts the page.
var (
	scripts = []string{
		"looks.js", "profile.js", "slice.js", "tree.js", "search.js", "format.js", "paint.js", "canvas.js", "tooltip.js",
		"address.js", "headline.js", "filters.js", "app.js",
	}
	heatMapScripts = []string{"timeline.js", "heatpaint.js", "heatmap.js", "heatinput.js"}
)

// WriteHTML writes the graph as one web page that needs no network.
func (g *Graph) WriteHTML(w io.Writer) error { return writePage(w, g.page()) }

// WriteError writes a web page that says why there is no graph, and has a link that leads to one.
func WriteError(w io.Writer, err error, back Link) error {
	return fill(w, asset("error.html"), "No flame graph", "{{message}}", html.EscapeString(err.Error()),
		"{{address}}", html.EscapeString(back.Address), "{{text}}", html.EscapeString(back.Text))
}

func (g *Graph) page() *page {
	p := newPage(g.palette, nil, g.set)
	p.Title, p.Value, p.Index, p.Spans = g.title(), g.value, g.Index, g.Spans
	p.Metadata, p.Warnings = [][]string{wording.Header(&g.set.About)}, wording.Warnings(&g.set.About)
	for _, value := range valuesWith(g.set.Values(), g.value) {
		p.addValue(value, wording.Headline(g.set, value), g.set)
	}
	if g.set.HasTimeline() {
		p.addTimeline(g.set, g.unfiltered)
	}
	return p
}

func writePage(w io.Writer, p *page) error {
	// Marshal escapes < and >, so no name can end the script element.
	data, err := json.Marshal(p)
	if err != nil {
		return err
	}
	names, heatMap := scripts, ""
	if p.Timeline != nil {
		names, heatMap = slices.Concat(scripts, heatMapScripts), asset("heatmap.html")
	}
	// A third of the scripts is comments and indents. None of their strings spans lines, so a line that begins like a comment is one.
	comments := regexp.MustCompile(`(?m)^ *(?:/\*\*(?s:.*?)\*/\n?|//.*\n)?`)
	script := "'use strict';\n"
	for _, name := range names {
		script += asset(name)
	}
	script = comments.ReplaceAllString(script+asset("input.js"), "")
	digest := sha256.Sum256([]byte(script))
	before, after, _ := strings.Cut(asset("graph.html"), "{{data}}")
	// A bufio.Writer keeps its first error for Flush.
	out := bufio.NewWriter(w)
	_ = fill(out, before, p.Title, "{{heatmap}}", heatMap, "{{digest}}", base64.StdEncoding.EncodeToString(digest[:]))
	writeData(out, data, p.Stacks)
	_ = fill(out, after, p.Title, "{{script}}", script)
	return out.Flush()
}

// writeData writes a page's JSON object, with its stacks as the last field.
func writeData(out *bufio.Writer, object []byte, stacks [][]int32) {
	_, _ = out.Write(object[:len(object)-1])
	_, _ = out.WriteString(`,"stacks":[`)
	separator := ""
	for _, piece := range stacks {
		for _, number := range piece {
			_, _ = out.Write(strconv.AppendInt(append(out.AvailableBuffer(), separator...), int64(number), 10))
			separator = ","
		}
	}
	_, _ = out.WriteString("]}")
}

// fill writes a template with its placeholders replaced. It makes one pass, so a name that looks like a placeholder
// is not replaced in turn.
func fill(w io.Writer, template, title string, blanks ...string) error {
	blanks = append(blanks, "{{title}}", html.EscapeString(title), "{{style}}", asset("style.css"))
	_, err := strings.NewReplacer(blanks...).WriteString(w, template)
	return err
}

func asset(name string) string {
	contents, err := assets.ReadFile("page/" + name)
	if err != nil {
		panic(err)
	}
	return string(contents)
}
