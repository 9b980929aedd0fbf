package perfdata

import (
	"debug/elf"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/base/deadline"
	"github.com/kprof/kprof/internal/formats/perfdata/perffile"
	"github.com/kprof/kprof/internal/objfile/debugfile"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/process"
)

const vdsoPath = "[vdso]"

// getGeneration is the ioctl FS_IOC_GETVERSION.
const getGeneration = 0x80087601

// mappedFile is one file that processes of the recording mapped.
type mappedFile struct {
	perffile.Backing
	// number is its index in survey.files, plus one. The recorder takes it for an inode number.
	number uint64
	// These are of its first mapping.
	offset, size, mappedAt uint64

	opened *process.File
	err    error
}

// backingOf returns false for memory that shows no file. A 32-bit process has another vDSO.
func backingOf(m *perffile.Mapping) (b perffile.Backing, ok bool) {
	b = m.Backing
	if b.Path == vdsoPath {
		if m.Start < 1<<32 {
			b.Path = "[vdso32]"
		}
		return b, true
	}
	for _, prefix := range []string{"//", "/dev/zero", "/anon_hugepage", "/SYSV", "/tmp/perf-"} {
		if strings.HasPrefix(b.Path, prefix) && (prefix != "/tmp/perf-" || strings.HasSuffix(b.Path, ".map")) {
			return b, false
		}
	}
	return b, strings.HasPrefix(b.Path, "/")
}

func (s *survey) addFile(m *perffile.Mapping, at uint64) {
	if b, ok := backingOf(m); ok && s.fileOf[b] == nil {
		file := &mappedFile{Backing: b, number: uint64(len(s.files) + 1), offset: m.Offset, size: m.End - m.Start, mappedAt: at}
		s.files, s.fileOf[b], s.rememberBytes = append(s.files, file), file, s.rememberBytes+len(b.Path)+256
	}
}

// open finds the very build that was mapped: by its build ID, or where there is none by its inode on this machine.
func (h *host) open(m *mappedFile) (*elffile.File, error) {
	ids, isOwn := h.buildIDs[m.Path], m.BuildID != ""
	if isOwn {
		ids = []string{m.BuildID}
	}
	// perf reads the build IDs in the header from the paths, once the recording is over. So they say nothing of a file that has been replaced.
	switch others := h.sharingPath(m); {
	case isOwn, len(ids) == 1 && len(others) == 0 && !h.wasReplaced(m):
		return h.byBuildID(m, ids[0])
	case len(ids) > 0 && len(others) > 0:
		if file, err := h.byInode(m); err == nil {
			return file, nil
		}
		return h.byLayout(m, ids, others)
	}
	return h.byInode(m)
}

// sharingPath returns the other files that were mapped under the same path, as in containers or after a rebuild.
// One file of an image has another device number in each container.
func (h *host) sharingPath(m *mappedFile) []*mappedFile {
	return slices.DeleteFunc(slices.Clone(h.byPath[m.Path]), func(other *mappedFile) bool { return other.Inode == m.Inode && m.mayHaveGeneration(other.Generation) })
}

func (m *mappedFile) mayHaveGeneration(generation uint32) bool {
	return m.Generation == 0 || generation == 0 || m.Generation == generation
}

// hasInodeOf reports whether a file has the recorded inode, and not merely its number.
func (m *mappedFile) hasInodeOf(file *os.File) bool {
	if m.Inode == 0 || !process.HasNumber(file, m.Device, m.Inode) {
		return false
	}
	generation, err := unix.IoctlGetUint32(int(file.Fd()), getGeneration)
	return err != nil || m.mayHaveGeneration(generation)
}

// wasReplaced reports whether the file at a path of this machine was written while the recording had it mapped.
func (h *host) wasReplaced(m *mappedFile) bool {
	_, err := os.Stat(m.Path)
	return err == nil && h.clock.isThisBoot && changedBetween(m.Path, h.mappedAt(m), h.clock.lastWall)
}

// mappedAt returns a time by which a file had been mapped.
func (h *host) mappedAt(m *mappedFile) time.Time {
	if m.mappedAt == 0 {
		return h.clock.WallTime(h.survey.first)
	}
	return h.clock.WallTime(min(m.mappedAt, h.survey.last))
}

func (h *host) byBuildID(m *mappedFile, id string) (*elffile.File, error) {
	why := notFound
	try := func(path string) *elffile.File {
		switch file, err := h.load(path, m, nil); {
		case err == nil && file.BuildID == id && file.HasCode():
			return file
		case err == nil && file.BuildID == id:
			why = onlyDebugFile
		case path != m.Path:
		case err == nil:
			why = otherBuild
		case errors.Is(err, os.ErrPermission):
			why = forbidden
		}
		return nil
	}
	paths := slices.Concat([]string{m.Path}, debugfile.InPerfCache(h.finder.Dirs, id, "elf", "vdso", "", "debug"))
	for _, dir := range append(slices.Clip(h.finder.Dirs), debugfile.SystemDir) {
		byID := filepath.Join(dir, ".build-id", id[:min(len(id), 2)], id[min(len(id), 2):])
		paths = append(paths, filepath.Join(dir, m.Path), filepath.Join(dir, filepath.Base(m.Path)), byID+".debug")
	}
	for _, path := range paths {
		if file := try(path); file != nil {
			return file, nil
		}
	}
	if own := h.ownVDSO(m); own != nil && own.BuildID == id {
		return own, nil
	}
	if servers := h.finder.Servers; servers != nil {
		path, err := servers.FetchExecutable(id)
		if err != nil {
			h.warn("%v", err)
		} else if file := try(path); file != nil {
			return file, nil
		}
	}
	return nil, why
}

// byInode takes the file at the recorded path if it is the one that was mapped, and has not been written since.
func (h *host) byInode(m *mappedFile) (*elffile.File, error) {
	if own := h.ownVDSO(m); own != nil && h.isRunningKernel() {
		return own, nil
	}
	file, err := h.load(m.Path, m, func(file *os.File) bool {
		return h.clock.mayBeThisHost && m.hasInodeOf(file) && !changedBetween(m.Path, h.mappedAt(m), time.Time{})
	})
	switch {
	case errors.Is(err, elffile.ErrNotELF), strings.HasPrefix(m.Path, "/memfd:"):
		return nil, elffile.ErrNotELF
	case errors.Is(err, os.ErrPermission):
		return nil, forbidden
	case err != nil:
		return nil, noBuildID
	}
	return file, nil
}

// byLayout chooses among the builds that one path had. It takes one only if its code has the place and size of this mapping, and of no other's.
func (h *host) byLayout(m *mappedFile, ids []string, others []*mappedFile) (chosen *elffile.File, err error) {
	const maxBuilds = 64
	for _, id := range ids[:min(len(ids), maxBuilds)] {
		file, err := h.byBuildID(m, id)
		if err != nil || !m.fits(file) {
			continue
		}
		if chosen != nil || slices.ContainsFunc(others, func(other *mappedFile) bool { return other.fits(file) }) {
			return nil, ambiguous
		}
		chosen = file
	}
	if chosen == nil {
		return nil, ambiguous
	}
	return chosen, nil
}

// fits reports whether a mapping has just the pages of a file's code.
func (m *mappedFile) fits(file *elffile.File) bool {
	const smallestPage, largestPage = 4 << 10, 64 << 10
	return slices.ContainsFunc(file.Segments, func(s elf.ProgHeader) bool {
		end := m.offset + m.size
		return s.Type == elf.PT_LOAD && s.Flags&elf.PF_X != 0 && s.Off-m.offset < largestPage && end >= s.Off+s.Filesz && end-(s.Off+s.Filesz) < smallestPage
	})
}

// load maps a regular file under the recorded name, if accept is nil or agrees.
func (h *host) load(path string, m *mappedFile, accept func(*os.File) bool) (*elffile.File, error) {
	if !filepath.IsAbs(path) && path == m.Path || path == "" {
		return nil, os.ErrNotExist
	}
	file, err := elffile.OpenRegular(unix.AT_FDCWD, path, 0)
	if err != nil {
		return nil, err
	}
	if accept != nil && !accept(file) {
		file.Close()
		return nil, os.ErrNotExist
	}
	return h.finder.Mapper.Load(file, strings.TrimSuffix(m.Path, " (deleted)"), deadline.Subject{})
}
