// Package browsertest drives the flame graph's page in Chromium. It is a module of its own, to keep chromedp out of kprof's.
package browsertest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/kprof/kprof/internal/base/outfile"
	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/view/flame"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

// Only a failing test waits this long.
const patience = 30 * time.Second

// browser is a Chromium with one tab. It fails its test on any console message,
// which includes an exception and the page's policy refusing a use of the network.
type browser struct {
	testing.TB
	ctx context.Context
}

func newBrowser(t testing.TB) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Tool(t, "chromium")), chromedp.WindowSize(1280, 800), chromedp.DisableGPU, chromedp.WSURLReadTimeout(2*patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)

	console := chromedp.Console(ctx)
	var reader sync.WaitGroup
	reader.Go(func() {
		for message, err := range console {
			if err == nil {
				t.Errorf("console: %v", message)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		stopBrowser()
		reader.Wait()
	})
	return &browser{t, ctx}
}

func save(t testing.TB, write func(io.Writer) error) (url string) {
	path := filepath.Join(t.TempDir(), "flame.html")
	if err := outfile.Write(path, write); err != nil {
		t.Fatal(err)
	}
	return "file://" + path
}

func saveRows(t testing.TB, rows []stackstest.Row) (url string) {
	return save(t, func(w io.Writer) error { return flame.WriteHTML(w, stackstest.Profile(rows...)) })
}

func (b *browser) run(actions ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	perform(b, chromedp.Steps(actions...))
}

func perform[T any](b *browser, action chromedp.Action[T]) T {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		b.Fatal(err)
	}
	return result
}

// open loads a page afresh, and waits until it has been painted.
func (b *browser) open(url string) {
	b.Helper()
	b.run(chromedp.Navigate("about:blank"), chromedp.Navigate(url))
	b.awaitPaint()
}

func (b *browser) awaitPaint() {
	b.Helper()
	b.eval(`new Promise(done => requestAnimationFrame(() => setTimeout(done)))`, nil)
}

func (b *browser) eval(expression string, result any) {
	b.Helper()
	if result == nil {
		b.run(chromedp.Evaluate[chromedp.Void](expression, chromedp.EvalAwaitPromise))
		return
	}
	if err := json.Unmarshal(perform(b, chromedp.Evaluate[[]byte](expression)), result); err != nil {
		b.Fatal(err)
	}
}

// expect waits for an expression, as a string, to hold a text.
func (b *browser) expect(expression, want string) {
	b.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		var got string
		b.eval("String("+expression+")", &got)
		if strings.Contains(got, want) {
			return
		} else if time.Now().After(deadline) {
			b.Fatalf("%s is %q, want %q in it", expression, got, want)
		}
	}
}

func (b *browser) expectText(id, want string) {
	b.Helper()
	b.expect(fmt.Sprintf("byId(%q).innerText", id), want)
}

// expectRow checks the names that are drawn at a depth, from left to right.
func (b *browser) expectRow(depth int, names ...string) {
	b.Helper()
	b.expect(fmt.Sprintf("`«${(app.canvas.rows[%d] ?? []).map(({box}) => app.data.functions[box.fn].name).join(' ')}»`", depth),
		"«"+strings.Join(names, " ")+"»")
}

func (b *browser) middleOf(name string) (x, y float64) {
	b.Helper()
	var point struct{ ClientX, ClientY float64 }
	b.eval(fmt.Sprintf("app.canvas.middle(app.canvas.rows.flat().find(({box}) => app.data.functions[box.fn].name === %q))", name), &point)
	return point.ClientX, point.ClientY
}

func (b *browser) hover(name string) {
	b.Helper()
	x, y := b.middleOf(name)
	b.run(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x, y))
}

func (b *browser) clickFrame(name string) {
	b.Helper()
	b.run(chromedp.MouseClickXY(b.middleOf(name)))
}

func (b *browser) click(selector string) {
	b.Helper()
	var box struct{ X, Y, Width, Height float64 }
	b.eval(fmt.Sprintf("document.querySelector(%q).getBoundingClientRect().toJSON()", selector), &box)
	b.run(chromedp.MouseClickXY(box.X+box.Width/2, box.Y+box.Height/2))
}

// follow clicks a link, and waits for its page.
func (b *browser) follow(selector string) {
	b.Helper()
	loads := chromedp.WaitEvent(page.LoadEventFired, func(page.EventLoadEventFired) bool { return true },
		chromedp.Evaluate[chromedp.Void](fmt.Sprintf("document.querySelector(%q).click()", selector)))
	perform(b, loads)
}

func (b *browser) press(keys string) {
	b.Helper()
	b.run(chromedp.KeyEvent(keys))
}

// search presses / and types a query. KeyEvent alone would type the / too, even though the page prevents that.
func (b *browser) search(query string) {
	b.Helper()
	if _, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"}); err != nil {
		b.Fatal(err)
	}
	b.press(query)
}

// reopen loads the page afresh from its address, as someone who was sent the link would.
func (b *browser) reopen(suffix string) {
	b.Helper()
	b.open(perform(b, chromedp.Location()) + suffix)
}

// colourOf reads a frame's colour off the canvas, above its text.
func (b *browser) colourOf(name string) (rgb [3]int) {
	b.Helper()
	x, y := b.middleOf(name)
	b.eval(fmt.Sprintf(`(() => {
		const {canvas} = app.canvas, {left, top} = canvas.getBoundingClientRect();
		const pixel = new OffscreenCanvas(1, 1).getContext('2d');
		pixel.drawImage(canvas, Math.round(left - %f), Math.round(top - %f + 7));
		return [...pixel.getImageData(0, 0, 1, 1).data.slice(0, 3)];
	})()`, x, y), &rgb)
	return rgb
}
