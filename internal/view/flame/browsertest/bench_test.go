package browsertest

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

// BenchmarkLargePage times a page of 100,000 distinct stacks, about 40 frames deep, up to the paint after each action.
func BenchmarkLargePage(b *testing.B) {
	rows := stackstest.Random(rand.New(rand.NewPCG(1, 0)), 100_000, 64)
	for i := range rows {
		rows[i].Samples, rows[i].Waited = max(rows[i].Samples, 1), 0
	}
	url := saveRows(b, rows)
	browser := newBrowser(b)

	b.Run("open", func(b *testing.B) {
		browser.TB = b
		for b.Loop() {
			browser.open(url)
		}
		var stacks, frames float64
		browser.eval("app.profile.count", &stacks)
		browser.eval("app.profile.frames.length", &frames)
		b.ReportMetric(stacks, "stacks")
		b.ReportMetric(frames/stacks, "frames/stack")
	})
	for _, action := range []struct{ name, script string }{
		{"zoom", `{
			const row = app.canvas.rows[3 + Math.floor(Math.random() * 12)];
			app.zoomTo(row[Math.floor(Math.random() * row.length)].box);
		}`},
		{"hover", "app.select(app.canvas.rows[1][0].box)"},
		{"search", "app.change({search: 'function_12'})"},
		{"callers", "app.change({view: 'callers'})"},
		{"legend", "app.change({module: 'ext4'})"},
	} {
		b.Run(action.name, func(b *testing.B) {
			browser.TB = b
			browser.open(url)
			var worst time.Duration
			for b.Loop() {
				start := time.Now()
				browser.eval(action.script, nil)
				browser.awaitPaint()
				worst = max(worst, time.Since(start))

				b.StopTimer()
				browser.eval("app.select(null), app.change({zoom: [], search: '', view: 'flame', module: ''})", nil)
				browser.awaitPaint()
				b.StartTimer()
			}
			b.ReportMetric(float64(worst.Milliseconds()), "worst-ms")
		})
	}
}
