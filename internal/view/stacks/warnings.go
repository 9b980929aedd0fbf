package stacks

import (
	"crypto/sha256"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kprof/kprof/internal/schema"
)

const (
	// MaxWarnings is the most distinct warnings that a view prints besides the losses. It counts the others.
	MaxWarnings = 16
	// A loss with a cause beyond this many is reported with none.
	maxCauses = 16

	// A warning of a loss is an amount, one of these phrases, and "because" with the cause.
	samplesLost = " samples were lost"
	offCPULost  = " of off-CPU time was lost"
	because     = " because "
)

// warnings adds up the warnings of several profiles.
type warnings struct {
	samples, offCPU losses
	others          []string // the first MaxWarnings
	// seen has the digests of all the others, so that those left out can be counted without being kept.
	seen map[[sha256.Size]byte]bool
}

// loss is an amount that was lost, and the rest of its warning after "because".
type loss struct {
	amount int64
	reason string
}

// cause is the reason without its consequence and advice, whose wording differs between releases.
func (l loss) cause() string {
	cause, _, _ := strings.Cut(l.reason, ";")
	cause, _, _ = strings.Cut(cause, ", so ")
	return cause
}

// losses sums the losses of samples, or those of off-CPU time, by cause.
type losses struct {
	explained   []loss
	unexplained int64
}

// add takes one profile's losses, and returns their total. The count is the profile's own, or negative if it has
// none. It limits the warnings, because stored windows also repeat the warning of the window before.
func (l *losses) add(count int64, warned []loss) (total int64) {
	for _, next := range warned {
		if count >= 0 {
			next.amount = min(next.amount, count-total)
		}
		total = sum(total, next.amount)
		switch i := slices.IndexFunc(l.explained, func(known loss) bool { return known.cause() == next.cause() }); {
		case next.amount == 0:
		case i >= 0:
			l.explained[i].amount = sum(l.explained[i].amount, next.amount)
		case len(l.explained) < maxCauses:
			l.explained = append(l.explained, next)
		default:
			l.unexplained = sum(l.unexplained, next.amount)
		}
	}
	l.unexplained = sum(l.unexplained, max(count-total, 0))
	return max(count, total)
}

// sum adds two amounts that are not negative, and stops at the greatest that fits.
func sum(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }

func (l *losses) lines(phrase string, format func(int64) string) (lines []string) {
	for _, known := range l.explained {
		lines = append(lines, format(known.amount)+phrase+because+known.reason)
	}
	if l.unexplained > 0 {
		lines = append(lines, format(l.unexplained)+phrase)
	}
	return lines
}

// parseCount returns -1 for what is not a count.
func parseCount(s string) int64 {
	count, err := strconv.ParseInt(strings.ReplaceAll(s, ",", ""), 10, 64)
	if err != nil {
		return -1
	}
	return count
}

// parseLength returns nanoseconds, or -1 for what is not a duration. It rounds as a warning does.
func parseLength(s string) int64 {
	length, err := time.ParseDuration(s)
	if err != nil {
		return -1
	}
	return int64(length.Round(time.Microsecond))
}

func parseLoss(warning, phrase string, parse func(string) int64) (loss, bool) {
	amount, reason, found := strings.Cut(warning, phrase+because)
	parsed := loss{parse(amount), reason}
	return parsed, found && parsed.amount >= 0
}

// addWarnings takes the losses and warnings among one profile's comments.
func (a *About) addWarnings(facts []schema.Fact) {
	var samples, offCPU []loss
	count, length := int64(-1), int64(-1)
	for _, fact := range facts {
		switch fact.Key {
		// A profile that pprof has merged has a count from each of its parts.
		case schema.KeyLostSamples:
			count = sum(max(count, 0), max(parseCount(fact.Value), 0))
		case schema.KeyLostOffCPU:
			length = sum(max(length, 0), max(parseLength(fact.Value), 0))
		case schema.KeyWarning:
			warning := clean(fact.Value)
			if lost, ok := parseLoss(warning, samplesLost, parseCount); ok {
				samples = append(samples, lost)
			} else if lost, ok := parseLoss(warning, offCPULost, parseLength); ok {
				offCPU = append(offCPU, lost)
			} else {
				a.warnings.addOther(warning)
			}
		}
	}
	a.Lost = sum(a.Lost, a.warnings.samples.add(count, samples))
	a.LostOffCPU = time.Duration(sum(int64(a.LostOffCPU), a.warnings.offCPU.add(length, offCPU)))
}

func (w *warnings) addOther(warning string) {
	if w.seen == nil {
		w.seen = map[[sha256.Size]byte]bool{}
	}
	digest := sha256.Sum256([]byte(warning))
	if !w.seen[digest] && len(w.others) < MaxWarnings {
		w.others = append(w.others, warning)
	}
	w.seen[digest] = true
}

// Warnings lists what is known to be missing from the profiles: a line for each cause of loss with its amounts
// added up, one for losses that no warning explains, and then every other warning once.
func (a *About) Warnings() []string {
	w := &a.warnings
	lines := slices.Concat(w.samples.lines(samplesLost, Commas),
		w.offCPU.lines(offCPULost, func(length int64) string { return time.Duration(length).String() }), w.others)
	const where = " left out; go tool pprof -comments FILE prints all of a file's"
	switch leftOut := len(w.seen) - len(w.others); {
	case leftOut == 1:
		lines = append(lines, "1 more warning is"+where)
	case leftOut > 1:
		lines = append(lines, Commas(int64(leftOut))+" more warnings are"+where)
	}
	return lines
}
