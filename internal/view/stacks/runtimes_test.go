package stacks_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
)

// profileOf has one stack of BINARY:FUNCTION, leaf first.
func profileOf(stack string) *profile.Profile {
	p := &profile.Profile{SampleType: []*profile.ValueType{{Type: schema.TypeCPU, Unit: "nanoseconds"}}}
	mappings := map[string]*profile.Mapping{}
	for i, frame := range strings.Fields(stack) {
		file, name, _ := strings.Cut(frame, ":")
		if mappings[file] == nil {
			mappings[file] = &profile.Mapping{ID: uint64(i + 1), File: file}
			p.Mapping = append(p.Mapping, mappings[file])
		}
		p.Function = append(p.Function, &profile.Function{ID: uint64(i + 1), Name: name})
		p.Location = append(p.Location, &profile.Location{ID: uint64(i + 1), Mapping: mappings[file], Line: []profile.Line{{Function: p.Function[i]}}})
	}
	p.Sample = []*profile.Sample{{Location: p.Location, Value: []int64{1}}}
	return p
}

func TestInterpreterIsFoldedAway(t *testing.T) {
	const script = "libc.so.6:write /bin/python3.12:os_write [python]:save /bin/python3.12:_PyEval_EvalFrameDefault zlib.so:callback"
	for _, c := range []struct{ stack, keep, want string }{
		{script, "", "write save callback"},
		{script, stacks.NativeFrames, "write os_write save _PyEval_EvalFrameDefault callback"},
		{"libpython3.9.so.1.0:Py_Initialize app:main", "", "Py_Initialize main"},
		{"[python]:save python3:Py_BytesMain libc.so.6:__libc_start_main python3:_start", "", "save __libc_start_main _start"},
		{"[python]:handle app:_PyEval_EvalFrameDefault app:PyObject_Call lib.so:PyLike app:main", "", "handle PyLike main"},
		{"[python]:handle app:_PyEval_EvalFrameDefault app:app+0x1f0 lib.so:lib.so+0x10 app:serve", "", "handle lib.so+0x10 serve"},
		{"app:list_sort [python]:handle app:_PyEval_EvalFrameDefault app:Py_BytesMain app:_start", "", "handle _start"},
		{"[python]:inner [python]:outer python3:evaluator python3:main", string(stacks.ByAddress), "evaluator inner outer main"},
	} {
		set, err := stacks.FromKeeping(func(label string) bool { return label == c.keep }, profileOf(c.stack))
		if err != nil {
			t.Fatal(err)
		}
		var names []string
		for _, frame := range set.Stacks[0].Frames {
			names = append(names, frame.Name)
		}
		if got := strings.Join(names, " "); got != c.want {
			t.Errorf("%s, keeping %q, is %s; want %s", c.stack, c.keep, got, c.want)
		}
	}
}

func TestFocusOnAFoldedFunctionNamesTheFlag(t *testing.T) {
	for stack, want := range map[string]bool{"[python]:save python3:PyEval": true, "app:main": false} {
		set, err := stacks.From(profileOf(stack))
		if err != nil {
			t.Fatal(err)
		}
		filter := stacks.Filter{Focus: []*regexp.Regexp{regexp.MustCompile("PyEval")}}
		if _, err = filter.Check(set); err == nil || strings.Contains(err.Error(), "--native") != want {
			t.Errorf("%s: %v", stack, err)
		}
	}
}
