package cfi

import (
	"bytes"
	"debug/elf"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/unwind"
	"github.com/kprof/kprof/internal/unwind/cfi/cfitest"
)

var update = flag.Bool("update", false, "rewrite the golden files")

type fixture struct {
	image   []byte
	walker  unwind.Walker
	records []cfitest.Stack
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func load(arch string) fixture {
	r := cfitest.Load(arch)
	return fixture{r.Image, r.Walker, r.Stacks}
}

func tableOf(file *elffile.File) *Table {
	return NewTable(file, nil, func() *elffile.File { return nil })
}

func (f fixture) walk(table *Table, r cfitest.Stack) ([]unwind.Frame, unwind.Outcome) {
	var frames []unwind.Frame
	count, outcome := f.walker.Walk(r.Registers, r.Stack, func(frame unwind.Frame) (unwind.Site, bool) {
		site, _ := table.Site(frame)
		frames = append(frames, frame)
		return site, table.file.SegmentAt(frame.Instruction()) != nil
	}, unwind.MaxFrames)
	return frames[:count], outcome
}

func forEachArch(t *testing.T, test func(*testing.T, string, fixture, *Table)) {
	for _, arch := range []string{"amd64", "arm64"} {
		t.Run(arch, func(t *testing.T) {
			f := load(arch)
			test(t, arch, f, tableOf(must(elffile.Parse(arch, f.image))))
		})
	}
}

// The records are at nearly every instruction, so prologues, epilogues and the signal's return are all there.
func TestReplay(t *testing.T) {
	chain := regexp.MustCompile(`^_start run( call_kernel( sigreturn( handler( sized_frame( saves_registers( leaf)?)?)?)?)?)?$`)
	forEachArch(t, func(t *testing.T, arch string, f fixture, table *Table) {
		symbols := must(must(elf.NewFile(bytes.NewReader(f.image))).Symbols())
		var got strings.Builder
		for _, r := range f.records {
			frames, outcome := f.walk(table, r)
			var names []string
			for _, frame := range slices.Backward(frames) {
				at := slices.IndexFunc(symbols, func(s elf.Symbol) bool {
					return frame.Instruction()-s.Value < s.Size || s.Name == "sigreturn" && frame.Address == s.Value
				})
				names = append(names, symbols[at].Name)
				fmt.Fprintf(&got, "%s+%#x ", symbols[at].Name, frame.Address-symbols[at].Value)
			}
			fmt.Fprintf(&got, "(%v)\n", outcome)
			if path := strings.Join(names, " "); outcome != unwind.Complete || !chain.MatchString(path) {
				t.Errorf("at %#x: %s (%v)", r.Registers.PC, path, outcome)
			}
		}
		golden := "testdata/" + arch + ".golden"
		if *update {
			must(0, os.WriteFile(golden, []byte(got.String()), 0o644))
		}
		if diff := cmp.Diff(string(must(os.ReadFile(golden))), got.String()); diff != "" {
			t.Error(diff)
		}
	})
}

func TestShortCopyGivesAPrefix(t *testing.T) {
	forEachArch(t, func(t *testing.T, _ string, f fixture, table *Table) {
		for _, r := range f.records {
			complete, _ := f.walk(table, r)
			for all := r.Stack.Bytes; len(r.Stack.Bytes) > 0; r.Stack.Bytes = all[:len(r.Stack.Bytes)/2] {
				frames, outcome := f.walk(table, r)
				if !slices.Equal(frames, complete[:min(len(frames), len(complete))]) || (outcome == unwind.Complete) != (len(frames) == len(complete)) {
					t.Fatalf("%d bytes give %v (%v), and all give %v", len(r.Stack.Bytes), frames, outcome, complete)
				}
			}
		}
	})
}

func TestBlocksHoldTheRulesOfTheirAddresses(t *testing.T) {
	forEachArch(t, func(t *testing.T, _ string, f fixture, table *Table) {
		simple := 0
		for _, r := range f.records {
			frames, _ := f.walk(table, r)
			for _, frame := range frames {
				var rules [256]unwind.SimpleRule
				table.SimpleRules(frame.Instruction()&^255, rules[:])
				if got, want := rules[frame.Instruction()%256], must(table.Site(frame)).Rule.Simplify(table.arch); got != want && got.Kind != unwind.Unknown {
					t.Fatalf("at %v the block has %+v, and the table %+v", frame, got, want)
				} else if got.Kind != unwind.Unknown {
					simple++
				}
			}
		}
		if simple < len(f.records) {
			t.Errorf("only %d rules are simple", simple)
		}
	})
}

func FuzzCallFrames(f *testing.F) {
	fixtures := []fixture{load("amd64"), load("arm64")}
	for i, fix := range fixtures {
		file := must(elffile.Parse("", fix.image))
		f.Add(uint8(i), file.Raw(file.Section(".eh_frame_hdr")), file.Raw(file.Section(".eh_frame")))
	}
	f.Fuzz(func(t *testing.T, which uint8, header, entries []byte) {
		fix := fixtures[which%2]
		file := must(elffile.Parse("", slices.Clone(fix.image)))
		copy(file.Raw(file.Section(".eh_frame_hdr")), header)
		copy(file.Raw(file.Section(".eh_frame")), entries)
		table := tableOf(file)
		if which&2 != 0 {
			table.debugFrame = func() *index {
				return scannedIndex(frameSection{data: entries[:min(len(entries), 512)], isDebug: true})
			}
		}
		for i := int(which) % 16; i < len(fix.records); i += 16 {
			if frames, _ := fix.walk(table, fix.records[i]); len(frames) == 0 || frames[0].Address != fix.records[i].Registers.PC {
				t.Fatalf("the leaf is lost: %v", frames)
			}
		}
		table.SimpleRules(file.Entry&^255, make([]unwind.SimpleRule, 32))
	})
}
