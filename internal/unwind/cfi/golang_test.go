package cfi

import (
	"debug/elf"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/objfile/gopcln"
	"github.com/kprof/kprof/internal/unwind"
)

func TestMorestackLeadsToTheGoroutine(t *testing.T) {
	dir := t.TempDir()
	source, program := filepath.Join(dir, "main.go"), filepath.Join(dir, "main")
	must(0, os.WriteFile(source, []byte("package main\nfunc main() {}\n"), 0o644))
	var found []unwind.SimpleRule
	for _, arch := range []string{"amd64", "arm64"} {
		testenv.Run(t, "env", "GOARCH="+arch, "CGO_ENABLED=0", "go", "build", "-o", program+arch, source)
		file := must(elffile.Open(program + arch))
		table, symbols := NewTable(file, gopcln.New(file), nil), must(must(elf.Open(program+arch)).Symbols())
		morestack := symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == "runtime.morestack.abi0" })]
		rules := make([]unwind.SimpleRule, morestack.Size)
		table.SimpleRules(morestack.Value, rules)
		at := slices.IndexFunc(rules, func(r unwind.SimpleRule) bool { return r.Kind == unwind.Goroutine })
		if at < 0 || slices.ContainsFunc(rules, func(r unwind.SimpleRule) bool { return r.Kind == unwind.FrameRecord }) {
			t.Fatalf("on %s, morestack has the rules %+v", arch, slices.Compact(rules))
		}
		found = append(found, rules[at])
	}
	// The runtime's structures are laid out alike on both, and their offsets were read from different code.
	if found[0] != found[1] {
		t.Errorf("the rules differ: %+v", found)
	}
}
