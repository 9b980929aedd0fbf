package stacks

import (
	"cmp"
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
	// maxCauses bounds the causes of loss that are kept. The amounts of the others count as unexplained.
	maxCauses = 16
)

// A warning of a loss is an amount, SamplesLost or OffCPULost, Because, and the reason.
const (
	SamplesLost = " samples were lost"
	OffCPULost  = " of off-CPU time was lost"
	Because     = " because "
)

// warnings adds up the warnings of several profiles.
type warnings struct {
	samples, offCPU losses
	others          []otherWarning // at most MaxWarnings, sorted
	// seen has the digests of all the others, so that those left out can be counted without being kept.
	seen map[[sha256.Size]byte]bool
}

// otherWarning is a warning that is not of a loss.
type otherWarning struct {
	text     string
	position int // the earliest place that it has among the comments of any profile
}

// Loss is a number of samples, or nanoseconds of off-CPU time, that were lost.
type Loss struct {
	Amount   int64
	Reason   string // the rest of its warning after Because, or "" if no warning explains it
	position int    // as in otherWarning
}

// cause is the reason without its consequence and advice, whose wording differs between releases.
func (l Loss) cause() string {
	cause, _, _ := strings.Cut(l.Reason, ";")
	cause, _, _ = strings.Cut(cause, ", so ")
	return cause
}

// losses sums the losses of samples, or those of off-CPU time, by cause.
type losses struct {
	explained   []Loss
	unexplained int64
}

// add takes one profile's losses, and returns their total. The count is the profile's own, or negative if it has
// none. It limits the warnings, because stored windows also repeat the warning of the window before.
func (l *losses) add(count int64, warned []Loss) (total int64) {
	for _, next := range warned {
		if count >= 0 {
			next.Amount = min(next.Amount, count-total)
		}
		total = sum(total, next.Amount)
		if next.Amount > 0 {
			l.explain(next)
		}
	}
	l.unexplained = sum(l.unexplained, max(count-total, 0))
	return max(count, total)
}

// explain adds a loss to the sum for its cause. The causes that sort first are kept, whatever order they come in.
func (l *losses) explain(next Loss) {
	at, found := slices.BinarySearchFunc(l.explained, next.cause(), func(known Loss, cause string) int { return strings.Compare(known.cause(), cause) })
	if found {
		known := l.explained[at]
		l.explained[at] = Loss{sum(known.Amount, next.Amount), firstByName(known.Reason, next.Reason), min(known.position, next.position)}
		return
	}
	l.explained = slices.Insert(l.explained, at, next)
	if len(l.explained) > maxCauses {
		l.unexplained = sum(l.unexplained, l.explained[maxCauses].Amount)
		l.explained = l.explained[:maxCauses]
	}
}

// list returns the losses in the order in which the profiles warn of them, and last the unexplained one.
func (l *losses) list() []Loss {
	list := slices.SortedStableFunc(slices.Values(l.explained), func(a, b Loss) int { return cmp.Compare(a.position, b.position) })
	if l.unexplained > 0 {
		list = append(list, Loss{Amount: l.unexplained})
	}
	return list
}

// sum adds two amounts that are not negative, and stops at the greatest that fits.
func sum(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }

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

func parseLoss(warning, phrase string, parse func(string) int64) (Loss, bool) {
	amount, reason, found := strings.Cut(warning, phrase+Because)
	parsed := Loss{Amount: parse(amount), Reason: reason}
	return parsed, found && parsed.Amount >= 0
}

// addWarnings takes the losses and warnings among one profile's comments.
func (a *About) addWarnings(metadata []schema.Property) {
	var samples, offCPU []Loss
	count, length := int64(-1), int64(-1)
	for position, entry := range metadata {
		switch entry.Key {
		// A profile that pprof has merged has a count from each of its parts.
		case schema.KeyLostSamples:
			count = sum(max(count, 0), max(parseCount(entry.Value), 0))
		case schema.KeyLostOffCPU:
			length = sum(max(length, 0), max(parseLength(entry.Value), 0))
		case schema.KeyWarning:
			warning := clean(entry.Value)
			if lost, ok := parseLoss(warning, SamplesLost, parseCount); ok {
				lost.position = position
				samples = append(samples, lost)
			} else if lost, ok := parseLoss(warning, OffCPULost, parseLength); ok {
				lost.position = position
				offCPU = append(offCPU, lost)
			} else {
				a.warnings.addOther(otherWarning{warning, position})
			}
		}
	}
	a.Lost = sum(a.Lost, a.warnings.samples.add(count, samples))
	a.LostOffCPU = time.Duration(sum(int64(a.LostOffCPU), a.warnings.offCPU.add(length, offCPU)))
}

// addOther keeps the warnings that come earliest in their profiles, with ties broken by their text.
func (w *warnings) addOther(next otherWarning) {
	if w.seen == nil {
		w.seen = map[[sha256.Size]byte]bool{}
	}
	w.seen[sha256.Sum256([]byte(next.text))] = true
	if at := slices.IndexFunc(w.others, func(known otherWarning) bool { return known.text == next.text }); at >= 0 {
		w.others[at].position = min(w.others[at].position, next.position)
	} else {
		w.others = append(w.others, next)
	}
	slices.SortFunc(w.others, func(a, b otherWarning) int {
		return cmp.Or(cmp.Compare(a.position, b.position), strings.Compare(a.text, b.text))
	})
	w.others = w.others[:min(len(w.others), MaxWarnings)]
}

// Losses returns the lost samples and the lost off-CPU time, each added up by cause.
func (a *About) Losses() (samples, offCPU []Loss) {
	return a.warnings.samples.list(), a.warnings.offCPU.list()
}

// OtherWarnings returns up to MaxWarnings distinct warnings that are not of losses, and how many more there are.
func (a *About) OtherWarnings() (kept []string, leftOut int) {
	for _, warning := range a.warnings.others {
		kept = append(kept, warning.text)
	}
	return kept, len(a.warnings.seen) - len(kept)
}
