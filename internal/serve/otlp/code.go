package otlp

import (
	"regexp"
	"strings"
	"sync"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/schema"
)

// code says what OTLP wants to know of a profile's mappings and frames, beyond what pprof has fields for.
type code struct {
	binaries map[fileKey]schema.Binary
	kernelID string
}

type fileKey struct{ file, buildID string }

func newCode(p *profile.Profile) code {
	c := code{binaries: map[fileKey]schema.Binary{}}
	for _, binary := range schema.ParseComments(p.Comments).Binaries {
		key := fileKey{binary.File, binary.BuildID}
		if other, known := c.binaries[key]; known && other != binary {
			// Two files have one path, as in two containers, and a mapping does not say which it holds.
			binary = schema.Binary{}
		}
		c.binaries[key] = binary
	}
	for _, mapping := range p.Mapping {
		if strings.HasPrefix(mapping.File, schema.CoreMapping) && mapping.BuildID != "" {
			c.kernelID = mapping.BuildID
		}
	}
	return c
}

// hash returns a mapping's htlhash, or "" if its GNU build ID is all that is known.
//
// OTLP wants a build ID even of code that has no file, such as a built-in module. That gets the hash of its name, which
// matches no file. The kernel's own ID would not do, since receivers merge the mappings that share an ID and a range.
func (c code) hash(m *profile.Mapping) string {
	if hash := c.binaries[fileKey{m.File, m.BuildID}].Hash; hash != "" || m.BuildID != "" {
		return hash
	}
	name := m.File
	if m.Start >= schema.KernelSpace {
		name += c.kernelID
	}
	return elffile.HeadTailHash([]byte(name))
}

// These match Rust's two manglings, and the kinds of code that V8 names in a perf map or jitdump.
var (
	rustSymbol = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(_R\d*[CMXYNI]\w*C|_ZN.*17h[0-9a-f]{16}E)`) })
	v8Symbol   = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(JS|LazyCompile|Function|Script|Eval|Builtin|BytecodeHandler|RegExp):[^:]`)
	})
)

// frameType returns the most precise value of profile.frame.type that is known to be true.
func (c code) frameType(location *profile.Location) string {
	var function profile.Function
	if lines := location.Line; len(lines) > 0 && lines[len(lines)-1].Function != nil {
		function = *lines[len(lines)-1].Function
	}
	m := location.Mapping
	if m == nil {
		// A marker that joins two stacks has no type of its own. It stands for something that the kernel did.
		if location.Address >= schema.KernelSpace || function.Name == schema.WokenBy || function.Name == schema.HeldBy || schema.IsHandOver(function.Name) {
			return "kernel"
		}
		return "native"
	}
	binary, isGenerated := c.binaries[fileKey{m.File, m.BuildID}], m.File == schema.MappingGenerated
	switch {
	case location.Address >= schema.KernelSpace:
		return "kernel"
	case m.File == schema.MappingPython, isGenerated && strings.HasPrefix(function.Name, "py::"):
		return "cpython"
	case m.File == schema.MappingJava:
		return "jvm"
	case isGenerated && v8Symbol().MatchString(function.Name):
		return "v8js"
	case binary.GoStart <= location.Address && location.Address < binary.GoEnd:
		return "go"
	case rustSymbol().MatchString(function.SystemName):
		return "rust"
	}
	return "native"
}
