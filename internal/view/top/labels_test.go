package top

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/formats/input"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

func TestLabelsAndWakers(t *testing.T) {
	s := newScreen(t)
	s.Update(stackstest.Caused())
	s.expect(`softirq 20.0%, hardirq 5.0% · causes found for 90.0%`)
	s.press("6")
	s.expect(`\[6 context\]\n(.*\n){2}> .* 50.0% .* kthread`)
	s.press("enter")
	s.expect(`context kthread › Functions *\n.*\n>.* zstd_compress`)
	s.press("6 6 6 6 6 6 v down enter")
	s.expect(`waker janitor .*\n.*\n>.* 5 +50.0 ms .* compact`)
}

func TestSaveAddsUpKworkerTime(t *testing.T) {
	t.Chdir(t.TempDir())
	s := newScreen(t)
	s.Update(stackstest.Caused())
	s.Update(stackstest.Caused())
	s.press("w")
	paths, _ := filepath.Glob("*")
	sum := stacks.NewBuilder()
	if err := input.Load(paths, input.Range{}, input.Options{Warn: t.Errorf}, sum.AddStream); err != nil {
		t.Fatal(err)
	}
	if set := sum.Set(); set.Kworkers.Time != time.Second || set.Kworkers.Caused != 900*time.Millisecond || set.Total.Waits != 8150 {
		t.Errorf("got %+v and %+v", set.Kworkers, set.Total)
	}
}
