package elffile

import (
	"debug/elf"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"runtime"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/base/deadline"
)

// Limits on address space, which files full of holes could use up for free. Some arm64 kernels give 512 GiB.
const (
	MaxFileSize    = 32 << 30
	maxMappedBytes = 256 << 30
	maxSparseSize  = 256 << 20
)

// Limits on the copies of files that lie on a server. A file past them is mapped like any other.
const (
	MaxCopiedFile  = 512 << 20
	maxCopiedBytes = 2 << 30
)

// Mapper brings other people's files into memory, within limits on their total size, and gives up on
// file systems that do not answer. Goroutines may share it, and its zero value is ready.
type Mapper struct {
	Guard          deadline.Guard
	mapped, copied atomic.Int64
}

// Load parses an open file, and closes it. subject is its file system. The memory is given back when the File is collected.
//
// A file that a server provides is copied, not mapped. If the server stopped, a page fault would never
// return, and Go's garbage collector would then wait for that thread with all others stopped.
func (m *Mapper) Load(file *os.File, name string, subject deadline.Subject) (*File, error) {
	return m.LoadPart(file, name, subject, Part{})
}

// Part says how to load a file that is not all of an ordinary one.
type Part struct {
	Offset uint64 // at which it begins; a multiple of the page size
	// InMemory marks a file that kprof made in memory, and which therefore counts against the limits on copies.
	InMemory bool
	Owner    uint32 // of the original, if InMemory is set
}

// LoadPart is Load for such a file.
func (m *Mapper) LoadPart(file *os.File, name string, subject deadline.Subject, part Part) (*File, error) {
	defer m.Close(file, subject)
	base := int64(part.Offset)
	type description struct {
		stat   unix.Stat_t
		served bool
	}
	about, err := deadline.Run(&m.Guard, subject, func() (about description, err error) {
		var system unix.Statfs_t
		about.served = unix.Fstatfs(int(file.Fd()), &system) == nil && isServed(uint32(system.Type))
		return about, checkSize(file, base, &about.stat)
	})
	if err != nil {
		return nil, err
	}
	fits := about.stat.Size <= MaxCopiedFile && m.copied.Load()+about.stat.Size <= maxCopiedBytes
	switch {
	case part.InMemory && !fits:
		return nil, fmt.Errorf("%w: the copies of binaries take more than 2 GiB", deadline.ErrBusy)
	case part.InMemory:
		about.stat.Uid, about.stat.Mode = part.Owner, 0
	case !about.served || !fits:
		return m.mmap(file, name, base, &about.stat)
	}
	return m.copy(file, name, base, &about.stat, subject)
}

// Close closes a file without waiting for ever, since even that asks a FUSE server.
func (m *Mapper) Close(file *os.File, subject deadline.Subject) {
	closed := make(chan error, 1)
	go func() { closed <- file.Close() }()
	_, _ = deadline.Run(&m.Guard, subject, func() (struct{}, error) { return struct{}{}, <-closed }) // it was only read
}

func isServed(magic uint32) bool {
	switch magic {
	case unix.FUSE_SUPER_MAGIC, unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.SMB_SUPER_MAGIC,
		unix.CEPH_SUPER_MAGIC, unix.V9FS_MAGIC, unix.AFS_FS_MAGIC, unix.AFS_SUPER_MAGIC, unix.CODA_SUPER_MAGIC:
		return true
	}
	return false
}

// checkSize fills in stat, with the size from base on, and refuses a file that is too small to be ELF or too large to map.
func checkSize(file *os.File, base int64, stat *unix.Stat_t) error {
	if err := unix.Fstat(int(file.Fd()), stat); err != nil {
		return err
	}
	stat.Size -= base
	// A runtime's file for generated code is often over the limits, and is no error.
	magic := make([]byte, len(elf.ELFMAG))
	if _, err := file.ReadAt(magic, base); deadline.MayPass(err) {
		return errors.Unwrap(err)
	}
	if stat.Size < elf.EI_NIDENT || string(magic) != elf.ELFMAG {
		return ErrNotELF
	}
	// Some file systems give no count of blocks at all.
	if sparse := stat.Blocks > 0 && stat.Blocks*512 < stat.Size/64; stat.Size > MaxFileSize || sparse && stat.Size > maxSparseSize {
		return errors.New("it is over the limit of 32 GiB, or of 256 MiB for a file that is nearly all holes")
	}
	return nil
}

func newFile(name string, base int64, stat *unix.Stat_t, data []byte) *File {
	return &File{Name: name, Device: stat.Dev, Owner: stat.Uid, Public: stat.Mode&unix.S_IROTH != 0, data: data, base: uint64(base), modified: stat.Mtim}
}

func (m *Mapper) mmap(file *os.File, name string, base int64, stat *unix.Stat_t) (*File, error) {
	if m.mapped.Load()+stat.Size > maxMappedBytes {
		return nil, fmt.Errorf("%w: the binaries in use take more than 256 GiB", deadline.ErrBusy)
	}
	data, err := unix.Mmap(int(file.Fd()), base, int(stat.Size), unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return nil, fmt.Errorf("map: %w", err)
	}
	// Lookups touch a few scattered bytes, and each would otherwise map 2 MiB.
	_ = unix.Madvise(data, unix.MADV_NOHUGEPAGE)
	m.mapped.Add(stat.Size)
	unmap := func(data []byte) {
		m.mapped.Add(-int64(len(data)))
		_ = unix.Munmap(data)
	}
	f := newFile(name, base, stat, data)
	f.mapped = true
	if err := f.Guard(f.parse); err != nil {
		unmap(data)
		return nil, err
	}
	runtime.AddCleanup(f, unmap, data)
	return f, nil
}

// copy reads a piece at a time, so that a slow server has as long as it needs and a silent one has not.
func (m *Mapper) copy(file *os.File, name string, base int64, stat *unix.Stat_t, subject deadline.Subject) (*File, error) {
	const piece = 1 << 20
	f := newFile(name, base, stat, make([]byte, stat.Size))
	m.copied.Add(stat.Size)
	runtime.AddCleanup(f, func(size int64) { m.copied.Add(-size) }, stat.Size)
	for at := 0; at < len(f.data); at += piece {
		into := f.data[at:min(at+piece, len(f.data))]
		if _, err := deadline.Run(&m.Guard, subject, func() (int, error) { return file.ReadAt(into, base+int64(at)) }); err != nil {
			return nil, err
		}
	}
	if err := f.Guard(f.parse); err != nil {
		return nil, err
	}
	return f, nil
}

// Rewritten reports whether the file's contents were replaced in place, as cp does, since it was parsed.
func (f *File) Rewritten() bool {
	if !f.mapped {
		return false
	}
	same := false
	_ = f.Guard(func() error { // a file that has shrunk is not the same
		same = f.sumEnds() == f.fingerprint
		return nil
	})
	if !same || f.BuildID != "" {
		return !same
	}
	// With no build ID two builds may have equal ends, so the time has to tell.
	start, page := uintptr(unsafe.Pointer(unsafe.SliceData(f.data))), os.Getpagesize()
	var stat unix.Stat_t
	err := unix.Stat(fmt.Sprintf("/proc/self/map_files/%x-%x", start, start+uintptr((len(f.data)+page-1)/page*page)), &stat)
	return err == nil && stat.Mtim != f.modified
}

// The first page holds the build ID, and the last the section headers.
func (f *File) sumEnds() uint32 {
	page := min(len(f.data), 4096)
	return crc32.Update(crc32.ChecksumIEEE(f.data[:page]), crc32.IEEETable, f.data[len(f.data)-page:])
}
