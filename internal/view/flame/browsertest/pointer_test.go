package browsertest

import (
	"fmt"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

const zoomedName = "`«${app.data.functions[app.canvas.focus.fn].name}»`"

func testHoverMovesNothing(b *browser) {
	for _, width := range []int64{900, 420} {
		b.resize(width, 700)
		x, y := b.middleOf("commit")
		b.hover("commit")
		b.awaitPaint()
		if _, after := b.middleOf("commit"); after != y {
			b.Errorf("at %d px, a hover moves a frame from %v to %v", width, y, after)
		}
		b.run(chromedp.MouseClickXY(x, y))
		b.expect(zoomedName, "«commit»")
		b.expectTrue("document.documentElement.scrollWidth <= innerWidth")
		b.press(kb.Escape)
		b.run(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, 1, 1))
	}
}

func testWheel(b *browser) {
	b.open(saveRows(b, []stackstest.Row{tower(300)}))
	x, y := b.middleOf("f10")
	b.hover("f10")
	b.run(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseWheel, x, y, func(p *input.DispatchMouseEventParams) { p.DeltaX, p.DeltaY = 1, -170 }))
	b.expectText("tooltip", "f20\n")
	b.run(chromedp.MouseClickXY(x, y))
	b.expect(zoomedName, "«f20»")
	// The zoom has put another frame under the pointer, which is the one that the next click takes.
	b.expectTrue("app.canvas.selected && app.canvas.selected === app.canvas.boxAt({clientX: 600, clientY: " + fmt.Sprint(int(y)) + "})")
}

func testDoubleClick(b *browser) {
	twice := func(x, y float64) {
		b.run(chromedp.MouseClickXY(x, y), chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
	}
	b.open(saveRows(b, []stackstest.Row{tower(300)}))
	twice(b.middleOf("f20"))
	b.expect(zoomedName, "«f20»")
	twice(b.centreOf("#legend [value=user]"))
	b.expectTrue("app.view.module === 'user'")

	// A second click on the heat map would end the comparison that the first began.
	b.open(saveRows(b, phases()) + "#range=4-5")
	b.click("#compare")
	x, y := b.cellAt(1000 * ms)
	b.run(chromedp.MouseClickXY(x, y))
	x, y = b.cellAt(1000 * ms)
	b.run(chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
	b.expectTrue("app.view.baseline?.from === 4e9")
}

func testFocusMark(b *browser) {
	const marked = "getComputedStyle(byId('scroller')).outlineStyle"
	b.expect(marked, "none")
	b.press(kb.ArrowUp)
	b.expect(marked, "solid")
}
