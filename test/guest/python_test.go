//go:build guest

package guest

import (
	"path/filepath"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/test/harness"
)

const pythonScript = "python"

var pythonChecks = []check{
	{"Python on the CPU", func(t *testing.T, r results) {
		r.profile(t, "python").Matching(`;spin(;|$)`).ExpectMostly(t, `^_start;.*;<module>;.*;through_c(;[^;]+){3,};größe;spin(;|$)`, 0.95)
	}},
	{"Python that was already waiting", func(t *testing.T, r results) {
		r.profile(t, "python-waits").By(schema.TypeOffCPU).Matching(`;asleep;`).ExpectMostly(t, `^_start;.*;<module>;.*asleep;.*nanosleep`, 1)
	}},
}

// addPython adds the least of Debian's Python that runs a script.
func addPython(t *testing.T, arch, root string) {
	for _, name := range []string{`python3\.11-minimal`, `libpython3\.11-minimal`, "libc6", "zlib1g", "libexpat1"} {
		testenv.Run(t, "cp", "-a", unpack(t, "bookworm", arch, name)+"/.", root)
	}
	testenv.Run(t, "ln", "-s", "/usr/bin/python3.11", root+"/bin/")
	harness.Copy(t, filepath.Join(harness.Root(), "test/workloads/stacks.py"), root+"/stacks.py")
}
