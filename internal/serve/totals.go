package serve

import (
	"sync"
	"time"

	"github.com/kprof/kprof/internal/recorder"
	"github.com/kprof/kprof/internal/schema"
)

// maxModules bounds the series of a metric, since modules can be loaded under ever new names.
// The modules past it are counted together as "other".
const maxModules = 1000

// totals adds up all finished windows.
type totals struct {
	mutex   sync.Mutex
	updated time.Time

	windows, samples, lostSamples, completeStacks, truncatedStacks uint64
	lostWaitTime                                                   time.Duration
	modules                                                        map[module]*moduleTotal
}

type module struct{ name, kind string }

// moduleTotal is by sample type: nanoseconds, or a count of the event that is sampled.
type moduleTotal struct{ cpu, offCPU, events int64 }

func (t *totals) add(result recorder.Result) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.updated = time.Now()
	t.windows++
	t.samples += result.Samples
	t.lostSamples += result.Lost.Samples
	t.lostWaitTime += result.Lost.WaitTime
	t.completeStacks += result.CompleteStacks()
	t.truncatedStacks += result.AllUserStacks() - result.CompleteStacks()
	for _, sample := range result.Profile.Sample {
		total := t.totalOf(module{first(sample.Label[schema.LabelModule]), first(sample.Label[schema.LabelModuleKind])})
		for column, value := range sample.Value {
			switch result.Profile.SampleType[column].Type {
			case schema.TypeSamples, schema.TypeWaits:
			case schema.TypeCPU:
				total.cpu += value
			case schema.TypeOffCPU:
				total.offCPU += value
			default:
				total.events += value
			}
		}
	}
}

func (t *totals) totalOf(m module) *moduleTotal {
	if t.modules == nil {
		t.modules = map[module]*moduleTotal{}
	}
	if t.modules[m] == nil && len(t.modules) >= maxModules {
		m.name = "other"
	}
	if t.modules[m] == nil {
		t.modules[m] = &moduleTotal{}
	}
	return t.modules[m]
}

func first(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[0]
}

// age is the time since the last window ended, or since the start.
func (t *totals) age() time.Duration {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return time.Since(t.updated)
}
