package sampler

import (
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
)

// startClocks samples every CPU's clock, idle or not, until the test ends.
func startClocks(t *testing.T, frequency uint64, warn func(string, ...any)) *Sampler {
	t.Helper()
	testenv.NeedRoot(t)
	s, err := Open(Config{Events: []Event{CPUClock}, Frequency: frequency, Idle: true, Warn: warn})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	if err := s.Start(); err != nil {
		t.Fatal(err)
	}
	return s
}
