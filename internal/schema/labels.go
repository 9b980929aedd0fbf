package schema

import (
	"iter"
	"strings"
)

// Labels is any number of a sample's labels, in a form that is cheap to compare and to use as a key. The zero value has none.
type Labels string

// With returns the labels and one more, unless its value is empty. The value must hold no NUL.
func (l Labels) With(label, value string) Labels {
	if value == "" {
		return l
	}
	return l + Labels(label+"\x00"+value+"\x00")
}

// All yields each label and its value.
func (l Labels) All() iter.Seq2[string, string] {
	return func(yield func(label, value string) bool) {
		for rest := string(l); rest != ""; {
			var label, value string
			label, rest, _ = strings.Cut(rest, "\x00")
			value, rest, _ = strings.Cut(rest, "\x00")
			if !yield(label, value) {
				return
			}
		}
	}
}
