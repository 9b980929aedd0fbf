package bench

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/base/testenv"
)

var budget = flag.Duration("budget", 80*time.Second, "how long each table of slowdowns takes turns")

// slowdowns measures small differences. It runs a short, fixed amount of work under each profiler in turn, in a random
// order, until the budget is spent. Rates are compared only within a turn, so that the machine's drift cancels.
func slowdowns(b *testing.B, w workload, hz int, profilers ...profiler) {
	testenv.NeedRoot(b)
	w.run(b) // The first run makes files and fills caches.
	profilers = append([]profiler{alone}, profilers...)
	rates := make([][]float64, len(profilers))
	for start := time.Now(); len(rates[0]) < 2 || time.Since(start) < *budget; {
		for _, i := range rand.Perm(len(profilers)) {
			rates[i] = append(rates[i], profilers[i].measure(b, hz, w).rate)
		}
	}
	slowdown := func(of, against int) (percents []float64) {
		for turn, rate := range rates[of] {
			percents = append(percents, 100*(rates[against][turn]/rate-1))
		}
		return percents
	}
	rows := [][]string{{"", "against none", "95% interval", "against the row above", "95% interval"}}
	for i := 1; i < len(profilers); i++ {
		total, step := slowdown(i, 0), slowdown(i, i-1)
		rows = append(rows, []string{profilers[i].name, spread(total, "%.1f"), medianInterval(total), spread(step, "%.1f"), medianInterval(step)})
	}
	printTable(fmt.Sprintf("%s at %d Hz: median slowdown in %% over %d turns", w.name, hz, len(rates[0])), rows)
}

// medianInterval is the sign test's 95% confidence interval for a median, which assumes no distribution.
func medianInterval(values []float64) string {
	values = slices.Sorted(slices.Values(values))
	count := float64(len(values))
	rank := int(math.Round((count - 1.96*math.Sqrt(count)) / 2))
	if rank < 1 {
		return "too few turns"
	}
	return fmt.Sprintf("%.1f to %.1f", values[rank-1], values[len(values)-rank])
}
