package bootcache

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
)

func save(e Entry, index string) {
	e.Save(func(func([]byte) Part) []byte { return []byte(index) })
}

func find(e Entry) string {
	file := e.Open()
	if file == nil {
		return ""
	}
	defer file.Close()
	return string(file.Index)
}

func useFolder(t *testing.T) string {
	testenv.NeedRoot(t)
	folder := filepath.Join(t.TempDir(), "cache")
	t.Setenv(Variable, folder)
	return folder
}

func TestEntryIsFoundOnlyWithItsInputs(t *testing.T) {
	folder := useFolder(t)
	save(For("name", "a", "b"), "first")
	if got, other := find(For("name", "a", "b")), find(For("name", "a b")); got != "first" || other != "" {
		t.Errorf("found %q, and with other inputs %q", got, other)
	}
	save(For("name", "c"), "second")
	if files, _ := os.ReadDir(folder); find(For("name", "c")) != "second" || len(files) != 1 {
		t.Errorf("the entry was not replaced: the folder has %v", files)
	}
}

func TestCutFileIsNotFound(t *testing.T) {
	file := filepath.Join(useFolder(t), For("name").name)
	save(For("name"), "value")
	whole, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	for size := range whole {
		if err := os.WriteFile(file, whole[:size], 0o600); err != nil || find(For("name")) != "" {
			t.Fatalf("found in the first %d bytes, or %v", size, err)
		}
	}
}

func TestFolderMustBeRootsAlone(t *testing.T) {
	for name, open := range map[string]func(string) error{
		"readable":       func(folder string) error { return os.Chmod(folder, 0o750) },
		"another user's": func(folder string) error { return os.Chown(folder, 65534, 0) },
	} {
		folder := useFolder(t)
		save(For("before"), "value")
		if err := open(folder); err != nil {
			t.Fatal(err)
		}
		save(For("after"), "value")
		if files, _ := os.ReadDir(folder); find(For("before")) != "" || len(files) != 1 {
			t.Errorf("a folder that is %s was used, and has %v", name, files)
		}
	}
}

func TestOtherFilesInTheFolderAreKept(t *testing.T) {
	folder := useFolder(t)
	other := filepath.Join(folder, "kernel")
	if err := errors.Join(os.Mkdir(folder, 0o700), os.WriteFile(other, []byte("the user's"), 0o600)); err != nil {
		t.Fatal(err)
	}
	save(For("kernel"), "value")
	if kept, err := os.ReadFile(other); string(kept) != "the user's" || find(For("kernel")) != "value" {
		t.Errorf("the file holds %q (%v)", kept, err)
	}
}

func TestFileWithAChangedByteIsNotFound(t *testing.T) {
	folder, entry := useFolder(t), For("name")
	entry.Save(func(add func([]byte) Part) []byte {
		add([]byte("a part"))
		return []byte("index")
	})
	file := filepath.Join(folder, entry.name)
	saved, err := os.ReadFile(file)
	if err != nil || find(entry) != "index" {
		t.Fatalf("the entry was not saved: %v", err)
	}
	for i := range saved {
		changed := slices.Clone(saved)
		changed[i] ^= 1
		if err := os.WriteFile(file, changed, 0o600); err != nil || find(entry) != "" {
			t.Fatalf("found with byte %d changed, or %v", i, err)
		}
	}
}
