package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/base/deadline"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/sampler/event"
)

// Live is the Host of the running machine. It reads /proc, and gives up on processes and file systems that do not answer.
type Live struct {
	clock  event.Clock
	mapper *elffile.Mapper
	guard  *deadline.Guard
	files  weakMap[identity, File]
	roots  weakMap[inodeNumber, os.File]

	vdsoMutex sync.Mutex
	vdso      *File
}

// identity tells files apart, and a file from what it held before it was written to.
type identity struct {
	inodeNumber
	size     int64
	modified unix.Timespec
	offset   uint64 // of a file that is stored in another
}

type inodeNumber struct{ device, inode uint64 }

// NewLive returns a Host whose files are loaded by mapper.
func NewLive(clock event.Clock, mapper *elffile.Mapper) *Live {
	return &Live{clock: clock, mapper: mapper, guard: &mapper.Guard}
}

func procPath(id uint32, name string) string {
	return "/proc/" + strconv.FormatUint(uint64(id), 10) + "/" + name
}

// Open is part of Host.
func (h *Live) Open(l Lineage, mapping Mapping) (*File, error) {
	if mapping.Inode == 0 {
		return h.openVDSO(mapping)
	}
	found, err := h.locate(l, mapping)
	if err != nil {
		return nil, err
	}
	system := deadline.Subject{Device: mapping.Device}
	offset, name := h.placeIn(found.file, mapping)
	id := identity{inodeNumber{found.stat.Dev, found.stat.Ino}, found.stat.Size, found.stat.Mtim, offset}
	if file := h.files.get(id); file != nil && !file.Rewritten() {
		h.mapper.Close(found.file, system)
		return file, nil
	}
	parsed, err := h.mapper.LoadPart(found.file, name, system, elffile.Part{Offset: offset, InMemory: found.isCopy, Owner: found.owner})
	if err != nil {
		return nil, err
	}
	root, err := h.root(l)
	if err != nil {
		return nil, err
	}
	file := &File{File: parsed, Root: root, NumberIsUnique: found.numberIsUnique && parsed.IsMapped() && offset == 0}
	h.files.put(id, file)
	return file, nil
}

// placeIn returns the offset and the name of the ELF file that a mapping shows. That may be stored in a larger file, such as a zip.
func (h *Live) placeIn(file *os.File, mapping Mapping) (offset uint64, name string) {
	type place struct {
		offset uint64
		member string
	}
	// If the file system does not answer, loading the file will say so.
	found, _ := deadline.Run(h.guard, deadline.Subject{Device: mapping.Device}, func() (p place, _ error) {
		p.offset, p.member = elffile.FindEmbedded(file, mapping.Offset, mapping.endOffset())
		return p, nil
	})
	if found.member != "" {
		return found.offset, mapping.Path + "!/" + found.member
	}
	return found.offset, mapping.Path
}

// root returns the root folder of a process or of its nearest living ancestor, or nil if it is kprof's own.
func (h *Live) root(l Lineage) (*os.File, error) {
	// A root is known by its folder and its mount namespace.
	identify := func(id uint32) (inodeNumber, error) {
		return deadline.Run(h.guard, deadline.Subject{Folder: procPath(id, "root")}, func() (inodeNumber, error) {
			var folder, mounts unix.Stat_t
			err := unix.Stat(procPath(id, "root"), &folder)
			_ = unix.Stat(procPath(id, "ns/mnt"), &mounts) // a kernel without namespaces has no such file
			return inodeNumber{folder.Dev ^ mounts.Ino<<32, folder.Ino}, err
		})
	}
	own, _ := identify(uint32(os.Getpid()))
	for _, id := range l.all() {
		number, err := identify(id)
		if err == nil && number == own {
			return nil, nil
		}
		root := h.roots.get(number)
		if err == nil && root == nil {
			if root, err = os.OpenFile(procPath(id, "root"), unix.O_PATH|unix.O_DIRECTORY, 0); err == nil {
				h.roots.put(number, root)
			}
		}
		if err == nil || deadline.MayPass(err) {
			return root, err
		}
	}
	return nil, nil
}

// openVDSO reads kprof's own vDSO, which every 64-bit process shares.
func (h *Live) openVDSO(mapping Mapping) (*File, error) {
	if mapping.Start < 1<<32 {
		return nil, errors.New("it is a 32-bit process's")
	}
	return h.OwnVDSO()
}

// OwnVDSO returns the running kernel's vDSO for 64-bit processes.
func (h *Live) OwnVDSO() (*File, error) {
	h.vdsoMutex.Lock()
	defer h.vdsoMutex.Unlock()
	if h.vdso != nil {
		return h.vdso, nil
	}
	own, err := h.readMaps(uint32(os.Getpid()))
	for _, m := range own {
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
			h.vdso = &File{File: parsed}
		}
		return h.vdso, err
	}
	if err == nil {
		err = errors.New("kprof has no vDSO of its own to read")
	}
	return nil, err
}

// Comm is part of Host.
func (*Live) Comm(pid uint32) string {
	comm, _ := os.ReadFile(procPath(pid, "comm"))
	return strings.TrimSuffix(string(comm), "\n")
}

// IsGone is part of Host. A zombie keeps its entry in /proc, and so does a first thread whose other threads still run.
func (*Live) IsGone(pid uint32) bool {
	// Most have been reaped by now, and this says so for far less than a look in /proc.
	if _, err := unix.Getpgid(int(pid)); errors.Is(err, unix.ESRCH) {
		return true
	}
	const linksOfOneThread = 3
	var threads unix.Stat_t
	if unix.Stat(procPath(pid, "task"), &threads) != nil {
		return true
	}
	_, err := os.Readlink(procPath(pid, "exe"))
	return threads.Nlink <= linksOfOneThread && errors.Is(err, fs.ErrNotExist)
}

// withFix adds what the user can do about an error.
func withFix(err error) error {
	switch {
	case errors.Is(err, unix.EMFILE):
		return fmt.Errorf("%w (raise ulimit -n)", unix.EMFILE)
	case errors.Is(err, os.ErrPermission) && os.Geteuid() == 0:
		return fmt.Errorf("%w (kprof needs CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH, and a FUSE or network file system may refuse even root)", os.ErrPermission)
	case errors.Is(err, os.ErrPermission):
		return fmt.Errorf("%w (kprof needs CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH)", os.ErrPermission)
	}
	return err
}
