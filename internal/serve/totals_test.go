package serve

import (
	"testing"

	"github.com/kprof/kprof/internal/recorder"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

func TestWaitsAreNotEvents(t *testing.T) {
	var sum totals
	sum.add(recorder.Result{Profile: stackstest.Caused()})
	if got, want := *sum.modules[module{name: "btrfs"}], (moduleTotal{cpu: 150e6, offCPU: 200e6}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
