package record

import (
	"archive/zip"
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	h "github.com/kprof/kprof/test/harness"
)

func TestTextMovedToAnonymousMemory(t *testing.T) {
	t.Parallel()
	program := h.Workload(t, "placed.c", "-Wl,-z,separate-code")
	h.Record(t, "--", program, "moved", "0.4").Profile().ExpectMostly(t, fromMain+`leaf`, 0.8)
	h.Record(t, "--", h.Workload(t, "placed.c", "-DREFILLED"), "refilled", "0.4").Profile().ExpectMostly(t, fromMain+`movable;leaf`, 0.7)

	running := h.Command(t, program, "moved", "30").Begin()
	awaitOutput(t, running, "ready")
	h.Record(t, "-p", running.PID(), "-d", "400ms").Profile().ExpectMostly(t, fromMain+`leaf`, 0.8)
}

func TestLibrariesInAZip(t *testing.T) {
	t.Parallel()
	path, names := filepath.Join(t.TempDir(), "app.zip"), []string{"first", "second"}
	args := []string{"--", h.Workload(t, "placed.c"), "stored", path}
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, name := range names {
		library, err := os.ReadFile(h.Workload(t, "placed.c", "-shared", "-fPIC", "-nostdlib", "-DMEMBER="+name, "-Wl,-e,"+name))
		h.Must(t, err)
		const headerSize = 30
		padding := -(packed.Len() + headerSize + len(name)) & (os.Getpagesize() - 1)
		size := uint64(len(library))
		member, err := archive.CreateRaw(&zip.FileHeader{Name: name, Extra: make([]byte, padding), CompressedSize64: size, UncompressedSize64: size})
		h.Must(t, err)
		_, err = member.Write(library)
		h.Must(t, err)
		h.Must(t, archive.Flush())
		args = append(args, strconv.Itoa(packed.Len()-len(library)))
	}
	h.Must(t, archive.Close())
	h.Must(t, os.WriteFile(path, packed.Bytes(), 0o644))

	all := h.Record(t, args...).Profile()
	for _, name := range names {
		inMember := all.Filter(func(row h.Stack) bool {
			mapping := row.Location[0].Mapping
			return mapping != nil && strings.HasSuffix(mapping.File, "app.zip!/"+name)
		})
		inMember.Matching(`leaf$`).ExpectMostly(t, fromMain+name+`;leaf$`, 1)
	}
}

func TestProgramOnAnotherUsersFUSEMount(t *testing.T) {
	t.Parallel()
	testenv.NeedRoot(t)
	if _, err := os.Stat("/dev/fuse"); err != nil {
		testenv.Missing(t, "/dev/fuse")
	}
	// The folder must be one that the user can reach. It is hidden only in the server's mount namespace.
	program := h.Workload(t, "cpu.c")
	dir := filepath.Dir(program)
	server := h.Command(t, h.Workload(t, "stallfs.c", `-DOWNER="user_id=65534,group_id=65534"`), dir, program)
	commands := inputOf(t, server)
	defer commands.Close()
	awaitOutput(t, server.Begin(), "mounted")
	run := h.Record(t, "--", "nsenter", "-m", "-t", server.PID(), "-S", "65534", "-G", "65534", dir+"/copy-0", "deep", "0.6", "4")
	run.Profile().ExpectMostly(t, fromMain+`(descend;){4}leaf`, 0.8)
}
