//go:build guest

package guest

import "testing"

// frequency is the rate in Hz of the workload ticks, and the default of "record" in the guests' scripts.
const frequency = 199

// cpuTime is a workload's CPU time in seconds, by the ticks that fired and by the clock.
// While the host steals time, the guest's clock runs and its timer misses ticks. A true profile lies between the two.
type cpuTime struct{ byTicks, byClock float64 }

// cpuTime reads what "ticks NAME.ticks" wrote.
func (r results) cpuTime(t *testing.T, name string) cpuTime {
	t.Helper()
	numbers := r.numbers(t, name+".ticks", 2)
	return cpuTime{numbers[0] / frequency, numbers[1] / 1e9}
}

func (c cpuTime) expect(t *testing.T, what string, got, tolerance float64) {
	t.Helper()
	t.Logf("%s: %.3f, against %.3f by ticks and %.3f by the clock", what, got, c.byTicks, c.byClock)
	if within := got >= c.byTicks*(1-tolerance) && got <= c.byClock*(1+tolerance); !within {
		t.Errorf("%s is %.3f, want %.3f to %.3f within %.0f%%", what, got, c.byTicks, c.byClock, 100*tolerance)
	}
}
