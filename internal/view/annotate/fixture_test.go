package annotate

import (
	"cmp"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/objfile/disasm"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab"
	"github.com/kprof/kprof/internal/symtab/code"
	"github.com/kprof/kprof/internal/symtab/kernel"
	"github.com/kprof/kprof/internal/view/stacks"
)

const x86, arm64 = "x86_64-linux-gnu-", "aarch64-linux-gnu-"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// built is testdata/sample.c, compiled.
type built struct {
	*elf.File
	path    string
	mapping *profile.Mapping
	slide   uint64 // what the profile adds to the file's addresses
}

// compile builds a shared library, unless the flags say otherwise.
func compile(t testing.TB, tools, path string, flags ...string) *built {
	t.Helper()
	source, err := filepath.Abs("testdata/sample.c")
	must(t, err)
	if !slices.Contains(flags, "-static") && !slices.Contains(flags, "-r") {
		flags = append(flags, "-shared", "-fpic", "-Wl,-Bsymbolic")
	}
	testenv.Run(t, tools+"gcc", append([]string{"-O2", "-g", "-w", "-nostdlib", "-DSTEP=5", "-Wl,--build-id", "-o", path, source}, flags...)...)
	file, err := elffile.Open(path)
	must(t, err)
	b := &built{path: path, mapping: &profile.Mapping{File: path, BuildID: file.BuildID}}
	b.File, err = elf.Open(path)
	must(t, err)
	t.Cleanup(func() { b.Close() })
	for _, s := range file.Segments {
		if s.Type == elf.PT_LOAD && s.Flags&elf.PF_X != 0 {
			b.mapping.Start, b.mapping.Limit, b.mapping.Offset = s.Vaddr, s.Vaddr+s.Filesz, s.Off
		}
	}
	return b
}

// frame is a location and the extent of its function.
type frame struct {
	mapping *profile.Mapping
	address uint64
	extent  schema.Function
	inlined string
}

// at returns the frames at and after the first instruction of a function that starts with a text.
func (b *built) at(t testing.TB, function, text string) (start, end frame) {
	t.Helper()
	symbols, err := b.Symbols()
	must(t, err)
	symbol := symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == function })]
	section := b.Sections[symbol.Section]
	data, err := section.Data()
	must(t, err)
	extent := schema.Function{Start: symbol.Value + b.slide, Size: symbol.Size, SystemName: function}
	for _, in := range disasm.Decode(b.Machine, data[symbol.Value-section.Addr:][:symbol.Size], extent.Start, nil) {
		if strings.HasPrefix(in.Text, text) {
			return frame{mapping: b.mapping, address: in.Address, extent: extent}, frame{mapping: b.mapping, address: in.End(), extent: extent}
		}
	}
	t.Fatalf("%s has no %s", function, text)
	return
}

var kernelMapping = &profile.Mapping{File: schema.CoreMapping + "_text", Start: 0xffffffff81000000, Limit: 0xffffffff82000000, Offset: 0xffffffff81000000}

// kernelFrame is in a function of 0x100 bytes, of a kernel whose code is nowhere.
func kernelFrame(name string, offset uint64) frame {
	start := kernelMapping.Start + uint64(len(name))<<12
	return frame{mapping: kernelMapping, address: start + offset, extent: schema.Function{Start: start, Size: 0x100, SystemName: name}}
}

func marker(name string) frame { return frame{extent: schema.Function{SystemName: name}} }

// recording builds a profile of this boot, which begins now.
type recording struct {
	*profile.Profile
	notes schema.Notes
}

func newRecording() *recording {
	return &recording{
		Profile: &profile.Profile{
			TimeNanos: time.Now().UnixNano(), DurationNanos: 1e9, DefaultSampleType: "cpu",
			SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}, {Type: "cpu", Unit: "nanoseconds"}, {Type: "off_cpu", Unit: "nanoseconds"}},
		},
		notes: schema.Notes{Metadata: []schema.Property{{Key: schema.KeyBootID, Value: kernel.RunningBootID()}}},
	}
}

// add adds a stack of so many samples of 1 ms, whose leaf comes first.
func (r *recording) add(samples int64, frames ...frame) *profile.Sample {
	sample := &profile.Sample{Value: []int64{samples, samples * 1e6, 0}, Label: map[string][]string{}}
	for _, f := range frames {
		location := &profile.Location{ID: uint64(len(r.Location) + 1), Mapping: f.mapping, Address: f.address}
		for _, symbol := range []string{f.inlined, f.extent.SystemName} {
			if symbol != "" {
				r.Function = append(r.Function, &profile.Function{ID: uint64(len(r.Function) + 1), Name: symtab.FunctionName(symbol), SystemName: symbol})
				location.Line = append(location.Line, profile.Line{Function: r.Function[len(r.Function)-1]})
			}
		}
		if f.mapping != nil && !slices.Contains(r.Mapping, f.mapping) {
			r.Mapping = append(r.Mapping, f.mapping)
		}
		if f.extent.Size != 0 {
			r.notes.Functions = append(r.notes.Functions, f.extent)
		}
		r.Location, sample.Location = append(r.Location, location), append(sample.Location, location)
	}
	r.Sample = append(r.Sample, sample)
	return sample
}

type query struct {
	name, home string
	value      stacks.Value
	code       code.Options
	sources    Sources
}

func (r *recording) annotate(t testing.TB, q query) (*Listing, error) {
	t.Helper()
	r.Comments, q.code.Warn = r.notes.Comments(), t.Logf
	finder, err := code.NewFinder(q.code)
	if err != nil {
		return nil, err
	}
	search, builder := NewSearch(q.name), stacks.NewBuilder()
	builder.Tagger, builder.TagsLines = search.Tagger, search.FoundLines
	must(t, builder.Add(r.Profile))
	listing := &Listing{Set: builder.Set(), Value: cmp.Or(q.value, stacks.CPU)}
	listing.Functions, err = search.Weigh(listing.Set, listing.Value, q.home)
	for _, function := range listing.Functions {
		function.Disassemble(finder, &q.sources)
	}
	return listing, err
}

// text returns the listing with single spaces.
func (r *recording) text(t testing.TB, q query) string {
	t.Helper()
	listing, err := r.annotate(t, q)
	if err != nil {
		return fmt.Sprint("error: ", err)
	}
	var out, lines strings.Builder
	must(t, listing.Write(&out, Style{Around: -1}))
	for line := range strings.Lines(out.String()) {
		fmt.Fprintln(&lines, strings.Join(strings.Fields(line), " "))
	}
	return lines.String()
}

func copyFile(t testing.TB, from, to string) {
	t.Helper()
	data, err := os.ReadFile(from)
	must(t, err)
	must(t, os.WriteFile(to, data, 0o600))
}
