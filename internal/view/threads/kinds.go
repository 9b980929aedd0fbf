package threads

import (
	"maps"
	"slices"

	"github.com/kprof/kprof/internal/formats/firefox"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
)

// The categories, in the order of newKinds.
const (
	other = iota
	userCode
	runtimeCode
	coreKernel
	builtin
	loadable
	anyModule
	bpf
	guest
	waiting
)

// kinds gives each kind of module a category, and so a colour. Each module is a subcategory of its kind.
type kinds struct {
	categories []firefox.Category
	ofModules  map[string]firefox.Frame
}

func newKinds(set *stacks.Set) *kinds {
	k := &kinds{ofModules: map[string]firefox.Frame{}}
	for _, c := range [][2]string{
		{"Other", "grey"}, {"User code", "yellow"}, {"Python or Java", "blue"}, {"Core kernel", "orange"}, {"Built-in module", "green"},
		{"Loadable module", "purple"}, {"Module", "magenta"}, {"BPF", "red"}, {"Virtual machine", "brown"}, {"Waiting", "lightblue"},
	} {
		k.categories = append(k.categories, firefox.Category{Name: c[0], Colour: c[1], Subcategories: []string{"Other"}})
	}
	ofKinds := map[string]int{
		schema.KindUser: userCode, schema.KindCore: coreKernel, schema.KindBuiltin: builtin, schema.KindLoadable: loadable,
		schema.KindBPF: bpf, schema.KindGuest: guest,
	}
	for _, name := range slices.Sorted(maps.Keys(set.Modules)) {
		category, known := ofKinds[set.Modules[name].Kind]
		if !known {
			category = anyModule
		}
		frame := firefox.Frame{Category: category}
		// Some releases of the Firefox Profiler keep a subcategory in one byte.
		if names := &k.categories[category].Subcategories; builtin <= category && category <= anyModule && len(*names) < 256 {
			frame.Subcategory, *names = len(*names), append(*names, name)
		}
		k.ofModules[name] = frame
	}
	return k
}

func (k *kinds) frameOf(function stacks.Function) firefox.Frame {
	if function.Module == "" {
		return firefox.Frame{Name: function.Name, Category: other}
	}
	frame := k.ofModules[function.Module]
	frame.Name, frame.Library = function.Name, function.Home()
	if schema.IsRuntimeMapping(function.Binary) {
		frame.Category = runtimeCode
	}
	return frame
}
