package main

import (
	"errors"
	"strings"
	"time"
)

// durationFlag is a positive length of time. A bare number is seconds, and d is a day.
type durationFlag time.Duration

func (d *durationFlag) Type() string { return "duration" }

func (d *durationFlag) String() string {
	if *d == 0 {
		return ""
	}
	return time.Duration(*d).String()
}

func (d *durationFlag) Set(value string) error {
	parsed, err := time.ParseDuration(value)
	if err != nil && strings.Trim(value, "0123456789.") == "" {
		parsed, err = time.ParseDuration(value + "s")
	} else if days, ok := strings.CutSuffix(value, "d"); ok {
		parsed, err = time.ParseDuration(days + "h")
		parsed *= 24
	}
	if err != nil || parsed <= 0 {
		return errors.New("write a time above zero, such as 10s, 1m30s or 500ms")
	}
	*d = durationFlag(parsed)
	return nil
}
