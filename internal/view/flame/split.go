package flame

import (
	"fmt"
	"html"
	"io"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/kprof/kprof/internal/base/outfile"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/wording"
)

const (
	indexFile   = "index.html"
	maxFileName = 200
)

// Split writes a page for each module into a folder, and an index of them. It returns the index's path.
func (g *Graph) Split(dir string) (index string, err error) {
	if err := outfile.Mkdir(dir); err != nil {
		return "", err
	}
	var rows strings.Builder
	taken := map[string]bool{indexFile: true}
	for _, row := range g.set.Tally(g.value, stacks.ByModule.Grouping()) {
		// Shared code is on the page of each of its members.
		if strings.Contains(row.Name, ":") {
			g.writeIndexRow(&rows, row, "")
			continue
		}
		name := fileName(row.Name, taken)
		page := (&Graph{set: g.set.Through(row.Name), value: g.value, palette: g.palette}).page()
		page.Index = indexFile
		if err := outfile.Write(filepath.Join(dir, name), func(w io.Writer) error { return writePage(w, page) }); err != nil {
			return "", err
		}
		g.writeIndexRow(&rows, row, name)
	}
	index = filepath.Join(dir, indexFile)
	return index, outfile.Write(index, func(w io.Writer) error {
		return fill(w, "index.html", "Flame graphs by module",
			"{{headline}}", html.EscapeString(wording.Headline(g.set, g.value)),
			"{{metadata}}", html.EscapeString(strings.Join(wording.Header(&g.set.About), " · ")),
			"{{warnings}}", html.EscapeString(strings.Join(wording.Warnings(&g.set.About), " · ")),
			"{{rows}}", rows.String())
	})
}

// fileName keeps a module's name, which comes from a file, from leaving the folder or taking another's page.
func fileName(module string, taken map[string]bool) string {
	base := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, module)
	base = base[:min(len(base), maxFileName)]
	name := base + ".html"
	for n := 2; taken[strings.ToLower(name)]; n++ {
		name = fmt.Sprintf("%s.%d.html", base, n)
	}
	taken[strings.ToLower(name)] = true
	return name
}

func (g *Graph) writeIndexRow(w io.Writer, row *stacks.Row, file string) {
	module, colour := g.set.Modules[row.Name], g.palette[row.Name]
	name := html.EscapeString(row.Name)
	if file != "" {
		name = fmt.Sprintf(`<a href="%s">%s</a>`, url.PathEscape(file), name)
	}
	if module.Kind == schema.KindCore {
		module.Description = "Kernel code that is in no module"
	}
	fmt.Fprintf(w, `<tr style="--light:%s;--dark:%s"><th>%s</th><td>%s</td>`, colour.Light, colour.Dark, name, html.EscapeString(wording.KindName(module.Kind)))
	for _, weight := range []stacks.Weight{row.Self, row.Total} {
		fmt.Fprintf(w, `<td class="number">%s</td><td class="number">%s</td>`,
			wording.Amount(g.set.Measure(g.value), float64(g.value.Of(weight))), html.EscapeString(wording.Percent(g.set.Share(g.value, weight))))
	}
	fmt.Fprintf(w, `<td class="bar"><i style="width:%.1f%%"></i><b style="width:%.1f%%"></b></td><td>%s</td></tr>`+"\n",
		100*g.set.Share(g.value, row.Total), 100*g.set.Share(g.value, row.Self), html.EscapeString(module.Description))
}
