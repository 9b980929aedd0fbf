package browsertest

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

// The tests share one browser, which is slow to start.
func TestPage(t *testing.T) {
	shared, mixed := newBrowser(t), saveRows(t, stackstest.Mixed())
	// These begin on the page of stackstest.Mixed.
	for name, test := range map[string]func(*browser){
		"header": testHeader, "colours": testColours, "tooltip": testTooltip, "zoom": testZoom, "search": testSearch,
		"legend": testLegend, "callers and groups": testCallersAndGroups, "keyboard": testKeyboard, "waiting": testWaiting,
		"address": testAddress, "search as text": testSearchAsText, "search in any grouping": testSearchInAnyGrouping,
		"hover moves nothing": testHoverMovesNothing, "focus mark": testFocusMark, "filter is named": testFilterIsNamed,
		"dropped zoom": testDroppedZoom,
	} {
		t.Run(name, func(t *testing.T) {
			b := &browser{t, shared.ctx}
			b.open(mixed)
			test(b)
		})
	}
	for name, test := range map[string]func(*browser){
		"hostile names": testHostileNames, "empty": testEmpty, "deep": testDeep, "diff": testDiff, "waits in part": testWaitsInPart,
		"split": testSplit, "totals": testTotals, "looks": testLooks, "matches out of sight": testMatchesOutOfSight, "wheel": testWheel,
		"double click": testDoubleClick, "split of waits": testSplitOfWaits, "serve": testServe, "noise": testNoise,
		"none and one": testNoneAndOne, "labels": testLabels, "events": testEvents, "ranges": testRanges,
		"ranges by keyboard": testRangesByKeyboard, "lit cells": testLitCells, "stalls": testStalls, "range totals": testRangeTotals,
		"serve with a timeline": testServeTimeline,
	} {
		t.Run(name, func(t *testing.T) { test(&browser{t, shared.ctx}) })
	}
}

func testHeader(b *browser) {
	b.expectTrue("!byId('heat') && typeof HeatMap === 'undefined'")
	b.expectText("headline", "1.00 s of CPU time in 100 samples")
	b.expectText("metadata", "testhost · Linux 6.12.0 · ")
	b.expectText("metadata", "10.0 s at 100 Hz · module source: ranges")
}

func testColours(b *browser) {
	seen := map[[3]int]string{}
	for range 2 {
		for _, name := range []string{"main", "vfs_fsync", "ext4_sync_file", "jbd2_journal_stop", "nft_do_chain"} {
			colour := b.colourOf(name)
			if other, ok := seen[colour]; ok {
				b.Errorf("%s and %s are both %v", name, other, colour)
			}
			seen[colour] = name
		}
		if first, second := b.colourOf("ext4_sync_file"), b.colourOf("ext4_writepages"); first != second {
			b.Errorf("ext4 is both %v and %v", first, second)
		}
		b.click("#theme")
	}
	b.press("t")
	b.expect("getComputedStyle(document.body).backgroundColor", "rgb(21, 24, 29)")
}

func testTooltip(b *browser) {
	b.hover("ext4_sync_file")
	for _, want := range []string{"ext4_sync_file", "ext4 (built-in): About ext4", "fs/ext4/file.c:42", "450 ms (45.0%)"} {
		b.expectText("tooltip", want)
	}
	b.hover("nft_do_chain")
	b.expectText("tooltip", "nf_tables (loadable)")
}

func testZoom(b *browser) {
	b.clickFrame("commit")
	b.expectRow(3, "commit")
	b.clickFrame("ext4_writepages")
	b.expectRow(7, "ext4_writepages")
	b.eval("history.back()", nil)
	b.expectRow(7, "asm_common_interrupt", "ext4_writepages", "jbd2_journal_stop")
	b.click("#reset")
	b.expectRow(3, "commit", "compute", "ioctl", "read", "serve")
}

func testSearch(b *browser) {
	// Two frames of one stack match, and it counts once.
	b.search("^ext4_")
	b.expectText("matched", "Matched 45.0%")
	b.press(kb.Escape)
	b.search("vfs_")
	b.expectText("matched", "Matched 56.0%")
	b.clickFrame("read")
	b.expectText("matched", "Matched 56.0%, 100.0% of this zoom")
	b.search("(*T")
	b.expectText("matched", "No match")
}

func testLegend(b *browser) {
	b.expectText("legend", "self 25.0% total 40.0%")
	b.click(`#legend [value=ext4]`)
	// The interrupt is not ext4's.
	b.expectRow(7, "ext4_writepages", "jbd2_journal_stop")
	b.click(`#legend [value=lio_vf]`)
	b.expectRow(4, "lio_set")
	b.click(`#legend [value=lio_vf]`)
	b.expectRow(1, "app", "server")
}

func testCallersAndGroups(b *browser) {
	b.click(`#view [value=callers]`)
	b.expectRow(1, "compute", "memcpy", "jbd2_journal_stop", "vfs_read", "nft_do_chain", "handle_irq", "lio_set")
	b.clickFrame("memcpy")
	b.expectRow(2, "ext4_writepages")
	b.expectRow(8, "app")
	b.click(`#view [value=flame]`)
	b.click(`#group [value=module]`)
	b.expectRow(1, "[ext4]", "[jbd2]", "[lio:lio_vf]", "[nf_tables]", "[user]", "[vmlinux]")
	b.click(`#group [value=none]`)
	b.expectRow(1, "main")
}

func testKeyboard(b *browser) {
	b.press(kb.ArrowUp + kb.ArrowUp + kb.ArrowUp + kb.ArrowUp + kb.ArrowRight)
	b.expectText("status", "compute: 300 ms (30.0%)")
	b.press(kb.Enter)
	b.expectRow(3, "compute")
	b.press(kb.Backspace)
	b.expectRow(3, "commit", "compute", "ioctl", "read")
	b.press(kb.Escape)
	b.expectRow(1, "app", "server")
}

func testWaiting(b *browser) {
	b.click(`#value [value=off-cpu]`)
	b.expectText("headline", "4.00 s of off-CPU time")
	b.expectRow(3, "commit", "nanosleep")
	b.expectText("key", "waiting")
	b.press("v")
	b.hover("ext4_sync_file")
	b.expectText("tooltip", "3.45 s (69.0%)\nOn CPU\n450 ms\nWaiting\n3.00 s")
	b.search("uninterruptible")
	b.expectText("matched", "Matched 80.0%")
}

func testAddress(b *browser) {
	b.press("cvvt")
	b.click(`#legend [value=ext4]`)
	b.clickFrame("memcpy")
	b.search("sync")
	b.reopen("")
	b.expect("JSON.stringify(app.view)",
		`{"value":"wall","view":"callers","group":"process","width":"both","theme":"dark","module":"ext4","search":"sync","zoom":["memcpy"],`)
	b.expectRow(1, "memcpy")

	b.reopen("&zoom=nowhere&group=__proto__")
	b.expectRow(1, "memcpy")
}

func testHostileNames(b *browser) {
	b.open(saveRows(b, stackstest.HostileRows()))
	for _, name := range stackstest.Hostile {
		name = text.Printable(name)
		b.hover(name)
		b.expectText("tooltip", name)
		b.expectText("legend", name)
		b.clickFrame(name)
		// Going out and back reads the zoom from the address.
		b.eval("app.change({zoom: []}), history.back()", nil)
		b.expectRow(1, name)
		b.press(kb.Escape)
	}
	b.reopen("")
	b.expect("document.title + document.images.length + document.scripts.length", "Flame graph · kprof02")
}

func testEmpty(b *browser) {
	b.open(saveRows(b, nil))
	b.press("cg" + kb.ArrowUp + kb.Enter)
	b.search("x")
	b.expect("byId('empty').checkVisibility()", "true")
}

// tower is one sample with the frames f0, f1 and so on.
func tower(depth int) stackstest.Row {
	row := stackstest.Row{Samples: 1}
	for i := range depth {
		row.Frames = append(row.Frames, fmt.Sprint("f", i))
	}
	return row
}

func testDeep(b *browser) {
	b.open(saveRows(b, []stackstest.Row{tower(3000)}))
	b.hover("f0")
	b.expectText("status", "f0: ")
	b.eval("byId('scroller').scrollTop = 0", nil)
	b.hover("f2999")
	b.expectText("status", "f2999: ")
}
