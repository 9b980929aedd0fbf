package otlp

import (
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/schema"
)

func TestFrameTypesArePrecise(t *testing.T) {
	notes := schema.Notes{Binaries: []schema.Binary{{File: "/bin/go", Hash: "600d", GoStart: 0x1000, GoEnd: 0x2000}}}
	c := newCode(&profile.Profile{Comments: notes.Comments()})
	for _, frame := range []struct {
		file    string
		address uint64
		name    string
		want    string
	}{
		{"/bin/go", 0x1800, "main.main", "go"}, {"/bin/go", 0x2800, "sqlite3_step", "native"}, {"/bin/c", 0x1800, "_Reset", "native"},
		{"[python]", 0, "serve", "cpython"}, {"[anon]", 8, "py::serve:/a.py", "cpython"}, {"[java]", 0, "a.B.c", "jvm"},
		{"[anon]", 8, "JS:*spin /a.js:1:2", "v8js"}, {"[anon]", 8, "Function::call", "native"}, {"[anon]", 8, "[anon]+0x8", "native"},
		{"/bin/r", 8, "_ZN4core3fmt5write17h0123456789abcdefE", "rust"}, {"/bin/r", 8, "_RNvCs1234_3app4main", "rust"}, {"/bin/c", 8, "_ZN3app4mainEv", "native"},
		{"[binder]", schema.KernelSpace, "_RNvCs1234_6binder4open", "kernel"},
	} {
		location := &profile.Location{
			Mapping: &profile.Mapping{File: frame.file}, Address: frame.address,
			Line: []profile.Line{{Function: &profile.Function{Name: frame.name, SystemName: frame.name}}},
		}
		if got := c.frameType(location); got != frame.want {
			t.Errorf("%s in %s is %s, want %s", frame.name, frame.file, got, frame.want)
		}
	}
}

func TestNoMappingGetsAnotherFilesHash(t *testing.T) {
	notes := schema.Notes{Binaries: []schema.Binary{{File: "/one", Hash: "01"}, {File: "/two", Hash: "02"}, {File: "/two", Hash: "03"}}}
	seen := map[string]bool{}
	for _, kernelID := range []string{"aa", "bb"} {
		core := &profile.Mapping{File: schema.CoreMapping + "_text", BuildID: kernelID, Start: schema.KernelSpace}
		c := newCode(&profile.Profile{Comments: notes.Comments(), Mapping: []*profile.Mapping{core}})
		expect(t, []string{c.hash(core), c.hash(&profile.Mapping{File: "/one"})}, []string{"", "01"})
		expect(t, len(c.hash(&profile.Mapping{File: "/two"})), 32)
		for name := range strings.FieldsSeq("[ext4] [xfs]") {
			seen[c.hash(&profile.Mapping{File: name, Start: schema.KernelSpace})] = true
		}
	}
	expect(t, len(seen), 4)
}
