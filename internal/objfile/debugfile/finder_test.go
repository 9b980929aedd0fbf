package debugfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/objfile/elffile"
)

const (
	testID  = "ab0123456789cdef0123"
	otherID = "cd0123456789cdef0123"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// build returns a stripped program that links to its debug file, which lies in another folder. id may be "".
func build(t *testing.T, id string) (program *elffile.File, debug string) {
	t.Helper()
	path, debug := filepath.Join(t.TempDir(), "program"), filepath.Join(t.TempDir(), "program.debug")
	check(t, os.WriteFile(path+".c", []byte("int main(void) { return 0; }"), 0o644))
	style := "none"
	if id != "" {
		style = "0x" + id
	}
	testenv.Run(t, "gcc", "-g", "-Wl,--build-id="+style, "-o", path, path+".c")
	testenv.Run(t, "objcopy", "--only-keep-debug", path, debug)
	testenv.Run(t, "objcopy", "--strip-all", "--add-gnu-debuglink="+debug, path)
	program, err := elffile.Open(path)
	check(t, err)
	return program, debug
}

func install(t *testing.T, from, to string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(to), 0o755))
	check(t, os.Rename(from, to))
}

// find returns the name of the debug file that a Finder picks, or "", and its warnings.
func find(program *elffile.File, root *os.File, dirs ...string) (name, warnings string) {
	finder := Finder{Dirs: dirs, Warn: func(format string, args ...any) { warnings += fmt.Sprintf(format, args...) }}
	if debug := finder.For(program, root); debug != nil {
		name = debug.Name
	}
	return name, warnings
}

func TestSearchPlaces(t *testing.T) {
	program, debug := build(t, testID)
	dir, beside := t.TempDir(), filepath.Dir(program.Name)
	if name, warnings := find(program, nil, dir); name != "" || warnings != "" {
		t.Errorf("with no debug file, got %q and %q", name, warnings)
	}
	for _, place := range []string{
		dir + "/.build-id/ab/" + testID[2:] + ".debug", beside + "/program.debug", beside + "/.debug/program.debug",
		dir + beside + "/program.debug", dir + "/program.debug",
	} {
		install(t, debug, place)
		debug = place
		if name, warnings := find(program, nil, dir); name != place || warnings != "" {
			t.Errorf("got %q and %q, want %s", name, warnings, place)
		}
	}
}

func TestSearchInsideAContainer(t *testing.T) {
	program, debug := build(t, testID)
	dir, inside := t.TempDir(), SystemDir+"/.build-id/ab/"+testID[2:]+".debug"
	install(t, debug, dir+inside)
	root, err := os.Open(dir)
	check(t, err)
	defer root.Close()
	if name, warnings := find(program, root); name != inside {
		t.Errorf("got %q and %q", name, warnings)
	}
}

func TestAnotherBuildIsRefused(t *testing.T) {
	// With no build ID, the debug link's checksum decides.
	for _, id := range []string{testID, ""} {
		program, debug := build(t, id)
		_, other := build(t, otherID)
		install(t, other, program.Name+".debug")
		if name, warnings := find(program, nil); name != "" || !strings.Contains(warnings, "of another build") {
			t.Errorf("ID %q, another build's file: got %q and %q", id, name, warnings)
		}
		install(t, debug, program.Name+".debug")
		if name, warnings := find(program, nil); name == "" {
			t.Errorf("ID %q, its own file: got %q", id, warnings)
		}
	}
}

func TestAnotherOwnersFileIsRefused(t *testing.T) {
	testenv.NeedRoot(t)
	program, debug := build(t, testID)
	install(t, debug, program.Name+".debug")
	check(t, os.Chown(program.Name+".debug", 65534, 65534))
	if name, warnings := find(program, nil); name != "" || !strings.Contains(warnings, "another owner") {
		t.Errorf("got %q and %q", name, warnings)
	}
}
