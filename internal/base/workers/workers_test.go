package workers

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestStuckJobsHoldUpNoOtherAndAreGivenUpOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, release, start := NewPool(), make(chan struct{}), time.Now()
		await := func(job *Job) time.Duration {
			for job.Pending() {
				<-pool.Ready()
				pool.Deliver()
			}
			return time.Since(start)
		}
		var stuck *Job
		finished := 0
		for range 3 * slots {
			stuck = pool.Go(func() func() {
				<-release
				return func() { finished++ }
			})
		}
		synctest.Wait()
		if waited := await(pool.Go(func() func() { return func() {} })); waited > 3*slotTime {
			t.Errorf("a quick job took %v", waited)
		}
		if waited := await(stuck); waited != Patience || finished != 0 {
			t.Errorf("a stuck job was waited for %v, and %d finished", waited, finished)
		}

		close(release)
		synctest.Wait()
		pool.Deliver()
		if finished != 3*slots {
			t.Errorf("%d late results were delivered", finished)
		}
	})
}
