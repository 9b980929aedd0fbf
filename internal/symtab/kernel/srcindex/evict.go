package srcindex

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Evict gives back the embedded index's pages, all of which inference touches. They are mapped again when used.
func Evict() {
	data, page := unsafe.Slice(unsafe.StringData(embedded), len(embedded)), os.Getpagesize()
	data = data[page-int(uintptr(unsafe.Pointer(&data[0]))%uintptr(page)):]
	data = data[:len(data)/page*page]
	// Only anonymous memory accepts this advice, so it tests for an index that a packer such as UPX has unpacked.
	// Such an index has no file to be read back from, so it must not be evicted.
	if errors.Is(unix.Madvise(data, unix.MADV_WIPEONFORK), unix.EINVAL) {
		_ = unix.Madvise(data, unix.MADV_DONTNEED)
	}
}
