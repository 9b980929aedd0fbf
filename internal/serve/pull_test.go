package serve

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

func TestPullSelectsByModule(t *testing.T) {
	for query, want := range map[string]int64{
		"": 100, "ext4": 25, "ext4,jbd2": 40, "ext4&module=user": 55, "nf-tables": 10, "lio_vf": 4, "lio:lio_vf": 4, "ext": 0, "jbd2&labels=push": 15,
	} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t, Access{})
			f.rows = stackstest.Mixed()
			var got int64
			for _, sample := range f.pull("?seconds=1&module="+query, time.Second).Sample {
				got += sample.Value[0]
			}
			if got != want {
				t.Errorf("module=%s gave %d samples, want %d", query, got, want)
			}
		})
	}
}

func TestSelectedTimelineKeepsItsTimes(t *testing.T) {
	p := stackstest.Profile(stackstest.Stack("main", 1).At(time.Second), stackstest.Stack("main ext4`f", 1).At(2*time.Second))
	got, err := profile.ParseData(selectModules(pprof.Stream{Profile: p, Samples: slices.Values(p.Sample)}, []string{"ext4"}).Pack())
	if err != nil || len(got.Sample) != 1 || fmt.Sprint(got.Sample[0].NumLabel) != "map[time:[2000000000]]" {
		t.Errorf("%v: %v", err, got)
	}
}

func TestOnlyAPullForAlloyRenamesTypes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Access{})
		f.rows = []stackstest.Row{stackstest.Event("page-faults", "main", 53)}
		for query, want := range map[string]string{"": "page-faults", "&labels=all": "page-faults", "&labels=push": "page_faults"} {
			if got := f.pull("?seconds=1"+query, time.Second).SampleType[1].Type; got != want {
				t.Errorf("%q gave %s", query, got)
			}
		}
	})
}
