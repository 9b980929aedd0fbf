package export

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

func keepWindows(t *testing.T, dir string, keep Retention, minutes ...time.Duration) {
	folder := must(NewFolder(dir, keep, t.Errorf))
	for _, minute := range minutes {
		start := stackstest.Start.Add(minute * time.Minute)
		must(0, folder.Deliver(t.Context(), Payload{Start: start, End: start.Add(time.Minute), Body: make([]byte, 100)}))
	}
}

func expectFiles(t *testing.T, dir, want string) {
	t.Helper()
	var names []string
	for _, entry := range must(os.ReadDir(dir)) {
		names = append(names, strings.NewReplacer("kprof-20260131T", "", "00.000Z.pb.gz", "").Replace(entry.Name()))
	}
	if got := strings.Join(names, " "); got != want {
		t.Errorf("the folder has %s, want %s", got, want)
	}
}

func TestFolderDeletesOnlyItsOwnOldFiles(t *testing.T) {
	dir, keep := filepath.Join(t.TempDir(), "made", "here"), Retention{3 * time.Minute, 1 << 20}
	keepWindows(t, dir, keep, 0, 1, 2)
	expectFiles(t, dir, "0300 0301 0302")
	for _, name := range []string{"cpu.pb.gz", "kprof-20260131T020000.000Z.pb.gz.saved"} {
		must(0, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	// A later run takes over the files of an earlier one.
	keepWindows(t, dir, keep, 3, 4)
	expectFiles(t, dir, "cpu.pb.gz 0200.saved 0302 0303 0304")
}

func TestFolderKeepsToItsSize(t *testing.T) {
	for bytes, want := range map[int64]string{250: "0302 0303", 1: "0303"} {
		dir := t.TempDir()
		keepWindows(t, dir, Retention{time.Hour, bytes}, 0, 1, 2, 3)
		expectFiles(t, dir, want)
	}
}

func TestFolderIsMadeAgain(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "profiles")
	folder := must(NewFolder(dir, Retention{time.Hour, 1 << 20}, t.Errorf))
	must(0, os.Remove(dir))
	must(0, folder.Deliver(t.Context(), folder.Pack(pprof.Stream{Profile: stackstest.Profile()})[0]))
	expectFiles(t, dir, "0300")
}
