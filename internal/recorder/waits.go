package recorder

import (
	"slices"
	"time"

	"github.com/kprof/kprof/internal/sampler/event"
)

// openWait is a wait whose stack has come, and whose end has not.
type openWait struct {
	event.Wait
	chargedUntil uint64
	labels       task
	sites        []*site // nil if the stack was lost
	unwanted     bool
}

func (c *collector) beginWait(wait event.Wait, labels task) {
	if open := c.waits[wait.Waiter]; open == nil || open.Wait != wait {
		c.waits[wait.Waiter] = &openWait{Wait: wait, labels: labels, sites: slices.Clone(c.sites)}
	}
}

// WaitTime is part of event.Handler. Each window gets the part of the wait that lies in it.
func (c *collector) WaitTime(wait event.WaitTime) {
	open := c.waits[wait.Waiter]
	if open == nil || open.Wait != wait.Wait {
		open = &openWait{Wait: wait.Wait}
		if !wait.Ended {
			c.waits[wait.Waiter] = open
		}
	} else if wait.Ended {
		delete(c.waits, wait.Waiter)
	}

	for _, w := range c.windows {
		from, until := max(wait.From, open.chargedUntil, w.start), min(wait.Until, w.end)
		if from >= until || open.unwanted {
			continue
		}
		if length := int64((until - from) * wait.Weight); open.sites == nil {
			w.stats.Lost.WaitTime += time.Duration(length)
		} else {
			w.rows.row(open.labels, open.sites).offCPU += length
		}
	}
	open.chargedUntil = max(open.chargedUntil, wait.Until)
}
