package elffile

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Limits on address space, which files full of holes could use up for free. Some arm64 kernels give 512 GiB.
const (
	MaxFileSize    = 32 << 30
	maxMappedBytes = 256 << 30
	maxSparseSize  = 256 << 20
)

var mappedBytes atomic.Int64

func mapWithinLimits(file *os.File, stat *unix.Stat_t) ([]byte, error) {
	// Some file systems give no count of blocks at all.
	if sparse := stat.Blocks > 0 && stat.Blocks*512 < stat.Size/64; stat.Size > MaxFileSize || sparse && stat.Size > maxSparseSize {
		// A runtime's file for generated code is often this large.
		magic := make([]byte, len(elf.ELFMAG))
		if _, _ = file.ReadAt(magic, 0); !bytes.Equal(magic, []byte(elf.ELFMAG)) {
			return nil, ErrNotELF
		}
		return nil, errors.New("it is over the limit of 32 GiB, or of 256 MiB for a file that is nearly all holes")
	}
	if mappedBytes.Load()+stat.Size > maxMappedBytes {
		return nil, errors.New("the binaries in use are over the limit of 256 GiB")
	}
	data, err := unix.Mmap(int(file.Fd()), 0, int(stat.Size), unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return nil, fmt.Errorf("map: %w", err)
	}
	// Lookups touch a few scattered bytes, and each would otherwise map 2 MiB.
	_ = unix.Madvise(data, unix.MADV_NOHUGEPAGE)
	mappedBytes.Add(stat.Size)
	return data, nil
}

func unmap(data []byte) {
	mappedBytes.Add(-int64(len(data)))
	_ = unix.Munmap(data)
}

// Rewritten reports whether the file's contents were replaced in place, as cp does, since it was parsed.
func (f *File) Rewritten() bool {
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
