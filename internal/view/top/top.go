// Package top shows a profile as it is recorded: on a terminal to explore, and elsewhere as plain tables.
package top

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/view/report"
	"github.com/kprof/kprof/internal/view/stacks"
)

// Source is a recording in progress.
type Source struct {
	Cut     func() *profile.Profile // returns what was recorded since the last cut
	Ended   <-chan struct{}         // closed when there is nothing left to record
	Notices <-chan string           // for the screen, where standard error would spoil it
}

// Options choose what is shown at first, and how often.
type Options struct {
	report.Options
	Filter   stacks.Filter
	Interval time.Duration
	Window   time.Duration // how much of the past the screen adds up
}

// feed cuts a profile at each interval, and one more when the source or the context ends.
func feed(ctx context.Context, source Source, o Options, deliver func(*profile.Profile) error) error {
	ticker := time.NewTicker(o.Interval)
	defer ticker.Stop()
	for last := false; !last; {
		select {
		case <-ticker.C:
		case <-source.Ended:
			last = true
		case <-ctx.Done():
			last = true
		}
		if err := deliver(source.Cut()); err != nil {
			return err
		}
	}
	return nil
}

// Print writes a table for each interval.
func Print(ctx context.Context, w io.Writer, source Source, o Options) error {
	printed := false
	return feed(ctx, source, o, func(p *profile.Profile) error {
		// A very short last interval is not printed, because its few samples would give misleading shares.
		if printed && time.Duration(p.DurationNanos) < o.Interval/10 {
			return nil
		}
		printed = true
		set, err := stacks.From(p)
		if err != nil {
			return err
		}
		set = o.Filter.Apply(set)
		if err := report.Write(w, set, o.Options); err != nil {
			return err
		}
		_, err = fmt.Fprintln(w)
		return err
	})
}
