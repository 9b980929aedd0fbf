package symtab

import (
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/kprof/kprof/internal/objfile/source"
)

// Line is a place in the source.
type Line = source.Line

// Back references let a short mangled name stand for a huge one, so both ends are limited.
const (
	maxMangled       = 16 << 10
	maxDemangledBits = 12
)

// FunctionName is a symbol as people know it: demangled, with no version and no compiler suffix.
func FunctionName(raw string) string {
	name := raw
	if at := strings.IndexByte(name, '@'); at > 0 && name[at:] != PLTSuffix {
		name = name[:at]
	}
	name, isStub := strings.CutSuffix(name, PLTSuffix)
	name = withoutCompilerSuffix(name)
	// Parameters and template arguments make names too long to read; the system name keeps them.
	options := []demangle.Option{demangle.NoParams, demangle.NoEnclosingParams}
	if strings.HasPrefix(name, "_Z") {
		options = append(options, demangle.NoTemplateParams)
	}
	name = demangled(name, options...)
	if isStub {
		return name + PLTSuffix
	}
	return name
}

// Signature is a symbol demangled in full, which tells overloads and instances of a template apart.
func Signature(raw string) string { return demangled(raw) }

// PLTSuffix ends the name of a stub that jumps to another file's function.
const PLTSuffix = "@plt"

func withoutCompilerSuffix(name string) string {
	for end := len(name); ; {
		dot := strings.LastIndexByte(name[:end], '.')
		if dot <= 0 {
			return name
		}
		switch part := name[dot+1 : end]; part {
		case "cold", "isra", "part", "constprop", "llvm", "lto_priv", "localalias", "__uniq", "cfi", "cfi_jt", "specialized", "warm":
			name = name[:dot]
		default:
			if part == "" || strings.Trim(part, "0123456789ABCDEF") != "" {
				return name
			}
		}
		end = dot
	}
}

func demangled(name string, options ...demangle.Option) (result string) {
	if len(name) > maxMangled || !strings.HasPrefix(name, "_Z") && !strings.HasPrefix(name, "_R") {
		return name
	}
	if path, ok := legacyRust(name); ok {
		return strings.ToValidUTF8(path[:min(len(path), 1<<maxDemangledBits)], "")
	}
	defer func() {
		if recover() != nil {
			result = name
		}
	}()
	return demangle.Filter(name, append(options, demangle.MaxLength(maxDemangledBits))...)
}
