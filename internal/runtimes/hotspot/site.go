package hotspot

import (
	"sort"

	"github.com/kprof/kprof/internal/objfile/source"
	"github.com/kprof/kprof/internal/unwind"
)

// HotSpot inlines 15 calls deep, and deeper for method handles.
const maxInlined = 256

// site is what is known of one address in the code cache.
type site struct {
	blob  *blob
	place *Place
	// recorded says that the compiler described this very address, as it does for every call of Java code.
	recorded bool
	// originalPCAt is set for a frame that is to be deoptimized. Its true address is this far above its stack pointer.
	originalPCAt uint64
	isDeopt      bool
	// shape is how much of a compiled frame there is at this address.
	shape shape
	// partial says that the interpreter may be building or removing its frame.
	partial bool
	// follows says that a call comes before a return address, and target where that call goes, if the code shows it.
	follows bool
	target  uint64
}

// shape says that the caller's sp = sp + size. The return address is below that, and the caller's fp below the return address.
type shape struct {
	size             uint64
	fpInRegister     bool
	returnInRegister bool
}

// siteAt returns nil if there is no code at a frame's address, or it cannot be read.
func (vm *VM) siteAt(at unwind.Frame) *site {
	key := at.Address << 1
	if at.IsReturn {
		key++
	}
	if s := vm.sites[key]; s != nil && vm.rely(&s.blob.proof) {
		return s
	}
	vm.failed = false
	b := vm.blobAt(at.Instruction())
	if b == nil {
		return nil
	}
	s := &site{blob: b, shape: shape{size: b.frameSize}}
	if at.IsReturn {
		s.target, s.follows = vm.cpu.callBefore(vm.bytes(at.Address-longestCall, longestCall), at.Address)
	}
	if b.kind == compiledBlob || b.kind == wrapperBlob {
		vm.describe(s, at)
	} else {
		s.place = vm.place(source.Line{Function: b.name})
		s.partial = b.kind == interpreterBlob && !at.IsReturn && vm.interpreterFrameMayBePartial(at.Address)
	}
	if s.place == nil || vm.failed {
		return nil
	}
	vm.sites[key], vm.newSites, vm.cached = s, append(vm.newSites, key), vm.cached+entrySize
	return s
}

// describe fills in a site in an nmethod, which is the compiled code of one method.
func (vm *VM) describe(s *site, at unwind.Frame) {
	l, b := &vm.nmethod, s.blob
	outer := vm.methodAt(vm.get(b.start, l.method))
	if outer == nil {
		return
	}
	entry, deopt, deoptHandle := vm.get(b.start, l.entry), vm.get(b.start, l.deopt), vm.get(b.start, l.deoptHandle)
	if l.immutableData.exists() {
		entry, deopt, deoptHandle = b.code.start+entry, b.start+deopt, b.start+deoptHandle
	}
	index := noIndex
	if !at.IsReturn && b.kind == compiledBlob && at.Address >= b.start+vm.get(b.start, l.stubs) {
		// After the body are stubs that the method itself calls, and that pass the call on.
		s.place, s.shape = vm.place(source.Line{Function: "nmethod stubs"}), vm.cpu.noFrame
		return
	} else if !at.IsReturn {
		s.shape = vm.shapeAt(b, at.Address, entry)
		if at.Address < entry+prologueSize {
			index = 0
		}
	} else if b.kind == compiledBlob && (at.Address == deopt || at.Address == deoptHandle) {
		s.isDeopt, s.originalPCAt = true, vm.get(b.start, l.originalPC)
	}
	if b.kind == compiledBlob && s.shape == (shape{size: b.frameSize}) {
		scope, exact := vm.scopeAt(b, at.Address)
		if !exact || !at.IsReturn {
			s.shape.size += vm.cpu.pushed(vm.bytes(at.Address, min(prologueSize, b.code.end-at.Address)))
		}
		if scope != 0 {
			s.place, s.recorded = vm.inlined(b, scope, outer), exact
			return
		}
	}
	s.place = vm.placeAt(outer, index)
}

// A prologue lies within this many bytes of its entry, and what matters of an epilogue is no longer.
const prologueSize = 128

// shapeAt says how much of its frame compiled code has when it is stopped at an address.
func (vm *VM) shapeAt(b *blob, pc, entry uint64) shape {
	// Before the entry the receiver's class is checked.
	if b.frameSize == 0 || pc <= entry {
		return vm.cpu.noFrame
	}
	for _, entry := range []uint64{vm.get(b.start, vm.nmethod.osrEntry), entry} {
		if pc-entry < prologueSize {
			if built, done := vm.cpu.prologue(vm.bytes(entry, pc-entry), b.frameSize); !done {
				return built
			}
		}
	}
	if left, ok := vm.cpu.epilogue(vm.bytes(pc, min(prologueSize, b.code.end-pc)), pc, b.extent); ok {
		return left
	}
	return shape{size: b.frameSize}
}

// scopeAt returns the offset of the scope that the compiler recorded at an address or next after it, or zero.
func (vm *VM) scopeAt(b *blob, pc uint64) (scope uint64, exact bool) {
	const lookAhead = 8
	l, desc, base := &vm.nmethod, &vm.pcDesc, b.start
	if l.immutableData.exists() {
		base = vm.get(b.start, l.immutableData)
	}
	start, end := base+vm.get(b.start, l.pcs), base+vm.get(b.start, l.pcsEnd)
	if end-start > maxBlobSize {
		return 0, false
	}
	count, wanted := int((end-start)/desc.size), int32(pc-b.code.start)
	offsetOf := func(i int) int32 { return int32(vm.get(start+uint64(i)*desc.size, desc.pc)) }
	first := sort.Search(count, func(i int) bool { return offsetOf(i) >= wanted })
	for i := first; i < min(count, first+lookAhead); i++ {
		if scope := vm.get(start+uint64(i)*desc.size, desc.scope); scope != 0 {
			return scope, offsetOf(i) == wanted
		}
	}
	return 0, false
}

// inlined returns the methods of a scope and of those around it, or nil unless they lead out to the method that was compiled.
// A scope begins with three numbers: the offset of the scope around it, its method's place in a table, and its bytecode index + 1.
func (vm *VM) inlined(b *blob, scope uint64, outer *method) *Place {
	l := &vm.nmethod
	scopes, table := vm.get(b.start, l.scopes), b.start+vm.get(b.start, l.metadata)
	if l.immutableData.exists() {
		scopes, table = scopes+vm.get(b.start, l.immutableData), table+vm.get(b.start, vm.blob.dataOffset)
	}
	if l.mutableData.exists() {
		table = vm.get(b.start, l.mutableData) + vm.get(b.start, l.relocationSize)
	}
	var lines []source.Line
	for len(lines) < maxInlined {
		s := stream{bytes: vm.bytes(scopes+scope, 3*maxNumberSize), skipsZero: vm.skipsZero()}
		around, number, index := uint64(s.unsigned()), uint64(s.unsigned()), int(s.unsigned())-1
		m := vm.methodAt(vm.word(table + 8*(number-1)))
		if m == nil || number == 0 {
			return nil
		}
		lines, scope = append(lines, m.lineAt(index)), around
		if around == 0 {
			if m.name != outer.name {
				return nil
			}
			return vm.place(lines...)
		}
	}
	return nil
}
