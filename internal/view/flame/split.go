package flame

import (
	"fmt"
	"html"
	"io"
	"net/url"
	"path/filepath"
	"slices"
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
// It removes the pages that an earlier Split left there.
func (g *Graph) Split(dir string) (index string, err error) {
	if err := outfile.Mkdir(dir); err != nil {
		return "", err
	}
	// Wall time gets no column, since it is only the sum of the time on and off the CPU.
	others := slices.DeleteFunc(g.set.Values(), func(v stacks.Value) bool { return v == g.value || v == stacks.Wall })
	var head, rows strings.Builder
	for _, value := range others {
		fmt.Fprintf(&head, `<th class="number">Total %s</th>`, html.EscapeString(g.set.Measure(value).Title()))
	}
	taken := map[string]bool{indexFile: true}
	for _, row := range g.moduleRows(others) {
		part := &Graph{Index: indexFile, set: g.set.Through(row.Name), unfiltered: g.unfiltered, value: g.value, palette: g.palette}
		if g.value.Of(part.set.Total) == 0 {
			part.value, _ = part.set.Choose("")
		}
		// Shared code is on the page of each of its members.
		name := ""
		if !strings.Contains(row.Name, ":") {
			name = fileName(row.Name, taken)
			if err := outfile.Write(filepath.Join(dir, name), part.WriteHTML); err != nil {
				return "", err
			}
		}
		g.writeIndexRow(&rows, row, name, others, part.set.Total)
	}
	index = filepath.Join(dir, indexFile)
	err = outfile.Write(index, func(w io.Writer) error {
		return fill(w, asset("index.html"), strings.TrimSpace("Flame graphs by module "+wording.Filter(g.set)),
			"{{headline}}", html.EscapeString(wording.Headline(g.set, g.value)),
			"{{metadata}}", html.EscapeString(strings.Join(slices.Concat(wording.Header(&g.set.About), g.set.Notes(g.value)), " · ")),
			"{{warnings}}", html.EscapeString(strings.Join(wording.Warnings(&g.set.About), " · ")),
			"{{others}}", head.String(), "{{rows}}", rows.String())
	})
	if err != nil {
		return "", err
	}
	return index, removeStalePages(dir, taken)
}

// moduleRows weighs the modules by the graph's value. Those that have only other values come last, with no weight.
func (g *Graph) moduleRows(others []stacks.Value) []*stacks.Row {
	rows := g.set.Tally(g.value, stacks.ByModule.Grouping())
	for _, value := range others {
		for _, row := range g.set.Tally(value, stacks.ByModule.Grouping()) {
			if !slices.ContainsFunc(rows, func(listed *stacks.Row) bool { return listed.Name == row.Name }) {
				row.Self, row.Total = stacks.Weight{}, stacks.Weight{}
				rows = append(rows, row)
			}
		}
	}
	return rows
}

// fileName keeps a module's name, which comes from a file, from leaving the folder or taking another's page.
func fileName(module string, taken map[string]bool) string {
	base := baseName(module)
	name := base + ".html"
	for n := 2; taken[strings.ToLower(name)]; n++ {
		name = fmt.Sprintf("%s.%d.html", base, n)
	}
	taken[strings.ToLower(name)] = true
	return name
}

func baseName(module string) string {
	base := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, module)
	return base[:min(len(base), maxFileName)]
}

func (g *Graph) writeIndexRow(w io.Writer, row *stacks.Row, file string, others []stacks.Value, total stacks.Weight) {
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
	fmt.Fprintf(w, `<td class="bar"><i style="width:%.1f%%"></i><b style="width:%.1f%%"></b></td>`,
		100*g.set.Share(g.value, row.Total), 100*g.set.Share(g.value, row.Self))
	for _, value := range others {
		fmt.Fprintf(w, `<td class="number">%s</td>`, wording.Amount(g.set.Measure(value), float64(value.Of(total))))
	}
	fmt.Fprintf(w, "<td>%s</td></tr>\n", html.EscapeString(module.Description))
}
