package inspect

import (
	"errors"
	"math"
	"os"
	"runtime"

	"github.com/cilium/ebpf/btf"
	"golang.org/x/sys/unix"
)

// SlabMap leads from an address to its slab cache. bpf/slab.h does the same sums.
type SlabMap struct {
	// Start and Size are a range of the kernel's linear map of memory. FirstPage is where Start's struct page would lie.
	Start, Size, FirstPage uint64
	PageStructSize         uint64
	CacheOfCaches          uint64
	// These are offsets in struct page: of the word that leads to a compound page's head, and of a slab's cache.
	Head, Cache uint32
}

// FindSlabMap works the map out from one slab, which gives both its struct page and an address of its memory.
// That needs no data symbol, and is alike on each architecture. userMask has the bits of a user address.
func FindSlabMap(kernel *btf.Spec, m *Memory, userMask uint64) (SlabMap, error) {
	f, slab := &Fields{Kernel: kernel}, "slab"
	if !HasType(kernel, slab) {
		slab = "page" // before Linux 5.17
	}
	cacheField := func(paths ...string) uint32 { return f.Offset("kmem_cache", paths...) }
	base := SlabMap{PageStructSize: uint64(f.Size("page")), Head: f.Offset("page", "compound_head", "compound_info"), Cache: f.Offset(slab, "slab_cache")}
	toCache := []uint32{f.Offset("task_struct", "nsproxy"), f.Offset("nsproxy", "pid_ns_for_children"), f.Offset("pid_namespace", "pid_cachep")}
	list, name, shape, node := cacheField("list"), cacheField("name"), cacheField("oo"), cacheField("node", "per_node")
	if HasType(kernel, "kmem_cache_per_node_ptrs") {
		node += f.Offset("kmem_cache_per_node_ptrs", "node")
	}
	partial, slabList, freelist := f.Offset("kmem_cache_node", "partial"), f.Offset(slab, "slab_list"), f.Offset(slab, "freelist")
	if f.Missing != nil {
		return SlabMap{}, f.Missing
	}

	const mostCaches, orderShift = 4096, 16
	defer leaveSlabsHalfFull()()
	known := m.word(m.ownTask(), toCache...)
	entries, _ := m.ring(known+uint64(list), mostCaches)
	for _, entry := range entries {
		cache := entry - uint64(list)
		// A slab is aligned to its size. It may be smaller than usual or gone by now, or the list may be empty.
		// The map then fails the check.
		size := uint64(os.Getpagesize()) << (uint32(m.word(cache, shape)) >> orderShift)
		page := m.word(cache, node, partial) - uint64(slabList)
		candidate := base.around(m.word(page, freelist)&-size, page, userMask)
		candidate.CacheOfCaches = candidate.cacheOf(m, known)
		if of := candidate.CacheOfCaches; of != 0 && candidate.cacheOf(m, of) == of && m.text(m.word(of, name)) == "kmem_cache" {
			return candidate, nil
		}
	}
	return SlabMap{}, errors.New("its pages do not lie as expected")
}

// leaveSlabsHalfFull makes sure that some cache has a list of partly used slabs, which none may have soon after boot.
// It has the kernel allocate a thousand descriptions of mappings, and free half of them.
func leaveSlabsHalfFull() (undo func()) {
	const mappings = 1024
	pageSize := os.Getpagesize()
	area, err := unix.Mmap(-1, 0, mappings*pageSize, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return func() {}
	}
	// Errors are ignored, since they only make the search less likely to find a slab.
	for page := 0; page < mappings; page += 2 {
		_ = unix.Mprotect(area[page*pageSize:][:pageSize], unix.PROT_READ)
	}
	for page := 0; page < mappings; page += 4 {
		_ = unix.Mprotect(area[page*pageSize:][:pageSize], unix.PROT_NONE)
	}
	return func() { _ = unix.Munmap(area) }
}

// around returns the map of the memory near the start of a page whose struct page is known.
func (s SlabMap) around(address, page, userMask uint64) SlabMap {
	// x86-64 leaves more room than this after the linear map. On arm64 that map ends halfway through a space
	// as large as a process's. It may begin far below that space, since a kernel with 52-bit addresses gives processes 48 or fewer.
	const reach = 8 << 40
	pageSize := uint64(os.Getpagesize())
	lowest, highest := uint64(1<<63), uint64(math.MaxUint64-reach)
	if runtime.GOARCH == "arm64" {
		highest = ^(userMask >> 1)
	}
	if address < lowest || address >= highest {
		return s
	}
	s.Start = max(address-reach, lowest)
	s.Size = address + min(reach, highest-address) - s.Start
	s.FirstPage = page - (address-s.Start)/pageSize*s.PageStructSize
	return s
}

func (s SlabMap) cacheOf(m *Memory, address uint64) uint64 {
	if address-s.Start >= s.Size {
		return 0
	}
	page := s.FirstPage + (address-s.Start)/uint64(os.Getpagesize())*s.PageStructSize
	switch head := m.word(page, s.Head); {
	case head&1 == 0:
	case head > math.MaxUint64-1<<30:
		page &= head
	default:
		page = head - 1
	}
	return m.word(page, s.Cache)
}
