package browsertest

import (
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/base/outfile"
	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

// BenchmarkLargePage times a page of 100,000 distinct stacks, about 40 frames deep, up to the paint after each action.
func BenchmarkLargePage(b *testing.B) {
	url := saveRows(b, workRows(rand.New(rand.NewPCG(1, 0))))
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
	timeActions(b, browser, url, []action{
		{"zoom", `{
			const row = app.canvas.rows[3 + Math.floor(Math.random() * 12)];
			app.zoomTo(row[Math.floor(Math.random() * row.length)].box);
		}`},
		{"hover", "app.select(app.canvas.rows[1][0].box)"},
		{"search", "app.change({search: 'function_12'})"},
		{"callers", "app.change({view: 'callers'})"},
		{"legend", "app.change({module: 'ext4'})"},
	})
}

// BenchmarkTimeline times five minutes of 16 busy CPUs at 99 Hz: from the file to the page, and in the browser.
func BenchmarkTimeline(b *testing.B) {
	file := filepath.Join(b.TempDir(), "cpu.pb.gz")
	if err := outfile.Write(file, func(w io.Writer) error { return pprof.Write(w, busyCPUs(16, 5*time.Minute)) }); err != nil {
		b.Fatal(err)
	}
	kprof, html := filepath.Join(b.TempDir(), "kprof"), filepath.Join(b.TempDir(), "flame.html")
	testenv.Run(b, "go", "build", "-C", "../../../..", "-o", kprof, "./cmd/kprof")
	testenv.Run(b, kprof, "flame", file, "-o", html)
	b.Run("write", func(b *testing.B) {
		for b.Loop() {
			testenv.Run(b, kprof, "flame", file, "-o", html)
		}
		if info, err := os.Stat(html); err == nil {
			b.ReportMetric(float64(info.Size())/1e6, "page-MB")
		}
	})
	browser := newBrowser(b)
	b.Run("open", func(b *testing.B) {
		browser.TB = b
		for b.Loop() {
			browser.open("file://" + html)
		}
		browser.expectText("headline", "475,200 samples")
		var stacks float64
		browser.eval("app.profile.count", &stacks)
		b.ReportMetric(stacks, "stacks")
	})
	timeActions(b, browser, "file://"+html, []action{
		{"hover", "app.heatMap.moveTo(1000)"},
		{"range", "app.heatMap.pick({from: 60e9, to: 120e9}, false)"},
		{"difference", "app.change({range: {from: 60e9, to: 120e9}, baseline: {from: 0, to: 60e9}})"},
		{"search", "app.change({search: 'function_12'})"},
	})
}

// busyCPUs makes a timeline at 99 Hz. Its samples come from 100,000 stacks of about 40 frames, a few of them hot and most
// of them rare, and from 64 threads that move between the CPUs.
func busyCPUs(cpus int, duration time.Duration) *profile.Profile {
	random := rand.New(rand.NewPCG(1, 0))
	p := stackstest.Recording{Duration: duration, Frequency: 99}.Profile(workRows(random)...)
	pool, popularity := p.Sample, rand.NewZipf(random, 1.1, 10, uint64(len(p.Sample)-1))
	p.Sample = nil
	for tick := range int(duration.Seconds() * 99) {
		for cpu := range cpus {
			sample, tid := *pool[popularity.Uint64()], int64(100+(cpu+tick/200)%16*4+tick/7%4)
			at := time.Duration(tick) * time.Second / 99
			sample.Value = []int64{1, p.Period}
			sample.NumLabel = map[string][]int64{
				schema.LabelTime: {int64(at.Truncate(schema.TimeStep))}, schema.LabelCPU: {int64(cpu)}, schema.LabelTID: {tid}, schema.LabelPID: {100},
			}
			p.Sample = append(p.Sample, &sample)
		}
	}
	return p
}

func workRows(random *rand.Rand) []stackstest.Row {
	rows := stackstest.Random(random, 100_000, 64)
	for i := range rows {
		rows[i].Samples, rows[i].Waited = max(rows[i].Samples, 1), 0
	}
	return rows
}

type action struct{ name, script string }

// timeActions times each action on a fresh page, up to the paint that follows it.
func timeActions(b *testing.B, browser *browser, url string, actions []action) {
	for _, action := range actions {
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
				browser.eval("app.select(null), app.change({zoom: [], search: '', view: 'flame', module: '', range: null, baseline: null})", nil)
				browser.awaitPaint()
				b.StartTimer()
			}
			b.ReportMetric(float64(worst.Milliseconds()), "worst-ms")
		})
	}
}
