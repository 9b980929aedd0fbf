package stacks

import (
	"unique"

	"github.com/kprof/kprof/internal/base/text"
)

// clean cuts a name to MaxName and makes it safe to print. Its many uses of one long or unsafe name share one copy.
func clean(name string) string {
	cleaned := name
	if len(name) > MaxName {
		cleaned = name[:MaxName] + "…"
	}
	if cleaned = text.Printable(cleaned); cleaned != name {
		return unique.Make(cleaned).Value()
	}
	return name
}
