package bench

import (
	"flag"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
)

var repeats = flag.Int("repeats", 3, "how often each measurement is taken")

// spread is "median (least-most)".
func spread(values []float64, format string) string {
	values = slices.Sorted(slices.Values(values))
	if math.IsNaN(values[0]) || math.IsInf(values[0], 0) {
		return "-"
	}
	return fmt.Sprintf(format+" ("+format+" to "+format+")", (values[len(values)/2]+values[(len(values)-1)/2])/2, values[0], values[len(values)-1])
}

func printTable(title string, rows [][]string) {
	fmt.Printf("\n%s\n", title)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, "  "+strings.Join(row, "\t"))
	}
	table.Flush()
}

// compare takes turns among the profilers, and prints each one's cost with its ratio to the first's in the same turn.
func compare(b *testing.B, w workload, hz int, profilers ...profiler) {
	timeBPF(b)
	costs, unprofiled := make([][]cost, len(profilers)), []cost{}
	for range *repeats {
		unprofiled = append(unprofiled, alone.measure(b, hz, w))
		for i, p := range profilers {
			costs[i] = append(costs[i], p.measure(b, hz, w))
		}
	}
	rows := [][]string{{"", "CPU s", "ratio", "peak MB", "ratio", "BPF µs", "slowdown %", "complete %", "in kernel %", "lost"}}
	for i, p := range profilers {
		column := func(format string, figure func(c, first, unprofiled cost) float64) string {
			var values []float64
			for turn, c := range costs[i] {
				values = append(values, figure(c, costs[0][turn], unprofiled[turn]))
			}
			if slices.Max(values) == 0 && slices.Min(values) == 0 {
				return "0"
			}
			return spread(values, format)
		}
		rows = append(rows, []string{
			p.name,
			column("%.2f", func(c, _, _ cost) float64 { return c.cpu }),
			column("%.2f", func(c, first, _ cost) float64 { return c.cpu / first.cpu }),
			column("%.0f", func(c, _, _ cost) float64 { return c.megabytes }),
			column("%.2f", func(c, first, _ cost) float64 { return c.megabytes / first.megabytes }),
			column("%.1f", func(c, _, _ cost) float64 { return c.bpfMicroseconds }),
			column("%.1f", func(c, _, none cost) float64 { return 100 * (none.rate/c.rate - 1) }),
			column("%.1f", func(c, _, _ cost) float64 { return 100 * c.complete }),
			column("%.1f", func(c, _, _ cost) float64 { return 100 * c.inKernel }),
			column("%.0f", func(c, _, _ cost) float64 { return c.lost }),
		})
	}
	printTable(fmt.Sprintf("%s at %d Hz", w.name, hz), rows)
}
