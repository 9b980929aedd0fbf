package browsertest

import (
	"io"

	"github.com/kprof/kprof/internal/view/flame"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

func testLooks(b *browser) {
	url := save(b, func(w io.Writer) error { return flame.WriteHTML(w, stackstest.Caused()) })
	b.open(url + "#theme=light")
	b.expectText("looks", "hand-over")
	if got := b.colourOf("[writeback]"); got != [3]int{0x1f, 0x2a, 0x44} {
		b.Errorf("a hand-over is %v", got)
	}
	b.hover("[writeback]")
	b.expectText("tooltip", "asked for this work")

	b.open(url + "#value=off-cpu")
	b.expectText("looks", "the waker's stack")
	b.hover("compact")
	b.expectText("tooltip", "not the waiter's")
	b.search("compact")
	b.expectText("matched", "Matched only in the wakers of 25.0%")

	// A waker's frames are not the leaves of the callers, nor in a module's total.
	b.open(url + "#value=off-cpu&view=callers")
	b.expectRow(1, "[sleeping]", "[uninterruptible]", "[runnable]")
	b.open(url + "#value=off-cpu&module=virtio_blk")
	b.expectRow(0)
}
