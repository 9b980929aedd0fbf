package modules

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
)

// MaxFileSize bounds each modules.builtin* file. Real ones are under 1 MiB.
const MaxFileSize = 16 << 20

// A ranges file is stale unless minAlignedPercent of its text ranges start on a symbol. In a current one, a few start in a hole.
const minAlignedPercent = 98

var errNotRange = errors.New(`want "SECTION START-END MODULE..."; restore the file from the kernel's package`)

type section struct {
	anchor       string
	anchorOffset uint64
	spans        []Span // relative to the section
}

// ReadRanges reads modules.builtin.ranges, and refuses one that does not fit the list.
func ReadRanges(r io.Reader, list *kallsyms.List) (Map, error) {
	sections, err := parseRanges(r)
	if err != nil {
		return nil, err
	}
	var m Map
	text, aligned := 0, 0
	for _, s := range sections {
		anchor, ok := list.Address(s.anchor)
		if !ok || s.anchor == "" {
			continue
		}
		for _, span := range s.spans {
			span.Start += anchor - s.anchorOffset
			span.End += anchor - s.anchorOffset
			if span.Start >= span.End {
				continue // the kernel's script writes a few ranges that end before they start
			}
			m = append(m, span)
			if s == sections[".text"] {
				text++
				if startsObject(list, span.Start) {
					aligned++
				}
			}
		}
	}
	if text == 0 {
		return nil, errors.New("no .text range in it has an anchor among this kernel's symbols; give the folder of this very build with --modules-dir")
	}
	if aligned*100 < text*minAlignedPercent {
		return nil, fmt.Errorf("stale, from another build: only %d of its %d text ranges start on a symbol; give the folder of this very build with --modules-dir", aligned, text)
	}
	slices.SortFunc(m, func(a, b Span) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End), slices.Compare(a.Modules, b.Modules))
	})
	for i := 1; i < len(m); i++ {
		m[i-1].End = min(m[i-1].End, m[i].Start)
	}
	return m, nil
}

// startsObject reports whether an object's code can start at an address: on a symbol, and before any padding.
func startsObject(list *kallsyms.List, addr uint64) bool {
	return len(list.At(addr)) > 0 && !list.IsPadded(addr)
}

func parseRanges(r io.Reader) (map[string]*section, error) {
	const maxSections = 256
	lines, err := kallsyms.NewLines(r, MaxFileSize)
	if err != nil {
		return nil, err
	}
	sections := map[string]*section{}
	for lines.Next() {
		fields := strings.Fields(string(lines.Bytes()))
		span, ok := parseSpan(fields)
		if !ok {
			if fields[0][0] == '#' || len(sections) == 0 && fields[0][0] != '.' {
				continue // a comment, or the prompt above a pasted copy
			}
			return nil, lines.Blame(errNotRange)
		}
		s := sections[fields[0]]
		if s == nil {
			if len(sections) == maxSections {
				return nil, fmt.Errorf("more than %d sections, which no kernel has", maxSections)
			}
			s = &section{}
			sections[fields[0]] = s
		}
		if fields[2] == "=" {
			s.anchor, s.anchorOffset = fields[3], span.Start
			continue
		}
		for _, name := range fields[2:] {
			span.Modules = append(span.Modules, kallsyms.ModuleName(name))
		}
		slices.Sort(span.Modules)
		span.Modules = slices.Compact(span.Modules)
		s.spans = append(s.spans, span)
	}
	return sections, lines.Err()
}

func parseSpan(fields []string) (span Span, ok bool) {
	if len(fields) < 3 || fields[2] == "=" && len(fields) != 4 {
		return span, false
	}
	start, end, _ := strings.Cut(fields[1], "-")
	var startErr, endErr error
	span.Start, startErr = strconv.ParseUint(start, 16, 64)
	span.End, endErr = strconv.ParseUint(end, 16, 64)
	return span, startErr == nil && endErr == nil
}
