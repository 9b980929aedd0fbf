package deadline

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestOneStuckSubjectHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var guard Guard
		hung, release := Subject{Device: 1}, make(chan struct{})
		answer := func() (int, error) { return 7, nil }
		start := time.Now()
		for range 100 {
			if _, err := Run(&guard, hung, func() (struct{}, error) { return <-release, nil }); !errors.Is(err, ErrStuck) {
				t.Fatalf("got %v", err)
			}
		}
		if waited := time.Since(start); waited != 2*time.Second || guard.total != 1 {
			t.Errorf("waited %v, and left %d calls running", waited, guard.total)
		}
		if got, err := Run(&guard, Subject{Device: 2}, answer); got != 7 || err != nil {
			t.Errorf("another file system gave %d, %v", got, err)
		}

		close(release)
		synctest.Wait()
		if got, err := Run(&guard, hung, answer); got != 7 || err != nil {
			t.Errorf("once it answers again it gave %d, %v", got, err)
		}
	})
}
