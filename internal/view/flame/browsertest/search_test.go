package browsertest

import (
	"github.com/chromedp/chromedp/kb"

	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

func testSearchAsText(b *browser) {
	for query, want := range map[string]string{
		"[ext4]": "Matched 45.0%", "ext4_sync_file [ext4]": "Matched 45.0%", "ext4`ext4_writepages": "Matched 25.0%",
		" nf_tables ": "Matched 10.0%", "lio_vf": "Matched 4.0%", "libc": "Matched 70.0%", "[jbd2]|[nf_tables]": "Matched 25.0%",
		"jbd2|nf_tables": "Matched 25.0%", "compute|memcpy": "Matched 55.0%", "/^s/": "Matched 10.0%",
		"[uninterruptible]": "No match", "[btrfs]": "No match", "operator|": "No match", "operator|=": "No match", "compute|": "No match",
		"ext4_(sync": "not a regex: Unterminated group",
	} {
		b.paste(query)
		b.expectText("matched", want)
	}
	b.open(saveRows(b, []stackstest.Row{
		stackstest.Stack("main operator|", 1), stackstest.Stack("main operator+", 2), stackstest.Stack("main a.b", 3), stackstest.Stack("main axb", 4),
	}))
	for query, want := range map[string]string{"operator|": "10.0%", "operator+": "20.0%", "a.b": "30.0%", "/a.b/": "70.0%"} {
		b.paste(query)
		b.expectText("matched", "Matched "+want)
	}
}

func testSearchInAnyGrouping(b *browser) {
	for query, want := range map[string]string{"server": "Matched 10.0%", "nf_tables": "Matched 10.0%", "user": "Matched 30.0% by a label", "[user]": "Matched 100.0%"} {
		b.paste(query)
		for _, group := range []string{"process", "module", "none"} {
			b.eval("app.change({group: '"+group+"'})", nil)
			b.expectText("matched", want)
		}
	}
	// A thread's whole name finds it even where a function has that text too.
	b.open(saveRows(b, []stackstest.Row{
		stackstest.Stack("main run", 6).With("thread", "flusher"), stackstest.Stack("main wake_flusher", 1).With("thread", "boss"), stackstest.Stack("main run", 3),
	}))
	for query, want := range map[string]string{"flusher": "Matched 70.0%", "flush": "Matched 10.0%"} {
		b.paste(query)
		b.expectText("matched", want)
	}
}

func testMatchesOutOfSight(b *browser) {
	inSight := func(name string) {
		b.Helper()
		b.expectTrue(`app.canvas.rows.flat().some(({box}) => app.data.functions[box.fn].name === '` + name + `' &&
			app.canvas.top(box.depth) >= 0 && app.canvas.top(box.depth) < byId('scroller').clientHeight)`)
	}
	high := tower(300)
	high.Samples, high.Frames[100], high.Frames[200] = 100_000, "pin_low", "pin_high"
	b.open(saveRows(b, []stackstest.Row{high, stackstest.Stack("main pin_thin", 1)}))
	b.search("pin")
	inSight("pin_low")
	b.press(kb.Enter + "n")
	inSight("pin_high")
	// This one is too narrow to draw without a zoom.
	b.click("#next")
	inSight("pin_thin")
	b.expectText("status", "pin_thin")
	b.click("#previous")
	inSight("pin_high")
}
