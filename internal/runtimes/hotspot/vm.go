// Package hotspot follows and names the Java frames of a HotSpot JVM, from a copy of a thread's stack and the JVM's memory.
// That memory is read a little after the sample, and is trusted in nothing: every read and every walk is bounded.
package hotspot

import (
	"cmp"
	"errors"
	"strconv"

	"github.com/kprof/kprof/internal/objfile/source"
	"github.com/kprof/kprof/internal/unwind"
)

const (
	// A VM forgets all that it has read once that takes about this much. entrySize is the cost of one thing beside its text.
	maxCached = 32 << 20
	entrySize = 256
	// A batch is walked again if something that it relied on had been replaced, but only so often.
	maxPasses = 4
)

// Place is one frame: a method and those inlined in it, innermost first, or one of the JVM's stubs. It never changes.
type Place struct{ Lines []source.Line }

// Query asks for the Java frames that begin at some registers.
type Query struct {
	Time      uint64
	Registers unwind.Registers
	Stack     unwind.Stack
	Limit     int // on the number of frames
}

// Result is a run of Java frames, leaf first. If Outcome is unwind.Complete, the stack goes on in native code at Caller.
type Result struct {
	Places  []*Place
	Caller  unwind.Registers
	Outcome unwind.Outcome
}

// Target is the JVM to read.
type Target struct {
	Memory Memory
	// Symbols has the address in the process of each symbol of libjvm.so that begins with SymbolPrefix.
	Symbols map[string]uint64
	Arch    *unwind.Arch
	// AddressMask clears the signature from a return address.
	AddressMask uint64
	// Now is the clock of the samples.
	Now func() uint64
}

// VM is one JVM. Any goroutine may call Contains, and one at a time Unwind.
type VM struct {
	Target
	// Code is the code cache.
	Code extent

	reader
	*layout
	cpu            *cpu
	callStubReturn uint64
	edges          []extent // of the interpreter

	blobs   map[uint64]*blob
	sites   map[uint64]*site
	methods map[uint64]*method
	classes map[uint64]*class
	places  map[string]*Place
	cached  int

	replaced []replacement
	// These last for one pass over a batch.
	relied   []*proof
	newSites []uint64
	// These only save allocations.
	scratch []*Place
	ranges  []Range
	buffer  []byte
}

// ErrNotStarted is the error for a process that has not yet started the HotSpot that it loaded, or now runs another program.
var ErrNotStarted = errors.New("the JVM has not started")

// Open reads how a JVM lays out its memory. The error says why it is one that cannot be read.
func Open(target Target) (*VM, error) {
	vm := &VM{Target: target, reader: reader{memory: target.Memory}, cpu: cpuOf(target.Arch)}
	vm.forget()
	defer vm.forget()
	tables, err := readTables(&vm.reader, target.Symbols)
	if err != nil {
		return nil, err
	}
	if vm.layout, err = newLayout(&vm.reader, tables); err != nil {
		return nil, err
	}
	vm.Code = extent{vm.get(0, vm.cache.low), vm.get(0, vm.cache.high)}
	if vm.failed || vm.Code.end == 0 {
		return nil, cmp.Or(vm.err, ErrNotStarted)
	}
	return vm, nil
}

// Contains reports whether an address is in the JVM's code cache.
func (vm *VM) Contains(address uint64) bool { return vm.Code.contains(address) }

// Unwind answers a batch of queries, whose samples must have been taken before the call. It may wait for the process.
func (vm *VM) Unwind(queries []Query) []Result {
	results := make([]Result, len(queries))
	for range maxPasses {
		if vm.sites == nil || vm.cached > maxCached {
			vm.blobs, vm.sites, vm.methods, vm.classes = map[uint64]*blob{}, map[uint64]*site{}, map[uint64]*method{}, map[uint64]*class{}
			vm.places, vm.cached = map[string]*Place{}, 0
		}
		if vm.callStubReturn == 0 {
			vm.callStubReturn = vm.get(0, vm.cache.callStubReturn)
		}
		vm.newSites = vm.newSites[:0]
		for i := range queries {
			results[i] = vm.follow(&queries[i])
		}
		vm.forget()
		if vm.confirm(vm.Now()) {
			return results
		}
		// A cached site is checked only through its blob, so the new ones are dropped: they may name a method that is gone.
		for _, key := range vm.newSites {
			delete(vm.sites, key)
		}
	}
	for i := range results {
		results[i] = Result{Outcome: unwind.CodeReplaced}
	}
	return results
}

// place returns the one Place with these lines.
func (vm *VM) place(lines ...source.Line) *Place {
	key := vm.buffer[:0]
	for _, l := range lines {
		key = append(append(append(key, l.Function...), 0), l.File...)
		key = append(strconv.AppendInt(append(strconv.AppendInt(append(key, 0), int64(l.Line), 10), 0), int64(l.StartLine), 10), 0)
	}
	vm.buffer = key
	place := vm.places[string(key)]
	if place == nil {
		place = &Place{lines}
		vm.places[string(key)], vm.cached = place, vm.cached+entrySize+2*len(key)
	}
	return place
}
