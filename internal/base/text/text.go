// Package text decodes text inputs, and makes untrusted strings, such as process names and symbols, safe to show
// and fit for a terminal's width.
package text

import (
	"fmt"
	"unicode"
	"unicode/utf8"
)

func isUnsafe(r rune) bool {
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) || r == 0xfffe || r == 0xffff
}

// Printable spells out, as \x1b or \u202e, whatever could steer a terminal or is not UTF-8.
func Printable(s string) string {
	var out []byte
	copied := 0
	for i := 0; i < len(s); {
		if s[i] >= ' ' && s[i] <= '~' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		if isUnsafe(r) || r == utf8.RuneError && size == 1 {
			out = append(out, s[copied:i]...)
			if size == 1 {
				out = fmt.Appendf(out, `\x%02x`, s[i])
			} else {
				out = fmt.Appendf(out, `\u%04x`, r)
			}
			copied = i + size
		}
		i += size
	}
	if copied == 0 {
		return s
	}
	return string(out) + s[copied:]
}
