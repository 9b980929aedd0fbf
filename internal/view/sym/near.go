package sym

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/symtab/kernel"
	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
)

// unknownError finds near matches only if it is printed, since a trace may have thousands of unknown names.
type unknownError struct {
	table *kernel.Table
	name  string
}

func unknownName(table *kernel.Table, name string) error { return unknownError{table, name} }

func (e unknownError) Error() string {
	if near := nearNames(e.table, e.name); len(near) > 0 {
		return fmt.Sprintf("no such symbol; near matches: %s", strings.Join(near, ", "))
	}
	return "no such symbol; it may have been inlined, or be in a module that is not loaded"
}

func isUnknown(err error) bool { return errors.As(err, new(unknownError)) }

// nearNames returns a few names that differ by a likely typing mistake, and then those that contain the name.
func nearNames(table *kernel.Table, name string) []string {
	const most, longestName = 5, 511
	if len(name) > longestName {
		return nil
	}
	name = strings.ToLower(name)
	slips := min(3, (len(name)+2)/4)
	distances := map[string]int{}
	for symbol := range table.Symbols() {
		if _, padding := kallsyms.Padded(symbol.Name); padding {
			continue
		}
		other, _, _ := strings.Cut(strings.ToLower(symbol.Name), ".")
		extra := len(other) - len(name)
		if len(name) >= 3 && strings.Contains(other, name) {
			distances[symbol.Name] = slips + extra
		}
		if extra >= -slips && extra <= slips {
			if distance := editDistance(name, other); distance <= slips {
				distances[symbol.Name] = distance
			}
		}
	}
	near := slices.SortedFunc(maps.Keys(distances), func(a, b string) int {
		return cmp.Or(distances[a]-distances[b], strings.Compare(a, b))
	})
	return near[:min(most, len(near))]
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
