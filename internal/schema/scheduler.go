package schema

import "strings"

// IsScheduler reports whether a kernel function only puts its caller to sleep, and so says nothing of why.
func IsScheduler(function string) bool {
	switch function {
	case "schedule", "__schedule", "context_switch", "finish_task_switch", "__switch_to", "__schedule_loop",
		"schedule_preempt_disabled", "schedule_rtlock", "_cond_resched", "__cond_resched":
		return true
	}
	for _, prefix := range [...]string{"schedule_timeout", "schedule_hrtimeout", "io_schedule", "preempt_schedule"} {
		if strings.HasPrefix(function, prefix) {
			return true
		}
	}
	return false
}
