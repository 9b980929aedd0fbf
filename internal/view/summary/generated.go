package summary

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/schema"
)

// generator is a runtime that makes code. It is known by how the names of its files or its processes begin.
type generator struct{ prefixes, advice string }

// The first that matches counts, so a library comes before the programs that may load it. The last matches anything.
var generators = []generator{
	{"libj9 libomr", "run OpenJ9 with -Xjit:perfTool"},
	{"libjvm. java", "use HotSpot 11 or later and leave out --no-runtimes, or run java with -XX:+PreserveFramePointer and then jcmd PID Compiler.perfmap"},
	{"libcoreclr. libclrjit. dotnet", "run .NET with DOTNET_PerfMapEnabled=1"},
	{"libnode. node", "run node with --perf-basic-prof, or with --perf-prof for lines too"},
	{"deno", "run deno with --v8-flags=--perf-basic-prof"},
	{"chrom electron", "run it with --no-sandbox --js-flags=--perf-basic-prof"},
	{"beam.", "run erl with +JPperf true"},
	{"libluajit luajit", "use a LuaJIT that was built with -DLUAJIT_USE_PERFTOOLS"},
	{"libwasmtime wasmtime", "run wasmtime with --profile=jitdump"},
	{"libjulia julia", "run julia with ENABLE_JITPROFILING=1"},
	{"libruby ruby", "run ruby with --yjit-perf"},
	{"libphp php", "run php with -d opcache.jit_debug=0x10"},
	{"libmono mono", "run mono with --jitmap"},
	{"postgres", "start PostgreSQL with jit_profiling_support=on"},
	{"qemu-", "run QEMU with -perfmap"},
	{"", "have its runtime write /tmp/perf-PID.map or a jitdump"},
}

// describeNamelessCode says what would name the generated code of each runtime that has at least 1% of a profile.
func describeNamelessCode(p *profile.Profile) (lines []string) {
	if !slices.ContainsFunc(p.Location, isNameless) {
		return nil
	}
	value := max(slices.IndexFunc(p.SampleType, func(t *profile.ValueType) bool { return t.Type == p.DefaultSampleType }), 0)
	weights, total, known := make([]int64, len(generators)), int64(0), map[string]int{}
	rank := func(name string) int {
		if _, ok := known[name]; !ok {
			known[name] = generatorOf(filepath.Base(name))
		}
		return known[name]
	}
	for _, sample := range p.Sample {
		total += sample.Value[value]
		if !slices.ContainsFunc(sample.Location, isNameless) {
			continue
		}
		first := rank(strings.Join(sample.Label[schema.LabelComm], ""))
		for _, l := range sample.Location {
			if l.Mapping != nil {
				first = min(first, rank(l.Mapping.File))
			}
		}
		weights[first] += sample.Value[value]
	}
	for i, weight := range weights {
		if share := 100 * float64(weight) / float64(total); share >= 1 {
			lines = append(lines, fmt.Sprintf("Generated code with no names is in %.0f%% of the profile; %s.", share, generators[i].advice))
		}
	}
	return lines
}

func isNameless(l *profile.Location) bool {
	return len(l.Line) == 1 && strings.HasPrefix(l.Line[0].Function.Name, schema.MappingGenerated+"+0x")
}

func generatorOf(name string) int {
	for i, g := range generators {
		if text.HasAnyPrefix(name, strings.Fields(g.prefixes)...) {
			return i
		}
	}
	return len(generators) - 1
}
