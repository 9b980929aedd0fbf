package modules

import (
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/symtab/kernel/srcindex"
)

// generateKernel makes a seeded source tree, and a kernel that has two thirds of its folders.
// As in a real one, some names are in several files, and some come from macros and so are not indexed.
func generateKernel(t *testing.T) (*srcindex.Index, knownKernel) {
	random := rand.New(rand.NewPCG(1, 0))
	release := srcindex.Release{Version: "1", Files: map[string]srcindex.SourceFile{}, Modules: map[string]string{}}
	var k knownKernel
	for n := range 240 {
		name := fmt.Sprintf("part%d", n)
		dir := path.Join([...]string{"kernel", "mm", "fs", "crypto", "drivers", "net"}[n/40], name)
		object, module, built := path.Join(dir, name), "", n%3 != 0
		if n%2 == 0 {
			module, release.Modules[object] = name, ""
		}
		if built && module != "" {
			k.builtin = append(k.builtin, object)
		}
		for file := range 1 + random.IntN(4) {
			source := srcindex.SourceFile{Objects: []string{object}, LinkOrder: 1}
			for i := range 5 + random.IntN(40) {
				function, kind := fmt.Sprintf("%s_file%d_f%d", name, file, i), random.IntN(100)
				if kind < 6 {
					function = fmt.Sprintf("common%d", random.IntN(200))
				}
				if kind < 96 {
					source.Functions = append(source.Functions, function)
				}
				if built {
					k.text = append(k.text, knownFunction{name: function, modules: module, size: 64})
				}
			}
			release.Files[fmt.Sprintf("%s/file%d.c", dir, file)] = source
		}
	}
	data, err := srcindex.Encode([]srcindex.Release{release})
	if err != nil {
		t.Fatal(err)
	}
	return srcindex.Open(data), k
}

func TestReorderedKernels(t *testing.T) {
	index, listed := generateKernel(t)
	for _, k := range []knownKernel{listed, {text: listed.text}} {
		for _, p := range pickers {
			for _, percent := range []int{1, 5, 20} {
				var moved, rest score
				for seed := range uint64(6) {
					r := reordering{percent: percent, place: float64(seed%3) / 2, pick: p.pick, padded: seed%2 == 0, seed: seed}
					scoreReordered(t, index, k, r, &moved, &rest)
				}
				name := fmt.Sprintf("%s, %d%% moved, %d in modules.builtin", p.name, percent, len(k.builtin))
				if moved.precision() < 99.5 || moved.recall() < 85 {
					t.Errorf("%s: the moved have precision %.2f%% and recall %.2f%%", name, moved.precision(), moved.recall())
				}
				if rest.precision() < 99.5 || rest.recall() < 99 {
					t.Errorf("%s: the rest have precision %.2f%% and recall %.2f%%", name, rest.precision(), rest.recall())
				}
			}
		}
	}
}

// Sections such as .sched.text each take a few functions from all over the kernel, in link order.
func TestSmallSectionsAreInOrder(t *testing.T) {
	index, k := generateKernel(t)
	text := k.text
	for section := range 8 {
		for i := section; i < len(k.text); i += len(k.text) / 5 {
			text = append(text, knownFunction{name: k.text[i].name + ".cold", size: 64})
		}
	}
	functions, _ := link(t, text, nil, false)
	if i := slices.Index(findUnordered(classifySteps(index, gatherEvidence(index, functions))), true); i >= 0 {
		t.Errorf("%s is out of order", functions[i].Name)
	}
}

// By its position the first init_once is in fs/foo/inode.c, but that file has its own copy further on.
func TestSecondCopyGetsNoModule(t *testing.T) {
	functions := layOut(t, strings.Fields("foo_mount init_once strlen strcmp vfs_open vfs_close foo_get init_once foo_put"))
	m := Infer(testIndex(t), functions, nil).Map()
	if got := m.At(functions[1].Addr); got != nil {
		t.Errorf("the first copy is in %v", got)
	}
	if got := m.At(functions[7].Addr); !slices.Equal(got, []string{"foo"}) {
		t.Errorf("the second copy is in %v, want foo", got)
	}
}

func TestDebugFileDecidesWhenReordered(t *testing.T) {
	index, k := generateKernel(t)
	text := reordering{percent: 5, pick: pickOne}.apply(k.text)
	functions, addresses := link(t, text, nil, false)
	units := slices.Repeat([]string{"fs/part82/file0.c"}, len(functions))
	m := FromDWARF(index, functions, units, k.builtin).Map()
	for i, addr := range addresses {
		if got := m.At(addr); !slices.Equal(got, []string{"part82"}) {
			t.Fatalf("%s is in %v, want part82", text[i].name, got)
		}
	}
}
