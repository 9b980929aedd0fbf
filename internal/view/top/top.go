// Package top shows a profile as it is recorded: on a terminal to explore, and elsewhere as plain tables.
package top

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/report"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/wording"
)

// Source is a recording in progress.
type Source struct {
	Cut     func() *profile.Profile // returns what was recorded since the last cut
	Ended   <-chan struct{}         // closed when there is nothing left to record
	Notices <-chan string           // for the screen, where standard error would spoil it
}

// Options choose what is shown at first, and how often.
type Options struct {
	// Value is as the user typed it, or "". A By of "" follows the value.
	report.Options
	Filter   stacks.Filter
	Interval time.Duration
	Window   time.Duration // how much of the past the screen adds up
}

// chooseValue settles the value. The default is the first event even while it has nothing to show, so that it does not change by itself.
func (o *Options) chooseValue(set *stacks.Set) (err error) {
	o.Value, err = set.Filter(func(*stacks.Stack) bool { return false }).Choose(o.Value)
	return err
}

// openingTable is the grouping that says most about a value.
func openingTable(set *stacks.Set, value stacks.Value) stacks.By {
	if _, isCall := wording.Called(&set.About, value); isCall {
		return stacks.ByCallSite
	} else if value.Main() == stacks.Locks {
		return schema.LabelLock
	}
	return stacks.ByModule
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
		set, err := stacks.FromKeeping(func(label string) bool { return label == string(o.By) || o.Filter.Needs(label) }, p)
		if err == nil {
			err = o.chooseValue(set)
		}
		if err != nil {
			return err
		}
		// Locks and calls open as they do in a report. All else has the table of modules.
		options := o.Options
		if o.By == "" && openingTable(set, o.Value) == stacks.ByModule {
			options.By = stacks.ByModule
		}
		if err := report.Write(w, o.Filter.Apply(set), options); err != nil {
			return err
		}
		if complaint := whyEmpty(&o.Filter, set); complaint != "" {
			fmt.Fprintln(w, strings.Join(o.Prose(report.Faint, complaint), "\n"))
		}
		_, err = fmt.Fprintln(w)
		return err
	})
}

// whyEmpty says what a filter names that a whole set lacks, and what is there instead, or returns "".
// In a live view this is not an error, since what the filter names may still appear.
func whyEmpty(filter *stacks.Filter, set *stacks.Set) string {
	if _, err := filter.Check(set); err != nil && len(set.Stacks) > 0 {
		return "For now, " + err.Error() + "."
	}
	return ""
}
