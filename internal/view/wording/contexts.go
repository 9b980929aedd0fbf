package wording

import (
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
)

// Contexts lists each context's share of the CPU time, such as "softirq 48.0%". It lists the kernel's four usual ones
// even where they have none, and nothing for a profile that was recorded without the label.
func Contexts(s *stacks.Set) []string {
	if !s.HasContexts || s.Total.On == 0 {
		return nil
	}
	var parts []string
	weights := s.Contexts()
	for _, context := range []struct {
		name   string
		always bool
	}{
		{schema.ContextUser, false}, {schema.ContextTask, true}, {schema.ContextKthread, true}, {schema.ContextSoftirq, true},
		{schema.ContextHardirq, true}, {schema.ContextNMI, false}, {schema.ContextGuest, false}, {stacks.Unknown, false},
	} {
		if weight := weights[context.name]; context.always || weight.On > 0 {
			parts = append(parts, context.name+" "+Percent(s.Share(stacks.CPU, weight)))
		}
	}
	return parts
}
