package symtab

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Rust's legacy mangling is a C++ nested name whose last part is a hash, and whose other parts hold escapes.
var (
	legacyRustName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^_ZN(\d.*)17h[0-9a-f]{16}E(\..*)?$`) })
	rustEscapes    = map[string]string{"SP": "@", "BP": "*", "RF": "&", "LT": "<", "GT": ">", "LP": "(", "RP": ")", "C": ","}
)

// legacyRust demangles a name of that kind. The library leaves the escapes of characters outside ASCII as they are.
func legacyRust(name string) (string, bool) {
	if !strings.Contains(name, "17h") {
		return "", false
	}
	match := legacyRustName().FindStringSubmatch(name)
	if match == nil {
		return "", false
	}
	var path []string
	for rest := match[1]; rest != ""; {
		digits := len(rest) - len(strings.TrimLeft(rest, "0123456789"))
		size, err := strconv.Atoi(rest[:digits])
		rest = rest[digits:]
		if err != nil || size == 0 || size > len(rest) {
			return "", false
		}
		path, rest = append(path, unescapeRust(rest[:size])), rest[size:]
	}
	return strings.Join(path, "::"), true
}

func unescapeRust(part string) string {
	if strings.HasPrefix(part, "_$") {
		part = part[1:] // an identifier may not begin with an escape
	}
	var text strings.Builder
	for {
		plain, rest, _ := strings.Cut(part, "$")
		code, after, closed := strings.Cut(rest, "$")
		// Both ':' and '-' were mangled as a dot.
		unmangled := strings.ReplaceAll(plain, "..", "::")
		if before, ok := strings.CutSuffix(unmangled, "."); ok && closed && code == "GT" {
			unmangled = before + "-"
		}
		text.WriteString(unmangled)
		meaning := rustEscapes[code]
		if digits, ok := strings.CutPrefix(code, "u"); ok {
			if r, err := strconv.ParseUint(digits, 16, 21); err == nil && utf8.ValidRune(rune(r)) && !unicode.IsControl(rune(r)) {
				meaning = string(rune(r))
			}
		}
		if !closed || meaning == "" {
			return text.String() + part[len(plain):]
		}
		text.WriteString(meaning)
		part = after
	}
}
