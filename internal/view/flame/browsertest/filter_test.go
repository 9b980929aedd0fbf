package browsertest

import (
	"io"

	"github.com/chromedp/chromedp/kb"

	"github.com/kprof/kprof/internal/view/flame"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

func testFilterIsNamed(b *browser) {
	b.click("#legend [value=nf_tables]")
	b.expectText("headline", "100 ms of CPU time in 10 samples, 10.0% of the profile")
	b.expectText("headline", "through nf_tables")
	b.click("#value [value=off-cpu]")
	b.expectText("empty", "No off-CPU time through nf_tables")
	b.expectTrue("document.querySelector('#legend [value=nf_tables][aria-pressed=true]')")
	b.click("#empty button")
	b.expectRow(3, "commit", "nanosleep")
}

func testDroppedZoom(b *browser) {
	b.clickFrame("server")
	b.click("#legend [value=ext4]")
	b.press(kb.Escape)
	b.expectRow(1, "app", "server")

	b.clickFrame("compute")
	b.press("vvv")
	b.expectRow(3, "commit", "compute", "ioctl", "read")
}

func testNoneAndOne(b *browser) {
	b.open(saveRows(b, []stackstest.Row{stackstest.Stack("main ext4`f", 1), stackstest.Wait("main jbd2`g", 1e6).Times(1)}))
	b.expect("byId('headline').innerText + '.'", "in 1 sample.")
	b.click("#legend [value=ext4]")
	b.expectText("headline", "in 1 sample,")
	b.press("v")
	b.expectText("headline", "No off-CPU time")
	b.press(kb.Escape)
	b.expect("byId('headline').innerText + '.'", "in 1 wait.")
	b.open(saveRows(b, nil))
	b.expectNoText("headline", "0 of")
}

func testLabels(b *browser) {
	b.open(saveRows(b, stalled()) + "#value=off-cpu")
	b.choose("label", "thread")
	b.expectRow(1, "janitor", "main", "worker")
	b.press("f")
	b.click("#filter-values [value=main]")
	b.click("#filter-values [value=janitor]")
	b.expectText("headline", "10.0 s of off-CPU time in 9,823 waits, 33.3% of the profile")
	b.expectText("headline", "where thread is not main, janitor")
	b.reopen("")
	b.expectRow(1, "worker")
	b.press("f")
	b.choose("filter-label", "waker")
	b.expectText("filter-values", "[none]\n98.2%")
	b.click("#filter-values div:nth-child(2) button")
	b.expectRow(3, "lock")
	// The first Escape only closes the panel.
	b.press(kb.Escape + kb.Escape)
	b.expectRow(3, "lock", "poll")
	b.click("#headline button")
	b.expectRow(1, "janitor", "main", "worker")
}

func testEvents(b *browser) {
	b.open(save(b, func(w io.Writer) error { return flame.WriteHTML(w, stackstest.Events()) }))
	b.click("#value [value=lock_wait]")
	b.expectText("headline", "1.00 s of lock wait time in 31,030 waits")
	b.expectText("looks", "the holder's stack")
	b.hover("do_mprotect_pkey")
	b.expectText("tooltip", "the holder's, not the waiter's")
	b.paste("mprotect")
	b.expectText("matched", "Matched only in the holders of 60.0%")
	b.choose("label", "lock")
	b.expectRow(1, "[none]", "mmap_lock")
	b.click("#value [value=alloc_space]")
	b.expectText("notes", "Large allocations are not seen.")
	b.hover("ext4_alloc_inode")
	b.expectText("tooltip", "3.00 MiB (75.0%)")
	b.expectText("tooltip", "Objects\n3,072")
	b.click("#value [value=vfs_read]")
	b.hover("peek")
	b.expectText("status", "peek: 1,000 (10.0%)")
	b.expectNoText("notes", "allocations")

	b.open(saveRows(b, []stackstest.Row{stackstest.Event("pages", "main ext4`grow", 8192)}))
	b.expectText("headline", "8.00 KiB of page allocations")
	b.expectRow(3, "grow")
}
