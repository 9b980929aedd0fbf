//go:build guest

package guest

import (
	"testing"

	"github.com/kprof/kprof/test/harness"
)

var softirqChecks = []check{
	{"softirq on an idle CPU", func(t *testing.T, r results) {
		const inSoftirq, interrupted = `;(__do_softirq|handle_softirqs)\b`, `softirq|sysvec_|_interrupt|_irq\b`
		usual, withIdle := r.profile(t, "softirq").Where("comm", "swapper/1"), r.profile(t, "softirq-idle").Where("comm", "swapper/1")
		idling := without(withIdle, withIdle.Matching(interrupted))
		t.Logf("--idle has %.0f ticks in softirq and %.0f of idling", withIdle.Matching(inSoftirq).Total(), idling.Total())
		idling.ExpectMostly(t, `;do_idle\b`, 0.9)

		usual.ExpectMostly(t, `;net_rx_action\b`, 0.03)
		// QEMU delivers most ticks as it changes CPU, so two timers agree only roughly.
		harness.ExpectNear(t, "ticks in softirq", usual.Matching(inSoftirq).Total(), withIdle.Matching(inSoftirq).Total(), 0.5)
		without(usual, usual.Matching(interrupted)).ExpectNone(t, "idling")
	}},
}
