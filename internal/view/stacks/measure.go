package stacks

import "github.com/kprof/kprof/internal/schema"

// The units of every time and every size.
const (
	Nanoseconds = "nanoseconds"
	Bytes       = "bytes"
)

// Measure is a sample type of a profile, such as cpu in nanoseconds or page-faults as a count.
type Measure struct {
	Name string `json:"name"`
	Unit string `json:"unit"`
}

var titles = map[string]string{
	schema.TypeCPU: "CPU time", schema.TypeOffCPU: "off-CPU time", string(Wall): "wall time",
	string(Locks): "lock wait time", string(LockWaits): "lock waits",
	string(Allocs): "allocations", string(AllocObjects): "allocated objects", string(Pages): "page allocations",
}

// Title names the measure in a sentence.
func (m Measure) Title() string {
	if title, known := titles[m.Name]; known {
		return title
	}
	return m.Name
}
