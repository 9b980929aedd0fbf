package outfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
)

func contents(s string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, s)
		return err
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectOnly(t *testing.T, path, want string) {
	t.Helper()
	if got, _ := os.ReadFile(path); string(got) != want {
		t.Errorf("the file holds %q, want %q", got, want)
	}
	if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestFailureKeepsTheOldFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	must(t, Write(path, contents("old")))
	err := Write(path, func(w io.Writer) error {
		must(t, contents(strings.Repeat("x", 1<<20))(w))
		expectOnly(t, path, "old")
		return errors.New("broken")
	})
	if err == nil {
		t.Error("the failure was not reported")
	}
	expectOnly(t, path, "old")
	must(t, Write(path, contents("new")))
	expectOnly(t, path, "new")
}

func TestFullDisk(t *testing.T) {
	testenv.NeedRoot(t)
	dir := t.TempDir()
	must(t, syscall.Mount("small", dir, "tmpfs", 0, "size=64k"))
	defer func() { must(t, syscall.Unmount(dir, 0)) }()
	path := filepath.Join(dir, "out")
	must(t, Write(path, contents("old")))
	err := Write(path, contents(strings.Repeat("x", 1<<20)))
	if err == nil || !strings.Contains(err.Error(), "no space left") || !strings.Contains(err.Error(), "unchanged") {
		t.Errorf("got %v", err)
	}
	expectOnly(t, path, "old")
}

func TestUnwritablePlacesAreFoundAtOnce(t *testing.T) {
	dir := t.TempDir()
	for path, want := range map[string]string{dir + "/no/out": "does not exist", dir: "is a directory", dir + "/": "is a directory"} {
		if _, err := Create(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Create(%q): %v, want %q", path, err, want)
		}
	}
	must(t, Write("/dev/null", contents("gone")))
}

func TestLinks(t *testing.T) {
	testenv.NeedRoot(t)
	precious := filepath.Join(t.TempDir(), "precious")
	dir := t.TempDir()
	must(t, os.Symlink(precious, dir+"/own"))
	must(t, Write(dir+"/own", contents("mine")))

	for link, target := range map[string]string{"/file": precious, "/folder": filepath.Dir(precious)} {
		must(t, os.Symlink(target, dir+link))
		must(t, os.Lchown(dir+link, 4242, 4242))
	}
	for _, path := range []string{"/file", "/folder/precious"} {
		if err := Write(dir+path, contents("theirs")); err == nil || !strings.Contains(err.Error(), "another user") {
			t.Errorf("writing %s: %v", path, err)
		}
	}
	expectOnly(t, precious, "mine")
}

func TestResultsBelongToWhoRanSudo(t *testing.T) {
	testenv.NeedRoot(t)
	t.Setenv("SUDO_UID", "4242")
	t.Setenv("SUDO_GID", "4243")
	dir := t.TempDir() + "/a/b"
	must(t, Mkdir(dir))
	must(t, Write(dir+"/out", contents("x")))
	for _, path := range []string{dir, dir + "/out"} {
		var stat syscall.Stat_t
		must(t, syscall.Stat(path, &stat))
		if stat.Uid != 4242 || stat.Gid != 4243 {
			t.Errorf("%s belongs to %d:%d", path, stat.Uid, stat.Gid)
		}
	}
}
