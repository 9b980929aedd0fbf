package deadline

import (
	"errors"
	"testing"
	"time"
)

func TestStuckWorkIsLeftBehind(t *testing.T) {
	if got, err := Run(func() (int, error) { return 7, nil }); got != 7 || err != nil {
		t.Errorf("got %d, %v", got, err)
	}

	patience = time.Millisecond
	release := make(chan struct{})
	defer close(release)
	for range 2 * maxStuck {
		if _, err := Run(func() (struct{}, error) { return <-release, nil }); !errors.Is(err, ErrStuck) {
			t.Fatalf("got %v", err)
		}
	}
	if running.Load() != maxStuck {
		t.Errorf("%d calls are left running", running.Load())
	}
}
