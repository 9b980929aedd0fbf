package browsertest

import (
	"fmt"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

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

func (b *browser) centreOf(selector string) (x, y float64) {
	b.Helper()
	var box struct{ X, Y, Width, Height float64 }
	b.eval(fmt.Sprintf("document.querySelector(%q).getBoundingClientRect().toJSON()", selector), &box)
	return box.X + box.Width/2, box.Y + box.Height/2
}

func (b *browser) click(selector string) {
	b.Helper()
	b.run(chromedp.MouseClickXY(b.centreOf(selector)))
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

// paste puts a whole query in the search box, which is quicker than typing it.
func (b *browser) paste(query string) {
	b.Helper()
	b.eval(fmt.Sprintf("searchBox.value = %q, searchBox.dispatchEvent(new Event('input'))", query), nil)
}

// reopen loads the page afresh from its address, as someone who was sent the link would.
func (b *browser) reopen(suffix string) {
	b.Helper()
	b.open(perform(b, chromedp.Location()) + suffix)
}
