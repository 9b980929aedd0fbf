package threads_test

import (
	"bytes"
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
	"github.com/kprof/kprof/internal/view/threads"
)

type table struct {
	Schema map[string]int
	Data   [][]any
}

func (t table) number(row int, column string) float64 { return t.Data[row][t.Schema[column]].(float64) }

type gecko struct {
	Meta struct {
		Product    string
		Interval   float64
		Categories []struct {
			Name          string
			Colour        string `json:"color"`
			Subcategories []string
		}
	}
	Threads []struct {
		Samples, Markers, StackTable, FrameTable table
		StringTable                              []string
	}
}

// written checks that times are in order and that every stack leads to a root.
// It returns the samples, the markers, and each sampled frame's colour and subcategory.
func written(t *testing.T, set *stacks.Set, value stacks.Value) (p gecko, samples, markers int, looks map[string]string) {
	t.Helper()
	var out bytes.Buffer
	if err := threads.WriteFirefox(&out, set, value); err != nil || json.Unmarshal(out.Bytes(), &p) != nil || len(p.Threads) == 0 {
		t.Fatalf("%v in %.200s", err, out.Bytes())
	}
	looks = map[string]string{}
	for _, thread := range p.Threads {
		samples, markers = samples+len(thread.Samples.Data), markers+len(thread.Markers.Data)
		for i, row := range thread.Samples.Data {
			if i > 0 && thread.Samples.number(i, "time") < thread.Samples.number(i-1, "time") {
				t.Fatalf("sample %d is out of order", i)
			}
			for stack := row[0]; stack != nil; stack = thread.StackTable.Data[int(stack.(float64))][0] {
				frame := int(thread.StackTable.number(int(stack.(float64)), "frame"))
				at := func(column string) int { return int(thread.FrameTable.number(frame, column)) }
				category := p.Meta.Categories[at("category")]
				looks[thread.StringTable[at("location")]] = category.Colour + " " + category.Subcategories[at("subcategory")]
			}
		}
	}
	return p, samples, markers, looks
}

func TestEachKindHasAColour(t *testing.T) {
	set := stackstest.Sum(t, stackstest.Profile(append(stackstest.HostileRows(), stackstest.Stack("main vmlinux`a ext4`b nf_tables`c", 3))...))
	p, samples, _, looks := written(t, set, stacks.CPU)
	if int64(samples) != set.Total.Samples || !strings.Contains(p.Meta.Product, "times are made up") {
		t.Errorf("got %d samples in %s", samples, p.Meta.Product)
	}
	for frame, want := range map[string]string{
		"main (in app)": "yellow Other", "a (in vmlinux)": "orange Other", "b (in ext4)": "green ext4", "c (in nf_tables)": "purple nf_tables",
	} {
		if looks[frame] != want {
			t.Errorf("%s: got %q, want %s", frame, looks[frame], want)
		}
	}
	written(t, stackstest.Sum(t, stackstest.Profile()), stacks.CPU)
}

func TestSamplesAddUpToTheTime(t *testing.T) {
	for _, filter := range []stacks.Filter{{}, {From: 2100 * time.Millisecond, To: 9500 * time.Millisecond}} {
		set := filter.Apply(stackstest.Sum(t, stackstest.Stalls()))
		for _, value := range []stacks.Value{stacks.CPU, stacks.OffCPU, stacks.Wall, stacks.Locks} {
			p, samples, markers, _ := written(t, set, value)
			if want := float64(value.Of(set.Total)) / 1e6; math.Abs(float64(samples)*p.Meta.Interval-want) > p.Meta.Interval/2 || want == 0 || markers == 0 {
				t.Errorf("%s: %d samples of %v ms and %d markers, want %v ms", value, samples, p.Meta.Interval, markers, want)
			}
		}
	}
}
