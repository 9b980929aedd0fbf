package export

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/kprof/kprof/internal/schema"
)

// maxValues bounds the values that each of the yieldingLabels and eventLabels takes in one run. Later ones are pushed as "other".
const maxValues = 500

// threadNumber matches the numbers in a name such as pool-3-thread-17, but not that in python3.
var threadNumber = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`([-_#:. ])\d+`) })

// steadyValue takes from a label's value what would make a new series for every thread.
func steadyValue(name, value string) string {
	// The kernel numbers its threads, as in kworker/u8:3 and ksoftirqd/12.
	isOtherThread := name == schema.LabelWaker || name == schema.LabelHolder
	isThread := name == schema.LabelComm || name == schema.LabelThread || isOtherThread
	if family, rest, ok := strings.Cut(value, "/"); ok && family != "" && isThread {
		if rest = strings.TrimPrefix(rest, "u"); rest != "" && rest[0] >= '0' && rest[0] <= '9' {
			return family
		}
	}
	if isOtherThread {
		value = threadNumber().ReplaceAllString(value, "${1}N")
	}
	if len(value) > maxLabelValue {
		for value = value[:maxLabelValue]; !utf8.ValidString(value); {
			value = value[:len(value)-1]
		}
	}
	return value
}

// seenValues remembers the values that were pushed. All destinations share it.
type seenValues struct {
	mutex   sync.Mutex
	byLabel map[string]map[string]bool
}

// bound returns the value, or "other" if it is new and its label has had too many.
func (s *seenValues) bound(name, value string) string {
	if !slices.Contains(yieldingLabels, name) && !slices.Contains(eventLabels, name) {
		return value
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.byLabel == nil {
		s.byLabel = map[string]map[string]bool{}
	}
	if s.byLabel[name] == nil {
		s.byLabel[name] = map[string]bool{}
	}
	values := s.byLabel[name]
	if !values[value] && len(values) >= maxValues {
		return "other"
	}
	values[value] = true
	return value
}
