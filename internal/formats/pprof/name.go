package pprof

import "time"

const nameLayout = "kprof-20060102T150405.000Z.pb.gz"

// Name names a profile's file by its start in UTC, so that a folder of them can be searched by time.
func Name(start time.Time) string { return start.UTC().Format(nameLayout) }

// ParseName undoes Name. For any name that Name does not give, it returns the zero time and false.
func ParseName(name string) (start time.Time, ok bool) {
	start, err := time.Parse(nameLayout, name)
	if err != nil || Name(start) != name {
		return time.Time{}, false
	}
	return start, true
}
