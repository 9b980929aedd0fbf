package process

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/base/deadline"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/sampler/event"
)

const (
	// MaxFiles keeps kprof's own mappings under the kernel's usual limit of 65,530.
	MaxFiles = 20000
	// A file that no process maps is kept for a while, since short programs are run again and again.
	fileIdleTime = uint64(30 * time.Second)
)

// File is a mapped ELF file. One file is one File, however many processes and paths lead to it.
type File struct {
	*elffile.File
	// Root is the root folder of a process that ran it, or nil if that is kprof's own.
	Root *os.File

	usedAt uint64
}

// identity tells files apart, and a file from what it held before it was written to.
type identity struct {
	device, inode uint64
	size          int64
	modified      unix.Timespec
}

type inodeNumber struct{ device, inode uint64 }

type fileCache struct {
	byIdentity map[identity]*File
	// byNumber finds a file with no system call. While kprof maps it, its number cannot go to another.
	byNumber  map[inodeNumber]*File
	roots     map[inodeNumber]*os.File
	vdso      *File
	expiredAt uint64
}

func newFileCache() fileCache {
	return fileCache{byIdentity: map[identity]*File{}, byNumber: map[inodeNumber]*File{}, roots: map[inodeNumber]*os.File{}}
}

// File opens the file behind a mapping that is not anonymous. The error is elffile.ErrNotELF for memory
// that a runtime shares with itself through a file. A failure that may pass is tried again later.
func (t *Tracker) File(p *Process, mapping *Mapping) (*File, error) {
	// Where one process was gone, another that shares the mapping may still show the file.
	const maxTries = 64
	inAnother := errors.Is(mapping.err, errGone) && mapping.triedIn != p.PID && mapping.tries < maxTries
	if mapping.tries == 0 || inAnother || deadline.MayPass(mapping.err) && mapping.retry.Due(event.Now()) {
		mapping.tries, mapping.triedIn = mapping.tries+1, p.PID
		mapping.file, mapping.err = t.open(p, mapping)
		if mapping.err != nil {
			mapping.err = withMend(mapping.err)
			mapping.retry.Failed(event.Now())
		} else {
			mapping.file.usedAt = t.files.expiredAt
		}
	}
	return mapping.file, mapping.err
}

func (t *Tracker) open(p *Process, mapping *Mapping) (*File, error) {
	if mapping.inode == 0 {
		return t.files.openVDSO(t.guard, mapping)
	}
	number := inodeNumber{mapping.device, mapping.inode}
	if file := t.files.byNumber[number]; file != nil && !file.Rewritten() {
		return file, nil
	}

	found, err := locate(t.guard, p, *mapping)
	if err != nil {
		return nil, err
	}
	defer found.file.Close()
	id := identity{found.stat.Dev, found.stat.Ino, found.stat.Size, found.stat.Mtim}
	file := t.files.byIdentity[id]
	if file != nil && file.Rewritten() {
		t.hooks.Closed(file)
		file = nil
	}
	if file == nil {
		if len(t.files.byIdentity) >= MaxFiles {
			return nil, fmt.Errorf("%w: more than %d binaries are in use", deadline.ErrBusy, MaxFiles)
		}
		parsed, err := elffile.Map(found.file, mapping.Path)
		if err != nil {
			return nil, err
		}
		root, err := t.Root(p)
		if err != nil {
			return nil, err
		}
		file = &File{File: parsed, Root: root}
		t.files.byIdentity[id] = file
	}
	if found.numberIsUnique {
		t.files.byNumber[number] = file
	}
	return file, nil
}

// Root returns the root folder of a process or of its nearest living ancestor, or nil if it is kprof's own.
func (t *Tracker) Root(p *Process) (*os.File, error) {
	var own, stat unix.Stat_t
	_ = unix.Stat("/", &own)
	ownMounts, _ := os.Readlink("/proc/self/ns/mnt")
	for _, id := range p.relatives() {
		if unix.Stat(procPath(id, "root"), &stat) != nil {
			continue
		}
		var mounts unix.Stat_t
		_ = unix.Stat(procPath(id, "ns/mnt"), &mounts)
		if stat.Dev == own.Dev && stat.Ino == own.Ino && ownMounts == fmt.Sprintf("mnt:[%d]", mounts.Ino) {
			return nil, nil
		}
		key := inodeNumber{stat.Dev ^ mounts.Ino<<32, stat.Ino}
		if t.files.roots[key] == nil {
			root, err := os.OpenFile(procPath(id, "root"), unix.O_PATH|unix.O_DIRECTORY, 0)
			if deadline.MayPass(err) {
				return nil, err
			}
			t.files.roots[key] = root
		}
		return t.files.roots[key], nil
	}
	return nil, nil
}

// The garbage collector unmaps files and closes roots once no profile in the making refers to them.
func (t *Tracker) expireFiles(now uint64) {
	cache := &t.files
	if now-cache.expiredAt < fileIdleTime/3 {
		return
	}
	cache.expiredAt = now
	mark := func(list *mappings) {
		for mapping := range list.all() {
			if mapping.file != nil {
				mapping.file.usedAt = now
			}
		}
	}
	for _, p := range t.processes {
		if mark(p.mapped); p.earlier != nil {
			mark(p.earlier.mapped)
		}
	}
	for id, file := range cache.byIdentity {
		if now-file.usedAt > fileIdleTime {
			delete(cache.byIdentity, id)
			t.hooks.Closed(file)
		}
	}
	for number, file := range cache.byNumber {
		if now-file.usedAt > fileIdleTime {
			delete(cache.byNumber, number)
		}
	}
	clear(cache.roots)
}

// Every 64-bit process has the same vDSO as kprof.
func (c *fileCache) openVDSO(guard *deadline.Guard, mapping *Mapping) (*File, error) {
	if mapping.Start < 1<<32 {
		return nil, errors.New("it is a 32-bit process's")
	}
	if c.vdso != nil {
		return c.vdso, nil
	}
	own, err := readMaps(guard, uint32(os.Getpid()))
	for m := range own.all() {
		if m.Path != vdsoPath {
			continue
		}
		image := make([]byte, m.End-m.Start)
		local, remote := []unix.Iovec{{Base: &image[0], Len: m.End - m.Start}}, []unix.RemoteIovec{{Base: uintptr(m.Start), Len: len(image)}}
		if _, err := unix.ProcessVMReadv(os.Getpid(), local, remote, 0); err != nil {
			return nil, err
		}
		parsed, err := elffile.Parse(vdsoPath, image)
		if err == nil {
			c.vdso = &File{File: parsed}
		}
		return c.vdso, err
	}
	return nil, errors.Join(err, errors.New("kprof has no vDSO of its own to read"))
}

func withMend(err error) error {
	switch {
	case errors.Is(err, unix.EMFILE):
		return fmt.Errorf("%w (raise ulimit -n)", unix.EMFILE)
	case errors.Is(err, os.ErrPermission):
		return fmt.Errorf("%w (kprof needs CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH)", os.ErrPermission)
	}
	return err
}
