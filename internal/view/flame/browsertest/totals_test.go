package browsertest

import (
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/kprof/kprof/internal/view/flame"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
	"github.com/kprof/kprof/internal/view/wording"
)

func testDiff(b *browser) {
	// The new profile has twenty times the samples for the same work.
	before := stackstest.Sum(b, stackstest.Profile(
		stackstest.Stack("main same", 300), stackstest.Stack("main grew", 100), stackstest.Stack("main gone", 200)))
	after := stackstest.Sum(b, stackstest.Recording{Duration: 20 * time.Second, Frequency: 1000}.Profile(
		stackstest.Stack("main same", 6200), stackstest.Stack("main grew", 8000)))
	comparison, err := stacks.Compare(before, after, "")
	if err != nil {
		b.Fatal(err)
	}
	b.open(save(b, func(w io.Writer) error { return flame.WriteDiff(w, comparison) }))
	const red, blue = 0, 2
	grew, gone, same := b.colourOf("grew"), b.colourOf("gone"), b.colourOf("same")
	if grew[red] < grew[blue]+50 || gone[blue] < gone[red]+50 || max(same[red]-same[blue], same[blue]-same[red]) > 20 {
		b.Errorf("grew is %v, gone %v and same %v; want red, blue and grey", grew, gone, same)
	}
	b.hover("grew")
	b.expectText("tooltip", "+300 ms a second (+300%)")
	// The page's noise is the table's.
	isSame := func(stack *stacks.Stack) bool { return stack.Frames[0].Name == "same" }
	noise := comparison.Change(before.Filter(isSame).Total, after.Filter(isSame).Total).Noise
	b.hover("same")
	b.expectText("tooltip", "within noise of ±"+wording.Amount(after.Event, noise))
	b.click("#width [value=new]")
	b.expectRow(3, "grew", "same")
}

// Only one of the old side's two profiles has waits, and nothing has changed.
func testWaitsInPart(b *browser) {
	work := stackstest.Stack("main work", 400)
	both := stackstest.Profile(work, stackstest.Wait("main rest", 6*time.Second))
	mixed := stackstest.Sum(b, both, stackstest.Profile(work))
	for value, rate := range map[stacks.Value]string{stacks.CPU: "400 ms", stacks.OffCPU: "600 ms", stacks.Wall: "1.00 s"} {
		comparison, err := stacks.Compare(mixed, stackstest.Sum(b, both), value)
		if err != nil {
			b.Fatal(err)
		}
		b.open(save(b, func(w io.Writer) error { return flame.WriteDiff(w, comparison) }))
		b.hover("main")
		b.expectText("tooltip", rate+" a second")
		b.expectText("tooltip", "(0%)")
	}
	graph, err := flame.New(mixed, "", stacks.Wall)
	if err != nil {
		b.Fatal(err)
	}
	b.open(save(b, graph.WriteHTML))
	b.hover("work")
	b.expectText("tooltip", "4.00 s (40.0%)")
}

// Whatever the view, the leaves of the whole tree add up to the profile, and a module's filter to its total.
func testTotals(b *browser) {
	rows := stackstest.Random(rand.New(rand.NewPCG(5, 0)), 400, 12)
	set := stackstest.Sum(b, stackstest.Profile(rows...))
	b.open(saveRows(b, rows))
	for _, value := range set.Values() {
		for _, module := range []string{"", "ext4", "lio", "user"} {
			want := value.Of(set.Total)
			if module != "" {
				want = value.Of(set.Through(module).Total)
			}
			for _, view := range []string{"view: 'flame', group: 'module'", "view: 'callers', group: 'process'"} {
				var got int64
				b.eval(fmt.Sprintf(`(() => {
					app.change({value: %q, module: %q, %s});
					const {tree} = app.canvas;
					const sum = box => tree.children(box).reduce((total, child) => total + sum(child), 0) +
						tree.order.slice(box.from, box.to).reduce((own, s) => own + (tree.frameAt(s, box.depth + 1) < 0 ? tree.slice.width[s] : 0), 0);
					return sum(tree.root);
				})()`, value, module, view), &got)
				if got != want {
					b.Errorf("%s, module %q, %s: the graph has %d, want %d", value, module, view, got, want)
				}
			}
		}
	}
}
