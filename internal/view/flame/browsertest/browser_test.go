// Package browsertest drives the flame graph's page in Chromium. It is a module of its own, to keep chromedp out of kprof's.
package browsertest

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/kprof/kprof/internal/base/outfile"
	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/view/flame"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

// Only a failing test waits this long.
var patience = flag.Duration("patience", 30*time.Second, "how long a test waits for the page to change")

const pageWidth, pageHeight = 1280, 660

// browser is a Chromium with one tab. It fails its test on any console message,
// which includes an exception and the page's policy refusing a use of the network.
type browser struct {
	testing.TB
	ctx context.Context
}

func newBrowser(t testing.TB) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Tool(t, "chromium")), chromedp.WindowSize(1280, 800), chromedp.DisableGPU, chromedp.WSURLReadTimeout(time.Minute),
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
			// A test may ask a server of its own for an error page.
			if err == nil && !strings.Contains(fmt.Sprint(message), "the server responded with a status of 4") {
				t.Errorf("console: %v", message)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		stopBrowser()
		reader.Wait()
	})
	if _, err := chromedp.Run(ctx, chromedp.EmulateViewport(pageWidth, pageHeight)); err != nil {
		t.Fatal(err)
	}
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
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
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
	// An address that differs only by its fragment would not be loaded again.
	here, _, _ := strings.Cut(perform(b, chromedp.Location()), "#")
	if strings.HasPrefix(url, here) {
		b.run(chromedp.Navigate("about:blank"))
	}
	b.run(chromedp.Navigate(url))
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
	for deadline := time.Now().Add(*patience); ; time.Sleep(20 * time.Millisecond) {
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

// expectTrue waits for a condition.
func (b *browser) expectTrue(condition string) {
	b.Helper()
	b.expect("Boolean("+condition+")", "true")
}

// expectNoText checks that an element does not hold a text now.
func (b *browser) expectNoText(id, unwanted string) {
	b.Helper()
	var got string
	if b.eval(fmt.Sprintf("byId(%q).innerText", id), &got); strings.Contains(got, unwanted) {
		b.Errorf("#%s is %q, want no %q in it", id, got, unwanted)
	}
}

// resize gives the window another size until the test ends.
func (b *browser) resize(width, height int64) {
	b.Helper()
	b.run(chromedp.EmulateViewport(width, height))
	b.Cleanup(func() { b.run(chromedp.EmulateViewport(pageWidth, pageHeight)) })
	b.awaitPaint()
}

// expectRow checks the names that are drawn at a depth, from left to right.
func (b *browser) expectRow(depth int, names ...string) {
	b.Helper()
	b.expect(fmt.Sprintf("`«${(app.canvas.rows[%d] ?? []).map(({box}) => app.data.functions[box.fn].name).join(' ')}»`", depth),
		"«"+strings.Join(names, " ")+"»")
}

// colourOf reads a frame's colour off the canvas, above its text.
func (b *browser) colourOf(name string) (rgb [3]int) {
	b.Helper()
	x, y := b.middleOf(name)
	return b.pixel("canvas", x, y-7)
}

// pixel reads the colour of a canvas at a point of the window, as it shows on white.
func (b *browser) pixel(id string, x, y float64) (rgb [3]int) {
	b.Helper()
	b.eval(fmt.Sprintf(`(() => {
		const canvas = byId(%q), {left, top} = canvas.getBoundingClientRect();
		const pixel = new OffscreenCanvas(1, 1).getContext('2d');
		pixel.fillStyle = 'white';
		pixel.fillRect(0, 0, 1, 1);
		pixel.drawImage(canvas, Math.round(left - %f), Math.round(top - %f));
		return [...pixel.getImageData(0, 0, 1, 1).data.slice(0, 3)];
	})()`, id, x, y), &rgb)
	return rgb
}

// choose picks an option of a list, which headless Chromium cannot open.
func (b *browser) choose(id, value string) {
	b.Helper()
	b.eval(fmt.Sprintf("byId(%[1]q).value = %[2]q, byId(%[1]q).dispatchEvent(new Event('change'))", id, value), nil)
}
