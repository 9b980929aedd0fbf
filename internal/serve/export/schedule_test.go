package export

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/formats/pprof"
)

// picky is a destination whose windows have two parts, of which some first ones never get through.
type picky struct {
	scripted
	isStuck func(window time.Time) bool
	fail    func() error
	delays  []time.Duration
}

func (*picky) Pack(p pprof.Stream) []Payload {
	return []Payload{newPayload(p.Profile, []byte("first")), newPayload(p.Profile, nil)}
}

func (p *picky) Deliver(_ context.Context, payload Payload) error {
	if payload.Body != nil && p.isStuck(payload.Start) {
		return p.fail()
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.delays = append(p.delays, time.Since(payload.Start))
	return nil
}

func TestNoRequestHoldsUpOthers(t *testing.T) {
	const windows = 60
	for name, fail := range map[string]func() error{
		"fails": func() error { return errDown },
		"hangs": func() error { time.Sleep(requestTimeout); return errDown },
		"waits": func() error { return postponement{errDown, time.Minute} },
	} {
		for _, stuck := range []int{1, windows} {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				p := &picky{fail: fail, isStuck: func(at time.Time) bool { return at.Sub(start) < time.Duration(stuck)*10*time.Second }}
				q := NewQueue(p, p.warn)
				for range windows {
					q.Add(pprof.Stream{Profile: &profile.Profile{TimeNanos: time.Now().UnixNano()}})
					time.Sleep(10 * time.Second)
				}
				time.Sleep(maxQueuedAge + 2*time.Minute)
				q.Close(t.Context())
				counts := q.Counts()
				if len(p.delays) != 2*windows-stuck || slices.Max(p.delays) > trialPause+time.Second || counts.Expired != uint64(stuck) || counts.Delivered != uint64(windows-stuck) {
					t.Errorf("%d %s: %d parts arrived within %v, and the counts are %+v", stuck, name, len(p.delays), slices.Max(p.delays), counts)
				}
				if len(p.warnings) > 7 || strings.Contains(strings.Join(p.warnings, ""), "works again") {
					t.Errorf("%d %s: the warnings are %q", stuck, name, p.warnings)
				}
			})
		}
	}
}

func TestOutageCostsFewAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const windows = 120
		end := time.Now().Add(windows * 10 * time.Second)
		s := &scripted{answer: func(context.Context, int) error {
			if time.Now().Before(end) {
				return errDown
			}
			return nil
		}}
		q := s.start(0)
		for range windows {
			q.Add(pprof.Stream{Profile: &profile.Profile{}})
			time.Sleep(10 * time.Second)
		}
		time.Sleep(lastPause)
		if counts := q.Counts(); counts.Delivered != windows || counts.Failures > 2*windows {
			t.Errorf("got %+v", counts)
		}
		q.Close(t.Context())
	})
}

func TestPartsKeepToTheRateLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &scripted{parts: 3, weight: maxRate / 2, answer: failFirst(0, nil)}
		s.finish(t, s.start(1), Counts{Delivered: 1}, 0, 0, 0)
		if took := s.attempts[2].Sub(s.attempts[0]); took != time.Second {
			t.Errorf("the third part left after %v", took)
		}
	})
}
