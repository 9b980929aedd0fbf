package export

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/formats/pprof"
)

// scripted is a destination that numbers windows by their TimeNanos.
type scripted struct {
	parts, size, weight int
	answer              func(ctx context.Context, attempt int) error

	mutex     sync.Mutex
	attempts  []time.Time
	delivered []int64
	warnings  []string
}

func (*scripted) Name() string { return "scripted" }

func (s *scripted) Pack(p pprof.Stream) []Payload {
	payload := newPayload(p.Profile, make([]byte, s.size))
	payload.Weight = s.weight
	return slices.Repeat([]Payload{payload}, max(s.parts, 1))
}

func (s *scripted) Deliver(ctx context.Context, payload Payload) error {
	s.mutex.Lock()
	s.attempts = append(s.attempts, time.Now())
	attempt := len(s.attempts)
	s.mutex.Unlock()
	err := s.answer(ctx, attempt)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if err == nil {
		s.delivered = append(s.delivered, payload.Start.UnixNano())
	}
	return err
}

func (s *scripted) warn(format string, args ...any) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.warnings = append(s.warnings, fmt.Sprintf(format, args...))
}

func (s *scripted) start(windows int64) *Queue {
	q := NewQueue(s, s.warn)
	for i := range windows {
		q.Add(pprof.Stream{Profile: &profile.Profile{TimeNanos: i}})
		synctest.Wait()
	}
	return q
}

func (s *scripted) finish(t *testing.T, q *Queue, counts Counts, delivered ...int64) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	q.Close(ctx)
	synctest.Wait()
	if got := q.Counts(); got != counts || !slices.Equal(s.delivered, delivered) {
		t.Errorf("got %+v and windows %v\nwant %+v and %v", got, s.delivered, counts, delivered)
	}
}

var errDown = errors.New("down")

func failFirst(attempts int, err error) func(context.Context, int) error {
	return func(_ context.Context, attempt int) error {
		if attempt <= attempts {
			return err
		}
		return nil
	}
}

func TestOutageBacksOffAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &scripted{answer: failFirst(10, errDown)}
		q := s.start(1)
		time.Sleep(5 * time.Minute)
		s.finish(t, q, Counts{Delivered: 1, Failures: 10}, 0)
		for i := range 10 {
			if gap, pause := s.attempts[i+1].Sub(s.attempts[i]), min(firstPause<<i, lastPause); gap < pause/2 || gap > pause {
				t.Errorf("pause %d was %v, want up to %v", i, gap, pause)
			}
		}
		if len(s.warnings) != 2 || !strings.Contains(s.warnings[1], "works again") {
			t.Errorf("want a warning at each end of the outage, got %q", s.warnings)
		}
	})
}

func TestRetryAfterIsHonouredWithinReason(t *testing.T) {
	for asked, want := range map[time.Duration]time.Duration{2 * time.Minute: 2 * time.Minute, 1000 * time.Hour: maxPostponement} {
		synctest.Test(t, func(t *testing.T) {
			s := &scripted{answer: failFirst(1, postponement{errDown, asked})}
			q := s.start(2)
			time.Sleep(20 * time.Minute)
			s.finish(t, q, Counts{Delivered: 2, Failures: 1}, 1, 0)
			expectPause(t, "the next request", s.attempts[1].Sub(s.attempts[0]), trialPause)
			expectPause(t, "the retry", s.attempts[2].Sub(s.attempts[0]), want)
		})
		synctest.Test(t, func(t *testing.T) {
			s := &scripted{answer: failFirst(2, postponement{errDown, asked})}
			q := s.start(3)
			time.Sleep(20 * time.Minute)
			s.finish(t, q, Counts{Delivered: 3, Failures: 2}, 2, 0, 1)
			expectPause(t, "a request after two that were put off", s.attempts[2].Sub(s.attempts[1]), want)
		})
	}
}

func expectPause(t *testing.T, what string, got, want time.Duration) {
	t.Helper()
	if got < want || got > want+time.Second {
		t.Errorf("%s waited %v, want %v", what, got, want)
	}
}

func TestRefusedPartIsNotRetriedAndTheRestGoOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &scripted{parts: 2, answer: failFirst(1, refusal{errDown})}
		s.finish(t, s.start(2), Counts{Delivered: 1, Refused: 1, Failures: 1}, 0, 1, 1)
	})
}

func TestFullQueueDropsTheOldest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &scripted{size: maxQueuedBytes / 2, answer: failFirst(5, errDown)}
		s.finish(t, s.start(5), Counts{Delivered: 2, Overflow: 3, Failures: 5}, 3, 4)
	})
}

func TestDroppingAWindowOnItsWayCostsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &scripted{size: maxQueuedBytes, answer: func(context.Context, int) error { time.Sleep(time.Second); return nil }}
		s.finish(t, s.start(3), Counts{Delivered: 1, Overflow: 2}, 0, 2)
	})
}

func TestOldWindowsExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &scripted{answer: failFirst(7, postponement{errDown, maxPostponement})}
		q := s.start(2)
		time.Sleep(2 * time.Hour)
		q.Add(pprof.Stream{Profile: &profile.Profile{TimeNanos: 7}})
		s.finish(t, q, Counts{Delivered: 1, Expired: 2, Failures: 7}, 7)
	})
}

func TestCloseCutsAPauseShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var up sync.Mutex
		up.Lock()
		s := &scripted{answer: func(context.Context, int) error {
			if up.TryLock() {
				return nil
			}
			return errDown
		}}
		q := s.start(1)
		time.Sleep(5 * time.Minute)
		synctest.Wait()
		up.Unlock()
		closedAt := time.Now()
		s.finish(t, q, Counts{Delivered: 1, Failures: q.Counts().Failures}, 0)
		if waited := time.Since(closedAt); waited != 0 {
			t.Errorf("waited %v", waited)
		}
	})
}

func TestCloseGivesUpOnAHungDestination(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &scripted{answer: func(ctx context.Context, _ int) error { <-ctx.Done(); return ctx.Err() }}
		s.finish(t, s.start(3), Counts{Queued: 3})
		if len(s.warnings) != 1 || !strings.HasSuffix(s.warnings[0], "undelivered: 3") {
			t.Errorf("warnings: %q", s.warnings)
		}
	})
}
