package cgroup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/base/testenv"
)

func TestResolverFindsAnEmptyCgroupByID(t *testing.T) {
	testenv.NeedRoot(t)
	if Mount() == "" {
		testenv.Missing(t, "cgroup v2")
	}
	dir, err := os.MkdirTemp(Mount(), "kprof-test-*.service") //nolint:usetesting // it must be a cgroup
	if err != nil {
		t.Fatal(err)
	}
	defer os.Remove(dir)
	var stat unix.Stat_t
	if err := unix.Stat(dir, &stat); err != nil {
		t.Fatal(err)
	}

	name, r := filepath.Base(dir), NewResolver()
	info := r.Lookup(stat.Ino, 0, 0)
	if *info != (Info{Path: "/" + name, SystemdUnit: name}) {
		t.Errorf("found %+v for %s", info, dir)
	}
	if !r.Holds(dir, info) || !r.Holds(Mount(), info) || r.Holds(strings.TrimSuffix(dir, "ice"), info) {
		t.Error("a cgroup is held by itself and its parents, and not by a name that starts alike")
	}
	for _, given := range []string{dir, "/" + name, name} {
		if found, err := Dir(given); found != dir || err != nil {
			t.Errorf("Dir(%s) = %s, %v", given, found, err)
		}
	}
	// This thread is in another cgroup, which must not stand in for one that is gone.
	if gone := r.Lookup(1<<60, uint32(os.Getpid()), 0); *gone != (Info{}) || r.Holds(Mount(), gone) {
		t.Errorf("found %+v for an ID that no cgroup has", gone)
	}
}

func TestDirRefusesAnOrdinaryFolder(t *testing.T) {
	if dir, err := Dir(t.TempDir()); err == nil {
		t.Errorf("took %s for a cgroup", dir)
	}
}
