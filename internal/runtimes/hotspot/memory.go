package hotspot

import (
	"encoding/binary"
	"errors"
	"strings"

	"golang.org/x/sys/unix"
)

var little = binary.LittleEndian

// Range is a part of a process's memory.
type Range = unix.RemoteIovec

// Memory is the memory of a process. Read fills a buffer from at most 1,024 ranges in turn, and stops at the first
// that cannot be read. It returns the number of bytes read. The error is unix.ESRCH once the process has ended.
type Memory interface {
	Read(into []byte, from []Range) (int, error)
}

// Process is the Memory of the running process with that ID.
type Process uint32

// Read is part of Memory.
func (p Process) Read(into []byte, from []Range) (int, error) {
	n, err := unix.ProcessVMReadv(int(p), []unix.Iovec{{Base: &into[0], Len: uint64(len(into))}}, from, 0)
	return max(n, 0), err
}

const (
	pageSize = 4096
	// One pass over a batch of samples may read this many pages. A JVM's start, when all is new, takes a few hundred.
	maxPages  = 8192
	maxString = 256
)

// reader reads through a cache of pages, since a system call costs as much as a page and the JVM's structures lie close together.
// A read that fails gives zeros and sets failed, so a caller checks once after reading all of a structure.
type reader struct {
	memory Memory
	pages  map[uint64]*[pageSize]byte // nil for a page that cannot be read
	spare  []*[pageSize]byte
	failed bool
	err    error // the last one that was about the process, and not about an address
}

// forget empties the cache, so that later reads see the process as it is then.
func (r *reader) forget() {
	const pagesKept = 64
	for _, page := range r.pages {
		if page != nil && len(r.spare) < pagesKept {
			r.spare = append(r.spare, page)
		}
	}
	r.pages, r.failed = map[uint64]*[pageSize]byte{}, false
}

func (r *reader) page(address uint64) *[pageSize]byte {
	page, known := r.pages[address]
	if known || len(r.pages) >= maxPages {
		return page
	}
	if last := len(r.spare) - 1; last >= 0 {
		page, r.spare = r.spare[last], r.spare[:last]
	} else {
		page = new([pageSize]byte)
	}
	if n, err := r.memory.Read(page[:], []Range{{Base: uintptr(address), Len: pageSize}}); n < pageSize {
		page, r.spare = nil, append(r.spare, page)
		if err != nil && !errors.Is(err, unix.EFAULT) {
			r.err = err
		}
	}
	r.pages[address] = page
	return page
}

// bytes returns memory that is valid until forget is called. The caller bounds size.
func (r *reader) bytes(address, size uint64) []byte {
	if offset := address % pageSize; offset+size <= pageSize {
		if page := r.page(address - offset); page != nil {
			return page[offset : offset+size]
		}
	}
	joined := make([]byte, size)
	for done := uint64(0); done < size; {
		offset := (address + done) % pageSize
		page := r.page(address + done - offset)
		if page == nil {
			r.failed = true
			break
		}
		done += uint64(copy(joined[done:], page[offset:]))
	}
	return joined
}

func (r *reader) word(address uint64) uint64 { return little.Uint64(r.bytes(address, 8)) }

// get returns a field of the structure at base. A static field takes a base of zero.
func (r *reader) get(base uint64, f field) uint64 {
	var word [8]byte
	copy(word[:], r.bytes(base+f.offset, f.size))
	return little.Uint64(word[:])
}

// text returns a C string, cut at maxString bytes.
func (r *reader) text(address uint64) string {
	size := min(maxString, pageSize-address%pageSize)
	text, _, ended := strings.Cut(string(r.bytes(address, size)), "\x00")
	if !ended && size < maxString {
		text, _, _ = strings.Cut(string(r.bytes(address, maxString)), "\x00")
	}
	return text
}
