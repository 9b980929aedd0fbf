package perfdata

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/objfile/debugfile"
	"github.com/kprof/kprof/internal/symtab/kernel"
	"github.com/kprof/kprof/internal/unwind/cfi/cfitest"
)

// clockData is the feature that says that the recording's present time is the wall clock's.
func clockData(r *recording) []byte { return pack(0, time.Now().UnixNano(), r.now) }

// program returns a binary with a build ID, whose first 4,096 bytes of code are one function.
func program(t *testing.T, function, id string) []byte {
	dir := t.TempDir()
	source := writeFile(t, dir+"/app.s", fmt.Appendf(nil, ".text\n.type %s, %%function\n%[1]s: .zero 4096\n.size %[1]s, .-%[1]s\n", function))
	testenv.Run(t, "gcc", "-nostdlib", "-shared", "-Wl,-z,noseparate-code,--build-id=0x"+id, "-o", dir+"/app", source)
	return must(os.ReadFile(dir + "/app"))
}

const oldID, newID = "aa00000000000000000000000000000000000001", "bb00000000000000000000000000000000000002"

func TestBinariesAreFoundByBuildID(t *testing.T) {
	old, rebuilt := program(t, "old", oldID), program(t, "rebuilt", newID)
	home, dir := t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	path := dir + "/bin/app"
	r := newRecording("x86_64", 0)
	r.mapFile(0x10000, 0x2000, path, 1, 1)
	r.addBuildID(inUser, path, oldID)
	r.sample(1, inUser, 0x10800)
	named, unnamed := map[string]int64{"[truncated] old": 1}, map[string]int64{"[truncated] app+0x800": 1}

	writeFile(t, path, old)
	convert(t, r.file(), none).expect(named)

	writeFile(t, path, rebuilt)
	c := convert(t, r.file(), none)
	c.expect(unnamed)
	c.expectComment("is of another build")

	must(0, os.Remove(path))
	must(0, unix.Mkfifo(path, 0o600))
	convert(t, r.file(), none).expect(unnamed)

	copies := filepath.Dir(writeFile(t, dir+"/copies/app", old))
	convert(t, r.file(), kernel.Options{DebugDirs: []string{copies}}).expect(named)

	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer server.Close()
	writeFile(t, dir+"/buildid/"+oldID+"/executable", old)
	t.Setenv("DEBUGINFOD_URLS", server.URL)
	t.Setenv("DEBUGINFOD_CACHE_PATH", dir+"/fetched")
	convert(t, r.file(), kernel.Options{Servers: debugfile.ClientFromEnvironment(func(string) {})}).expect(named)

	writeFile(t, filepath.Join(home, ".debug/.build-id", oldID[:2], oldID[2:], "elf"), old)
	convert(t, r.file(), none).expect(named)
}

func TestOnePathWithTwoBuilds(t *testing.T) {
	path := writeFile(t, t.TempDir()+"/app", program(t, "rebuilt", newID))
	for size, want := range map[uint64]map[string]int64{
		0x2000: {"[truncated] app+0x800": 2},
		0x3000: {"[truncated] app+0x800": 1, "[truncated] rebuilt": 1},
	} {
		r := newRecording("x86_64", 0)
		r.addBuildID(inUser, path, newID)
		r.mapFile(0x10000, size, path, 1, 1)
		r.sample(1, inUser, 0x10800)
		r.mapFile(0x10000, 0x2000, path, 1, 2)
		r.sample(1, inUser, 0x10800)
		c := convert(t, r.file(), none)
		c.expect(want)
		c.expectComment("one path had several builds")
	}
}

func TestWithNoBuildIDOnlyTheVeryFileIsUsed(t *testing.T) {
	for name, change := range map[string]func(r *recording, path string){
		"unchanged":    nil,
		"another host": func(r *recording, _ string) { r.features[3] = packText("elsewhere") },
		"written over": func(_ *recording, path string) { must(0, os.Chtimes(path, time.Time{}, time.Now().Add(time.Second))) },
		"replaced": func(_ *recording, path string) {
			other := writeFile(t, path+".new", must(os.ReadFile(path)))
			must(0, os.Chtimes(other, time.Time{}, time.Unix(1, 0)))
			must(0, os.Rename(other, path))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, program, path := withProgram(t, "amd64", 0)
			leaf, want := addressOf(program.Image, "leaf"), "[truncated] leaf"
			r.sample(1, inUser, leaf)
			if change != nil {
				change(r, path)
				want = fmt.Sprintf("[truncated] app+%#x", leaf-cfitest.LoadAddress)
			}
			convert(t, r.file(), none).expect(map[string]int64{want: 1})
		})
	}
}

// A linker deletes its output first, and ext4 then gives the new file the same inode number.
func TestAnInodeNumberThatWasUsedAgain(t *testing.T) {
	path := writeFile(t, t.TempDir()+"/app", program(t, "rebuilt", newID))
	r := newRecording("x86_64", 0)
	r.addBuildID(inUser, path, newID)
	for r.generation = 1; r.generation <= 2; r.generation++ {
		r.mapFile(0x10000, 0x2000, path, 1, 1)
		r.sample(1, inUser, 0x10800)
	}
	convert(t, r.file(), none).expect(map[string]int64{"[truncated] app+0x800": 2})

	file := must(os.Open(path))
	defer file.Close()
	var stat unix.Stat_t
	must(0, unix.Fstat(int(file.Fd()), &stat))
	generation, err := unix.IoctlGetUint32(int(file.Fd()), getGeneration)
	if err != nil {
		t.Skip("this file system does not give generations:", err)
	}
	r = newRecording("x86_64", 0)
	r.features[3] = packText("")
	for _, r.generation = range []uint64{uint64(generation) + 1, uint64(generation)} {
		r.mapFile(0x10000, 0x2000, path, stat.Dev, stat.Ino)
		r.sample(1, inUser, 0x10800)
	}
	r.features[29] = pack(0, time.Now().Add(time.Second).UnixNano(), r.now)
	convert(t, r.file(), none).expect(map[string]int64{"[truncated] app+0x800": 1, "[truncated] rebuilt": 1})
}

func TestJITMapMustBeOfTheRecordedProcess(t *testing.T) {
	const aboveAllPIDs = 1 << 23
	pid := uint32(aboveAllPIDs + os.Getpid())
	path := writeFile(t, fmt.Sprintf("/tmp/perf-%d.map", pid), []byte("1000 100 compiled\n"))
	defer os.Remove(path)
	for _, test := range []struct {
		host        string
		age, mapAge time.Duration
		want        string
	}{
		{want: "compiled"},
		{host: "elsewhere", want: "[anon]+0x1000"},
		{mapAge: time.Hour, want: "[anon]+0x1000"},
		{mapAge: -time.Minute, want: "[anon]+0x1000"},
		{age: -time.Hour, want: "[anon]+0x1000"},
	} {
		var now unix.Timespec
		must(0, unix.ClockGettime(unix.CLOCK_MONOTONIC, &now))
		must(0, os.Chtimes(path, time.Time{}, time.Now().Add(-test.mapAge-100*time.Millisecond)))
		r := newRecording("x86_64", 0)
		r.features[3], r.pid, r.now = packText(test.host), pid, uint64(now.Nano()-int64(test.age))
		r.mapFile(0x1000, 0x1000, "//anon", 0, 0)
		r.sample(1, inUser, 0x1010)
		convert(t, r.file(), none).expect(map[string]int64{"[truncated] " + test.want: 1})
	}
}
