package stacks

import "github.com/kprof/kprof/internal/schema"

// Nanoseconds is the unit of every time.
const Nanoseconds = "nanoseconds"

// Measure is a sample type of a profile, such as cpu in nanoseconds or page-faults as a count.
type Measure struct {
	Name string `json:"name"`
	Unit string `json:"unit"`
}

// Title names the measure in a sentence.
func (m Measure) Title() string {
	switch m.Name {
	case schema.TypeCPU:
		return "CPU time"
	case schema.TypeOffCPU:
		return "off-CPU time"
	case string(Wall):
		return "wall time"
	}
	return m.Name
}
