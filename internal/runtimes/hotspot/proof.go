package hotspot

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	maxRanges = 1024 // the kernel's limit for one call
	// What was seen this recently is still believed after the process has ended. If it is found replaced,
	// the samples at hand may be of either the old or the new, and are cut.
	recently = uint64(2 * time.Second)
)

// proof is the bytes that show that something in kprof's cache is still in the JVM, which frees compiled code and
// classes and puts others at the same addresses. Every proof that a batch of samples relied on is read again after it.
type proof struct {
	extent
	ranges []Range
	bytes  []byte

	confirmedAt uint64
	queued      bool
	stale       bool
}

// extent is the addresses from start up to end.
type extent struct{ start, end uint64 }

func (e extent) contains(address uint64) bool { return e.start <= address && address < e.end }

// replacement is memory that was found, at a time, to hold something else than shortly before.
type replacement struct {
	extent
	at uint64
}

// witness adds some memory, as it is now, to a proof.
func (vm *VM) witness(p *proof, address, size uint64) {
	if size > 0 {
		p.ranges, p.bytes = append(p.ranges, Range{Base: uintptr(address), Len: int(size)}), append(p.bytes, vm.bytes(address, size)...)
	}
}

// witnessed returns a field, and adds it to a proof.
func (vm *VM) witnessed(p *proof, base uint64, f field) uint64 {
	vm.witness(p, base+f.offset, f.size)
	return vm.get(base, f)
}

// rely has a proof checked after this batch. It returns false if the proof is already known to fail.
func (vm *VM) rely(p *proof) bool {
	if !p.queued && !p.stale {
		p.queued, vm.relied = true, append(vm.relied, p)
	}
	return !p.stale
}

// confirm checks the proofs that were relied on, with one system call for many, and reports whether all of them hold.
func (vm *VM) confirm(now uint64) bool {
	vm.replaced = slices.DeleteFunc(vm.replaced, func(r replacement) bool { return now-r.at > 2*recently })
	all := true
	for left := vm.relied; len(left) > 0; {
		ranges, size, count := vm.ranges[:0], 0, 0
		for ; count < len(left) && len(ranges)+len(left[count].ranges) <= maxRanges; count++ {
			ranges, size = append(ranges, left[count].ranges...), size+len(left[count].bytes)
		}
		vm.ranges, vm.buffer = ranges, slices.Grow(vm.buffer[:0], size)
		n, err := vm.memory.Read(vm.buffer[:size], ranges)
		found, ended := vm.buffer[:n], errors.Is(err, unix.ESRCH)

		for _, p := range left[:count] {
			left, p.queued = left[1:], false
			isRecent, wasRead := p.confirmedAt != 0 && now-p.confirmedAt < recently, len(found) >= len(p.bytes)
			switch {
			case wasRead && slices.Equal(found[:len(p.bytes)], p.bytes):
				p.confirmedAt = now
			case !ended || !isRecent:
				p.stale, all = true, false
				if isRecent && len(vm.replaced) < maxRanges {
					vm.replaced = append(vm.replaced, replacement{p.extent, now})
				}
			}
			if wasRead {
				found = found[len(p.bytes):]
			} else if !ended {
				break // the read stopped here, so the rest need another
			}
		}
	}
	clear(vm.relied)
	vm.relied = vm.relied[:0]
	return all
}

// isAmbiguous reports whether an address may have held something else at a time than it does now.
func (vm *VM) isAmbiguous(address, at uint64) bool {
	for _, r := range vm.replaced {
		if at < r.at && r.contains(address) {
			return true
		}
	}
	return false
}
