package browsertest

import (
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/serve/recent"
	"github.com/kprof/kprof/internal/view/flame"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

const ms = time.Millisecond

// phases last 10 s. They compute throughout, and also run ext4 from 4 s to 5 s.
func phases() (rows []stackstest.Row) {
	for at := time.Duration(0); at < 10*time.Second; at += 10 * ms {
		rows = append(rows, stackstest.Stack("main compute", 1).At(at))
		if at >= 4*time.Second && at < 5*time.Second {
			rows = append(rows, stackstest.Stack("main ext4`flush", 1).At(at))
		}
	}
	return rows
}

// stalled lasts 10 s, in which a worker always waits: for 1 ms at a time, but for 60 ms at 2, 5 and 8 s.
// Another thread sleeps for a second at a time, and a third never wakes.
func stalled() []stackstest.Row {
	rows := []stackstest.Row{stackstest.Stack("main work", 1).With("thread", "worker").At(0), stackstest.Wait("main join", 10*time.Second).Times(1).With("thread", "main").At(0)}
	for at := time.Duration(0); at < 10*time.Second; at += 10 * ms {
		if at%time.Second == 0 {
			rows = append(rows, stackstest.Wait("main nap", time.Second).Times(1).With("thread", "janitor").At(at))
		}
		if at%(3*time.Second) == 2*time.Second {
			rows = append(rows, stackstest.Wait("main lock", 60*ms).Times(1).WokenBy("janitor", "run culprit").With("thread", "worker").At(at))
			at += 60 * ms
		}
		rows = append(rows, stackstest.Wait("main poll", ms).Times(10).With("thread", "worker").At(at))
	}
	return rows
}

func (b *browser) cellAt(at time.Duration) (x, y float64) {
	b.Helper()
	var point struct{ ClientX, ClientY float64 }
	b.eval(fmt.Sprintf("app.heatMap.middleOf(app.heatMap.current().grid.cellAt(%d))", at), &point)
	return point.ClientX, point.ClientY
}

// drag drags from the cell at one time to the cell at another.
func (b *browser) drag(from, to time.Duration, modifiers ...chromedp.Modifier) {
	b.Helper()
	options := []chromedp.MouseOption{chromedp.ButtonLeft, chromedp.ClickCount(1), chromedp.ButtonModifiers(modifiers...)}
	x, y := b.cellAt(from)
	endX, endY := b.cellAt(to)
	b.run(chromedp.MouseEvent(input.DispatchMouseEventTypeMousePressed, x, y, options...),
		chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, endX, endY, options...),
		chromedp.MouseEvent(input.DispatchMouseEventTypeMouseReleased, endX, endY, options...))
}

// expectHot checks at which times the heat map is red, as stalls and lit cells are, and not blue or grey.
func (b *browser) expectHot(want map[time.Duration]bool) {
	b.Helper()
	for at, hot := range want {
		x, y := b.cellAt(at)
		if rgb := b.pixel("heat", x, y); hot != (rgb[0] > rgb[1]+60) {
			b.Errorf("the cell at %v is %v, want hot to be %v", at, rgb, hot)
		}
	}
}

func testRanges(b *browser) {
	b.open(saveRows(b, phases()))
	b.drag(4990*ms, 4000*ms)
	b.expectText("headline", "2.00 s of CPU time in 200 samples, 18.2% of the profile")
	b.expectText("legend", "self 50.0% total 50.0%")
	b.expect("location.hash", "#range=4-5")
	b.drag(1000*ms, 2990*ms, chromedp.ModifierShift)
	b.reopen("")
	b.expectText("headline", "2.00 s → 1.00 s (-50%)")
	b.hover("flush")
	b.expectText("tooltip", "-1.00 s a second (gone)")
	b.hover("compute")
	b.expectText("tooltip", "(0%)")
	b.press(kb.Escape)
	b.expectRow(3, "compute")
	b.eval("history.back()", nil)
	b.expectRow(3, "compute", "flush")

	for hash, want := range map[string]string{"range=9.5-99": "500 ms of", "range=7-3": "11.0 s of", "range=x&baseline=1-2": "11.0 s of"} {
		b.eval(fmt.Sprintf("location.hash = %q", hash), nil)
		b.expectText("headline", want)
	}
}

func testRangesByKeyboard(b *browser) {
	b.open(saveRows(b, phases()) + "#range=4-4.1")
	b.press("h" + kb.ArrowDown)
	b.expect("getComputedStyle(byId('heat')).outlineStyle", "solid")
	b.expectText("status", "4.00–4.01 s: CPU time 20.0 ms")
	b.run(chromedp.KeyEvent(kb.ArrowDown+kb.ArrowDown, chromedp.KeyModifiers(chromedp.ModifierShift)))
	b.press(kb.Enter)
	b.expect("location.hash", "#range=4-4.03")
	b.press("d" + kb.Home + kb.Enter)
	b.expect("location.hash", "#range=0-0.01&baseline=4-4.03")
}

func testLitCells(b *browser) {
	b.open(saveRows(b, phases()) + "#theme=light")
	lit := map[time.Duration]bool{3990 * ms: false, 4000 * ms: true, 4990 * ms: true, 5000 * ms: false}
	b.expectHot(map[time.Duration]bool{4000 * ms: false})
	b.paste("flush")
	b.expectHot(lit)
	b.paste("")
	b.click("#legend [value=ext4]")
	b.expectHot(lit)
}

func testStalls(b *browser) {
	b.open(saveRows(b, stalled()) + "#theme=light")
	b.expectText("stalls", "3 stalls")
	b.expectHot(map[time.Duration]bool{1990 * ms: false, 2000 * ms: true, 2050 * ms: true, 2060 * ms: false, 3000 * ms: false, 5030 * ms: true, 8030 * ms: true})
	b.drag(4950*ms, 5090*ms)
	b.expectText("heat-note", "Stall of 60.0 ms at 5.000 s: worker in lock [uninterruptible], woken by janitor in culprit")
	b.hover("culprit")
	b.expectText("status", "culprit: 60.0 ms")
	// A long wait counts for the part of it that lies in the range.
	b.hover("join")
	b.expectText("status", "join: 150 ms")
	b.click("#heat-note button")
	b.expectRow(3, "lock", "poll")
	b.press("s")
	b.expectText("headline", "8.00–8.06 s")
	b.drag(2020*ms, 2020*ms)
	b.expectText("headline", "2.00–2.06 s")

	// A queue of threads is one stall, and does not crowd a shorter one out.
	queue := []stackstest.Row{stackstest.LockWait("main grow", "mmap_lock", "rwsem:W", 20*ms, 1).At(7 * time.Second)}
	for tid := range int64(50) {
		wait := stackstest.LockWait("main grow", "mmap_lock", "rwsem:W", 60*ms+time.Duration(tid)*time.Microsecond, 1)
		queue = append(queue, wait.HeldBy(fmt.Sprint("t", tid), "run hold").Number("tid", 1+tid).At(time.Second))
	}
	b.open(saveRows(b, queue))
	b.expectText("stalls", "2 stalls")
	b.press("s")
	b.expectText("heat-note", "in grow [mmap_lock], held by t0 in hold, with 49 more waits")
}

// Whatever the value and the range, the page's total is the one that --from and --to give, and so is the sum of its cells.
func testRangeTotals(b *browser) {
	random := rand.New(rand.NewPCG(7, 0))
	rows := stackstest.Random(random, 300, 6)
	for i, row := range rows {
		switch {
		case i%7 == 0:
			row = stackstest.LockWait("main grow", "mmap_lock", "rwsem:W", time.Duration(random.IntN(30e6)), 1)
		case i%7 == 1:
			row = stackstest.Alloc("main ext4`save", "inode", 1+random.Int64N(999), 3)
		case row.Waited > 0:
			row.Waited *= 40
			row = row.Times(1)
		}
		rows[i] = row.At(time.Duration(random.Int64N(9e9)))
	}
	set := stackstest.Sum(b, stackstest.Profile(rows...))
	for _, cut := range []stacks.Filter{{}, {From: 1230 * ms, To: 8880 * ms}} {
		graph, err := flame.NewFiltered(set, &cut, stacks.AllocObjects)
		if err != nil {
			b.Fatal(err)
		}
		b.open(save(b, graph.WriteHTML))
		for _, value := range append(set.Values(), stacks.AllocObjects) {
			part := stacks.Filter{From: 1230*ms + 10*ms*time.Duration(random.IntN(300)), To: 8880*ms - 10*ms*time.Duration(random.IntN(300))}
			var got struct{ Graph, Cells float64 }
			b.eval(fmt.Sprintf(`(app.change({value: %q, range: {from: %d, to: %d}}),
				{graph: app.canvas.tree.root.width, cells: app.heatMap.current().amounts.reduce((a, b) => a + b)})`, value, part.From, part.To), &got)
			if want := value.Of(part.Apply(set).Total); int64(got.Graph) != want {
				b.Errorf("%s from %v to %v: the graph has %v, want %d", value, part.From, part.To, got.Graph, want)
			}
			if want := value.Of(cut.Apply(set).Total); int64(got.Cells) != want {
				b.Errorf("%s: the cells have %v, want %d", value, got.Cells, want)
			}
		}
	}
}

// A range stays on the same moment when a server's page moves on.
func testServeTimeline(b *browser) {
	windows := recent.New(10 * time.Second)
	add := func(start time.Duration, rows ...stackstest.Row) {
		windows.Add(pprof.Stream{Profile: stackstest.Recording{Start: stackstest.Start.Add(start)}.Profile(rows...)})
	}
	add(0, stackstest.Stack("main early", 1).At(0))
	add(10*time.Second, phases()...)
	server := httptest.NewServer(windows)
	defer server.Close()
	b.open(server.URL)
	b.drag(14*time.Second, 14990*ms)
	b.expectRow(3, "compute", "flush")
	b.follow(`#spans a[href^="?last=10s"]`)
	b.expectText("headline", "4.00–5.00 s")
	b.expectRow(3, "compute", "flush")
}
