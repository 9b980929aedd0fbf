package pprof

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/schema"
)

// mergedNotes adds up what profiles say of themselves.
type mergedNotes struct {
	profiles, withTimes, withoutTimes int
	withType                          map[string]int // how many of the profiles have each sample type
	comments                          []string       // each once, and of a key that adds up, only the first
	seen                              map[string]bool
	sums                              map[string]int64
	step                              time.Duration
	start                             int64
	duration                          time.Duration
	parts                             []schema.Part // these count from 1970
	lacksStart, lacksDuration         bool
}

// amountOf reads the value of a comment that adds up, which is a count or a duration.
func amountOf(key, value string) (amount int64, isDuration, ok bool) {
	switch key {
	case schema.KeyLostSamples, schema.KeyMissedEvents:
		count, err := strconv.ParseInt(value, 10, 64)
		return min(count, MaxTotal), false, err == nil
	case schema.KeyLostOffCPU, schema.KeyWorkerTime, schema.KeyCausedTime:
		length, err := time.ParseDuration(value)
		return min(int64(length), MaxTotal), true, err == nil
	}
	return 0, false, false
}

func (n *mergedNotes) add(p Stream, notes *schema.Notes, survey *Survey) {
	if n.profiles++; n.profiles == 1 {
		n.withType, n.seen, n.sums = map[string]int{}, map[string]bool{}, map[string]int64{}
	}
	for _, sampleType := range p.SampleType {
		n.withType[sampleType.Type]++
	}
	for _, comment := range p.Comments {
		n.addComment(comment)
	}

	step, err := time.ParseDuration(notes.Value(schema.KeyTimeStep))
	if n.step = max(n.step, step); err == nil || survey.HasTimes {
		n.withTimes++
	} else if survey.Samples > 0 {
		n.withoutTimes++
	}
	if p.TimeNanos != 0 && (n.start == 0 || p.TimeNanos < n.start) {
		n.start = p.TimeNanos
	}
	duration := time.Duration(min(max(p.DurationNanos, 0), MaxTotal))
	n.duration = min(n.duration+duration, MaxTotal)
	n.lacksStart = n.lacksStart || p.TimeNanos == 0
	n.lacksDuration = n.lacksDuration || duration == 0 && survey.Samples > 0
	for _, part := range notes.PartsOf(duration) {
		n.parts = append(n.parts, schema.Part{Start: time.Duration(p.TimeNanos) + part.Start, Length: part.Length})
	}
}

func (n *mergedNotes) addComment(comment string) {
	key, value, _ := strings.Cut(comment, ": ")
	identity := comment
	switch amount, _, addsUp := amountOf(key, value); {
	case key == schema.KeyTimeStep || strings.HasPrefix(comment, schema.PartPrefix):
		return
	case addsUp:
		identity, n.sums[key] = key+": ", min(n.sums[key]+max(amount, 0), MaxTotal)
	case key == schema.KeyWarning && strings.Contains(value, " lost because "):
		// Two equal losses are twice the loss.
		delete(n.seen, identity)
	}
	if !n.seen[identity] {
		n.seen[identity], n.comments = true, append(n.comments, comment)
	}
}

// finish gives the sum its times and comments.
func (n *mergedNotes) finish(sum *profile.Profile) {
	used := map[string]bool{}
	for _, function := range sum.Function {
		used[function.SystemName] = true
	}
	for _, comment := range n.comments {
		key, value, _ := strings.Cut(comment, ": ")
		if _, isDuration, addsUp := amountOf(key, value); addsUp && isDuration {
			comment = key + ": " + time.Duration(n.sums[key]).String()
		} else if addsUp {
			comment = key + ": " + strconv.FormatInt(n.sums[key], 10)
		}
		if extents := schema.ParseComments([]string{comment}).Functions; extents == nil || used[extents[0].SystemName] {
			sum.Comments = append(sum.Comments, comment)
		}
	}

	var added schema.Notes
	add := func(key, format string, args ...any) {
		added.Metadata = append(added.Metadata, schema.Property{Key: key, Value: fmt.Sprintf(format, args...)})
	}
	if n.withTimes > 0 && n.withoutTimes > 0 {
		add(schema.KeyWarning, "the sum has no timeline, because %d of its %d profiles had none; convert those apart", n.withoutTimes, n.profiles)
	} else if n.step > 0 {
		add(schema.KeyTimeStep, "%v", n.step)
	}
	if partial := slices.DeleteFunc(slices.Sorted(maps.Keys(n.withType)), func(name string) bool { return n.withType[name] >= n.profiles }); len(partial) > 0 {
		add(schema.KeyWarning, "only some profiles in the sum measured %s, so those rates are too low; convert them apart", strings.Join(partial, ", "))
	}
	if sum.TimeNanos = n.start; !n.lacksDuration {
		sum.DurationNanos = int64(n.duration)
	}
	if parts := n.joinParts(); len(parts) > 1 && !n.lacksStart && !n.lacksDuration {
		added.Parts = parts
	}
	sum.Comments = append(sum.Comments, added.Comments()...)
}

// joinParts counts the parts from the start, and makes one of those that follow one another, as the windows of serve do.
func (n *mergedNotes) joinParts() (joined []schema.Part) {
	slices.SortFunc(n.parts, func(a, b schema.Part) int { return cmp.Compare(a.Start, b.Start) })
	for _, part := range n.parts {
		part.Start -= time.Duration(n.start)
		if last := len(joined) - 1; last >= 0 && (part.Start-joined[last].End()).Abs() < time.Millisecond {
			joined[last].Length += part.Length
		} else {
			joined = append(joined, part)
		}
	}
	return joined
}
