package input

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Range is a span of time. An end that is zero is open.
type Range struct{ Since, Until time.Time }

// Overlaps reports whether a recording shares some time with the range, or holds a range that is one instant.
func (r Range) Overlaps(start, end time.Time) bool {
	if !r.Until.IsZero() && !start.Before(r.Until) && !start.Equal(r.Since) {
		return false
	}
	return end.After(r.Since) || start.Equal(r.Since)
}

func (r Range) String() string {
	const layout = time.DateTime + " MST"
	since, until := r.Since.Local().Format(layout), r.Until.Local().Format(layout)
	switch {
	case r.Until.IsZero():
		return "since " + since
	case r.Since.IsZero():
		return "before " + until
	}
	return "from " + since + " to " + until
}

// ParseRange reads the ends of a range, in now's time zone. Either may be "".
// A time of day is the last such time, but as the end of a range that has a start, the first since that start.
func ParseRange(since, until string, now time.Time) (Range, error) {
	var r Range
	var err error
	if r.Since, _, err = parseTime(since, now); err != nil {
		return r, err
	}
	var isTimeOfDay bool
	if r.Until, isTimeOfDay, err = parseTime(until, now); err != nil || since == "" || until == "" {
		return r, err
	}
	if isTimeOfDay {
		if r.Until = onDay(r.Since.In(now.Location()), r.Until); r.Until.Before(r.Since) {
			r.Until = r.Until.AddDate(0, 0, 1)
		}
	}
	if r.Until.Before(r.Since) {
		return r, fmt.Errorf("the range %s ends before it begins; swap its ends", r)
	}
	return r, nil
}

func parseTime(s string, now time.Time) (t time.Time, isTimeOfDay bool, err error) {
	switch s {
	case "":
		return time.Time{}, false, nil
	case "now":
		return now, false, nil
	}
	if ago, ok := parseAgo(s); ok {
		return now.Add(-ago), false, nil
	}
	for _, layout := range []string{"15:04", time.TimeOnly} {
		if clock, err := time.Parse(layout, s); err == nil {
			if t = onDay(now, clock); t.After(now) {
				t = onDay(now.AddDate(0, 0, -1), clock)
			}
			return t, true, nil
		}
	}
	for _, clock := range []string{"", " 15:04", " 15:04:05", " 15:04Z07:00", " 15:04:05Z07:00"} {
		if t, err := time.ParseInLocation(time.DateOnly+clock, strings.Replace(s, "T", " ", 1), now.Location()); err == nil {
			return t, false, nil
		}
	}
	return t, false, fmt.Errorf(`%q is not a time; give one like 03:00, 2026-01-31, "2026-01-31 03:00", 2026-01-31T03:00:00Z, or 10m for ten minutes ago`, s)
}

func parseAgo(s string) (time.Duration, bool) {
	s = strings.TrimPrefix(strings.TrimSuffix(s, " ago"), "-")
	if count, ok := strings.CutSuffix(s, "d"); ok {
		days, err := strconv.ParseUint(count, 10, 16)
		return time.Duration(days) * 24 * time.Hour, err == nil
	}
	ago, err := time.ParseDuration(s)
	return ago, err == nil && ago >= 0
}

func onDay(day, clock time.Time) time.Time {
	return time.Date(day.Year(), day.Month(), day.Day(), clock.Hour(), clock.Minute(), clock.Second(), clock.Nanosecond(), day.Location())
}
