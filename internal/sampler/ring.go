package sampler

import (
	"math/bits"
	"os"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// At 999 Hz, this many CPUs hold their ring's lock for well under 1% of the time.
const cpusPerRing = 16

// The frames and registers before a stack's bytes, and the page after them, take well under the rest.
const largestRecord = int(bpfLimitMAX_STACK_COPY) + 64<<10

// ringSize is room for 50 ms of samples that each carry 16 KiB of stack.
func ringSize(config *Config, settings *bpfSettings, cpus int) uint32 {
	const smallest, largest, burstRate = 2 << 20, 32 << 20, 2500
	rate := config.Frequency
	switch {
	case config.Period != 0 && settings.TracesEvents:
		return largest
	case settings.TracesEvents:
		rate += 4 * config.budget() // a burst begins with far more samples than the budget
	case slices.ContainsFunc(config.Events, func(e Event) bool { return config.PeriodOf(e) != 0 && (e.Kind != Clock || config.Period != 0) }):
		rate = max(rate, burstRate)
	}
	if config.OffCPU {
		rate += burstRate
	}
	if config.Causes {
		rate += burstRate
	}
	wanted := uint64(min(cpus, cpusPerRing)) * rate * (16 << 10) / 20
	return 1 << (bits.Len64(min(max(wanted, smallest), largest)) - 1)
}

// ring reads a BPF ring buffer. cilium/ebpf's reader would copy the whole of each record, spare room and all, to Go's heap.
type ring struct {
	object *ebpf.Map
	watch  *os.File
	// The start of the data is mapped again after its end, so a record that wraps is still contiguous.
	consumerPage, producerPages, data []byte
	size                              uint64
}

func (s *Sampler) openRings() error {
	possible, err := ebpf.PossibleCPU()
	if err != nil {
		return err
	}
	for range (possible + cpusPerRing - 1) / cpusPerRing {
		r := new(ring)
		s.rings = append(s.rings, r)
		if err := r.open(s.settings.RingSize); err != nil {
			return err
		}
		if r.watch, err = s.poller.watch(r.object.FD()); err != nil {
			return err
		}
	}
	return nil
}

func (r *ring) open(size uint32) (err error) {
	if r.object, err = ebpf.NewMap(&ebpf.MapSpec{Name: "kprof_ring", Type: ebpf.RingBuf, MaxEntries: size}); err != nil {
		return err
	}
	page := os.Getpagesize()
	if r.consumerPage, err = unix.Mmap(r.object.FD(), 0, page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err != nil {
		return err
	}
	if r.producerPages, err = unix.Mmap(r.object.FD(), int64(page), page+int(size)+largestRecord, unix.PROT_READ, unix.MAP_SHARED); err != nil {
		return err
	}
	r.data, r.size = r.producerPages[page:], uint64(size)
	// A core dump of kprof must not put stack bytes on a disk.
	_ = unix.Madvise(r.producerPages, unix.MADV_DONTDUMP)
	return nil
}

// read passes on each finished record and frees its room. It stops at a record that take refuses.
func (r *ring) read(take func([]byte) bool) {
	const headerSize, busy, discarded = 8, 1 << 31, 1 << 30
	consumed := view[uint64](r.consumerPage)
	for at, end := *consumed, atomic.LoadUint64(view[uint64](r.producerPages)); at < end; {
		record := r.data[at&(r.size-1):]
		header := atomic.LoadUint32(view[uint32](record))
		if header&busy != 0 {
			break
		}
		size := uint64(header &^ discarded)
		if header&discarded == 0 && !take(record[headerSize:][:size]) {
			return
		}
		at += (headerSize + size + 7) &^ 7
		atomic.StoreUint64(consumed, at)
	}
}

func (r *ring) close() {
	_ = unix.Munmap(r.consumerPage)
	_ = unix.Munmap(r.producerPages)
	r.watch.Close()
	r.object.Close()
}

// view reads aligned bytes as a struct that the kernel wrote.
func view[T any](data []byte) *T {
	var value T
	return (*T)(unsafe.Pointer(unsafe.SliceData(data[:unsafe.Sizeof(value)])))
}
