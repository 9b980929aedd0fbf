// Package wording puts the amounts, headers and warnings of package stacks into words, so that every view says them alike.
package wording

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
)

// Amount writes an amount briefly, with its unit if it has one: 1.25 s, 30.3 ms, 4.10 MiB, 12,345.
func Amount(m stacks.Measure, amount float64) string {
	if m.Unit == schema.Thousandths {
		amount /= 1000
	}
	switch {
	case amount == 0:
		return "0"
	case m.Unit == stacks.Nanoseconds:
		return scaled(amount, 1000, " ns", " µs", " ms", " s")
	case m.Unit == stacks.Bytes:
		return scaled(amount, 1024, " B", " KiB", " MiB", " GiB", " TiB")
	case math.Abs(amount) >= 1e7:
		return scaled(amount, 1000, "", " k", " M", " G", " T")
	case math.Abs(amount) < 100 && amount != math.Trunc(amount):
		return scaled(amount, 1000, "")
	}
	return Commas(int64(math.Round(amount)))
}

// Phrase writes an amount together with what it measures.
func Phrase(m stacks.Measure, amount int64) string {
	switch {
	case m.Unit == stacks.Nanoseconds && amount == 0:
		return "0 s of " + m.Title()
	case m.Unit == stacks.Bytes && amount == 0:
		return "0 B of " + m.Title()
	case m.Unit == stacks.Nanoseconds || m.Unit == stacks.Bytes:
		return Amount(m, float64(amount)) + " of " + m.Title()
	case amount == 1 && (m.Name == schema.TypeSamples || stacks.Value(m.Name).Main() != stacks.Value(m.Name)):
		return "1 " + strings.TrimSuffix(m.Title(), "s")
	}
	return Amount(m, float64(amount)) + " " + m.Title()
}

// Count writes a number and its noun, which is given in the singular: 1 sample, 1,024 samples.
func Count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Commas(n) + " " + noun + "s"
}

// scaled writes an amount to three digits, in the first of the units that suits it. Each unit is step times the last.
func scaled(amount, step float64, units ...string) string {
	for len(units) > 1 && math.Abs(amount) >= step-0.5 {
		amount, units = amount/step, units[1:]
	}
	switch size := math.Abs(amount); {
	case size < 9.995:
		return fmt.Sprintf("%.2f%s", amount, units[0])
	case size < 99.95:
		return fmt.Sprintf("%.1f%s", amount, units[0])
	}
	return Commas(int64(math.Round(amount))) + units[0]
}

// Commas writes a number in groups of three digits.
func Commas(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Percent writes a fraction as a percentage. One that would round to zero is written as <0.1%.
func Percent(share float64) string {
	if share > 0 && share < 0.0005 {
		return "<0.1%"
	}
	return fmt.Sprintf("%.1f%%", 100*share)
}
