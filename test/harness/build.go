// Package harness builds kprof and the workloads for tests and benchmarks, and asks questions of profiles.
package harness

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
)

var (
	buildDir string
	building sync.Map // a mutex for each output
)

// Main runs a package's tests, and removes what they built.
func Main(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "kprof-test"); err == nil {
		err = os.Chmod(buildDir, 0o755) // some tests run as another user
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	status := m.Run()
	os.RemoveAll(buildDir)
	os.Exit(status)
}

// Root returns the project's top folder.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// once runs a command that writes a file of that name, unless the same one has been run.
func once(t testing.TB, name string, env []string, tool string, args func(output string) []string) string {
	t.Helper()
	dir := filepath.Join(buildDir, fmt.Sprintf("%.4x", sha256.Sum256(fmt.Append(nil, env, tool, args("")))))
	output := filepath.Join(dir, name)
	entry, _ := building.LoadOrStore(output, new(sync.Mutex))
	mutex := entry.(*sync.Mutex)
	mutex.Lock()
	defer mutex.Unlock()
	if _, err := os.Stat(output); err == nil {
		return output
	}
	Must(t, os.MkdirAll(dir, 0o755))
	cmd := exec.Command(testenv.Tool(t, tool), args(output)...)
	cmd.Dir, cmd.Env = Root(), append(os.Environ(), env...)
	if messages, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, messages)
	}
	return output
}

// Go builds a main package of the project for an architecture.
func Go(t testing.TB, arch, pkg string, flags ...string) string {
	t.Helper()
	cgo := "CGO_ENABLED=0"
	if slices.Contains(flags, "-race") {
		cgo = "CGO_ENABLED=1" // the race detector's runtime needs it
	}
	return once(t, filepath.Base(pkg), []string{"GOARCH=" + arch, cgo}, "go", func(output string) []string {
		return append(append([]string{"build", "-buildvcs=false", "-o", output}, flags...), pkg)
	})
}

// Kprof builds the product, with the race detector if the test itself was built with it.
func Kprof(t testing.TB) string {
	t.Helper()
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return Go(t, runtime.GOARCH, "./cmd/kprof", "-race")
	}
	return Go(t, runtime.GOARCH, "./cmd/kprof")
}

// Workload compiles a file of test/workloads as distributions do: optimized, with no frame pointers.
func Workload(t testing.TB, source string, flags ...string) string {
	t.Helper()
	return Compile(t, "gcc", source, flags...)
}

// Compile is Workload with another compiler.
func Compile(t testing.TB, compiler, source string, flags ...string) string {
	t.Helper()
	return once(t, strings.TrimSuffix(source, filepath.Ext(source)), nil, compiler, func(output string) []string {
		return append([]string{"-O2", "-fomit-frame-pointer", "-pthread", "-o", output, "test/workloads/" + source}, flags...)
	})
}

// Copy copies a program, and returns the copy's path.
func Copy(t testing.TB, from, to string) string {
	t.Helper()
	Must(t, os.MkdirAll(filepath.Dir(to), 0o755))
	// A child that another test forks meanwhile would hold a file that this process wrote, and make it busy.
	testenv.Run(t, "cp", from, to)
	return to
}

// Must stops the test at an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
