package text

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"
)

// Near returns up to five of the names: those that differ from a name by a likely typing mistake, and then those that contain it.
// Case does not count, nor does a suffix after a dot, such as .isra.0.
func Near(name string, names iter.Seq[string]) []string {
	const most, longestName = 5, 511
	if len(name) > longestName {
		return nil
	}
	name = strings.ToLower(name)
	slips := min(3, (len(name)+2)/4)
	distances := map[string]int{}
	for candidate := range names {
		whole := strings.ToLower(candidate)
		stem, _, _ := strings.Cut(whole, ".")
		for _, other := range []string{whole, stem} {
			extra := len(other) - len(name)
			if len(name) >= 3 && strings.Contains(other, name) {
				distances[candidate] = slips + extra
			}
			if extra >= -slips && extra <= slips {
				if distance := editDistance(name, other); distance <= slips {
					distances[candidate] = distance
				}
			}
			if stem == whole {
				break
			}
		}
	}
	near := slices.SortedFunc(maps.Keys(distances), func(a, b string) int {
		return cmp.Or(distances[a]-distances[b], strings.Compare(a, b))
	})
	return near[:min(most, len(near))]
}

// editDistance counts the characters added, dropped or changed, and the neighbours swapped: the optimal string alignment distance.
func editDistance(a, b string) int {
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, last, row = last, row, older
		row[0] = i + 1
		for j := range len(b) {
			row[j+1] = min(last[j], row[j], last[j+1]) + 1
			if a[i] == b[j] {
				row[j+1] = last[j]
			} else if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
