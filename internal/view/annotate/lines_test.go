package annotate

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/schema"
)

func TestARuntimesFunctionIsShownByLine(t *testing.T) {
	python, java, evaluator := &profile.Mapping{File: schema.MappingPython}, &profile.Mapping{File: schema.MappingJava}, &profile.Mapping{File: "/bin/python3"}
	r, dir := newRecording(), t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "a.py"), []byte("def save():\n  x = 1\n  write(x)\n"), 0o600))
	in := func(m *profile.Mapping, name, inlined string) frame {
		return frame{mapping: m, inlined: inlined, extent: schema.Function{SystemName: name}}
	}
	// The numbers are those of the stack's lines, leaf first.
	add := func(samples int64, file string, numbers []int64, frames ...frame) {
		for _, location := range r.add(samples, frames...).Location {
			for i := range location.Line {
				location.Line[i].Line, location.Line[i].Function.Filename, numbers = numbers[0], file, numbers[1:]
			}
		}
	}
	save, evaluate := in(python, "save", ""), in(evaluator, "_PyEval_EvalFrameDefault", "")
	add(3, "/app/a.py", []int64{0, 2, 0}, in(evaluator, "PyNumber_Add", ""), save, evaluate)
	add(1, "/app/a.py", []int64{3, 0}, save, evaluate)
	add(4, "/app/a.py", []int64{0, 3, 0}, kernelFrame("ksys_write", 8), save, evaluate)
	add(1, "/other/b.py", []int64{3, 0}, save, evaluate)
	add(1, "A.java", []int64{7, 20}, in(java, "A.outer", "A.inner"))
	add(3, "A.java", []int64{8}, in(java, "A.inner", ""))

	expect(t, r.text(t, query{name: "save", sources: Sources{Dirs: []string{dir}}}),
		`^self 4.00 ms .* hottest a.py:2 75.0%, a.py:3 25.0%$`, `^75.0% 2 x = 1\n25.0% 50.0% 3 write\(x\)$`, `^in /other/b.py`, `!No code|OFFSET`)
	expect(t, r.text(t, query{name: "A.inner"}), `^25.0% 7\n75.0% 8$`, `--source-dir`)
	expect(t, r.text(t, query{name: "A.outer"}), `^self 0 `, `^100.0% 20$`)
	expect(t, r.text(t, query{name: "PyNumber_Add"}), `^self 3.00 ms`)
}
