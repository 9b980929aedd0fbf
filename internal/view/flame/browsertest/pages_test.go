package browsertest

import (
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/serve/recent"
	"github.com/kprof/kprof/internal/view/flame"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

func (b *browser) openSplit(dir string, rows ...stackstest.Row) {
	b.Helper()
	graph, err := flame.New(stackstest.Sum(b, stackstest.Profile(rows...)), "", "")
	if err != nil {
		b.Fatal(err)
	}
	index, err := graph.Split(dir)
	if err != nil {
		b.Fatal(err)
	}
	b.open("file://" + index)
}

func testSplit(b *browser) {
	b.openSplit(b.TempDir(), stackstest.Mixed()...)
	b.expect("document.body.innerText", "About jbd2")
	b.follow(`a[href="jbd2.html"]`)
	b.expectRow(7, "jbd2_journal_stop")
	b.follow("#index")
	b.expect("document.title", "Flame graphs by module")
}

func testSplitOfWaits(b *browser) {
	dir := b.TempDir()
	b.openSplit(dir, stackstest.Stack("main xfs`work", 1))
	b.openSplit(dir, stackstest.Stack("main ext4`work", 1), stackstest.Wait("main nfs`ask", time.Second))
	if _, err := os.Stat(filepath.Join(dir, "xfs.html")); err == nil {
		b.Error("a page of the earlier profile is left")
	}
	b.expect(`document.querySelector('a[href="nfs.html"]')?.closest('tr').innerText`, "1.00 s")
	b.follow(`a[href="nfs.html"]`)
	b.expectRow(3, "ask")
}

func testServe(b *browser) {
	windows := recent.New(10 * time.Second)
	for i := range 12 {
		recording := stackstest.Recording{Start: stackstest.Start.Add(time.Duration(i) * 10 * time.Second), Duration: 10*time.Second - time.Millisecond}
		windows.Add(pprof.Stream{Profile: recording.Profile(stackstest.Mixed()...)})
	}
	server := httptest.NewServer(windows)
	defer server.Close()

	b.open(server.URL + "/?module=ext4#view=callers")
	b.expectText("metadata", "12 profiles")
	b.follow(`#spans a[href^="?last=1m"]`)
	b.expectText("metadata", "6 profiles")
	b.expect("document.querySelector('#spans [aria-current]').innerText", "1m")
	b.expectRow(1, "memcpy", "jbd2_journal_stop")
	b.follow("#index")
	b.expectText("headline", "6.00 s of CPU time")

	for query, want := range map[string]string{"?last=1h": "at most 5m", "?module=%3Cb%3Ex": "the module <b>x"} {
		b.open(server.URL + "/" + query)
		b.expect("document.body.innerText", want)
		b.follow("#back")
		b.expectText("metadata", "12 profiles")
	}
}

func testNoise(b *browser) {
	rows := []stackstest.Row{stackstest.Stack("main work", 100), stackstest.Wait("main rest", time.Second)}
	more := slices.Concat(rows, []stackstest.Row{stackstest.Stack("main work", 1)})
	comparison, err := stacks.Compare(stackstest.Sum(b, stackstest.Profile(rows...)), stackstest.Sum(b, stackstest.Profile(more...)), "")
	if err != nil {
		b.Fatal(err)
	}
	b.open(save(b, func(w io.Writer) error { return flame.WriteDiff(w, comparison) }))
	b.expectText("legend", "~ +1.00 ms")
	b.expect("document.body.innerText", "~ within sampling noise")
	b.press("v")
	b.hover("rest")
	b.expectText("tooltip", "Change")
	b.expectNoText("tooltip", "within")
	b.expect("document.body.innerText", "no noise is estimated for waits")
	b.expectTrue("!/within (sampling )?noise/.test(document.body.innerText)")
}
