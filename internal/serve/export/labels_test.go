package export

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

func TestPushesCarryCausesButNoNumbers(t *testing.T) {
	_, parts := ingest(t, stackstest.Caused(), usualLabels())
	seen := map[string]bool{}
	for _, sample := range parts[0].Sample {
		for name := range sample.Label {
			seen[name] = true
		}
		if len(sample.NumLabel) > 0 {
			t.Errorf("%v was pushed", sample.NumLabel)
		}
	}
	for _, name := range yieldingLabels {
		if !seen[name] {
			t.Errorf("%s was not pushed", name)
		}
	}
}

func TestFixedLabelsComeFirst(t *testing.T) {
	if labels := usualLabels("context=prod"); labels.Fixed["context"] != "prod" || slices.Contains(labels.OfSamples, "context") {
		t.Errorf("got %+v", labels)
	}
	var pairs []string
	for i := range 12 {
		pairs = append(pairs, fmt.Sprintf("l%d=v", i))
	}
	labels := usualLabels(pairs...)
	if want := slices.Concat(chargeLabels, []string{"context", "cause"}, eventLabels); !slices.Equal(labels.OfSamples, want) || len(labels.LeftOut) != 4 {
		t.Errorf("got %+v", labels)
	}
}

func TestWakersMakeFewSeries(t *testing.T) {
	labels := usualLabels()
	pushed := func(waker string) string {
		p := stackstest.Profile(stackstest.Wait("main", time.Second).WokenBy(waker, "run"))
		return labels.reduce(p).Sample[0].Label[schema.LabelWaker][0]
	}
	for waker, want := range map[string]string{"kworker/u8:3": "kworker", "pool-3-thread-17": "pool-N-thread-N", "python3": "python3"} {
		if got := pushed(waker); got != want {
			t.Errorf("%s is pushed as %s, want %s", waker, got, want)
		}
	}
	for i := range maxValues {
		pushed(fmt.Sprint("t", i))
	}
	if late, early := pushed("late"), pushed("python3"); late != "other" || early != "python3" {
		t.Errorf("past the limit, got %s and %s", late, early)
	}
}
