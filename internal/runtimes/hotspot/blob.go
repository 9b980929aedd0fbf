package hotspot

import "strings"

const (
	maxHeaps = 16
	// A hop back through the segment map is up to 254 segments. Merged blocks make some shorter.
	maxHops      = 4096
	freeSegment  = 0xff
	maxBlobSize  = 64 << 20
	maxFrameSize = 1 << 20
)

type blobKind uint8

const (
	// stubBlob is a routine of the JVM's, which may or may not make a frame.
	stubBlob blobKind = iota
	// dispatchBlob is code that passes a call on, and makes no frame.
	dispatchBlob
	// upcallBlob is where native code calls Java through the foreign function interface.
	upcallBlob
	// helperBlob is a routine that native code calls, and that makes no frame.
	helperBlob
	interpreterBlob
	compiledBlob
	// wrapperBlob is compiled code that calls a native method.
	wrapperBlob
)

// blob is what kprof keeps of a CodeBlob, one allocation in the JVM's code cache. Its extent includes its header.
type blob struct {
	proof
	kind      blobKind
	name      string
	code      extent
	frameSize uint64 // with the return address; zero if it is not fixed
}

func kindOf(name string) blobKind {
	switch {
	case name == "nmethod":
		return compiledBlob
	case name == "native nmethod":
		return wrapperBlob
	case name == "Interpreter":
		return interpreterBlob
	case strings.HasPrefix(strings.ToLower(name), "upcall"):
		return upcallBlob
	case strings.HasPrefix(name, "flush_icache"), strings.HasPrefix(name, "jni_fast_"):
		return helperBlob
	case strings.HasSuffix(name, "adapters"), name == "vtable chunks", name == "InlineCacheBuffer", name == "native signature handlers":
		return dispatchBlob
	}
	return stubBlob
}

// blobAt returns the blob whose code holds an address, or nil.
func (vm *VM) blobAt(pc uint64) *blob {
	block, ok := vm.blockAt(pc)
	if !ok {
		return nil
	}
	b := vm.blobs[block]
	if b == nil || b.stale {
		if b = vm.readBlob(block); b == nil {
			return nil
		}
		vm.blobs[block], vm.cached = b, vm.cached+entrySize+len(b.name)
	}
	vm.rely(&b.proof)
	if !b.code.contains(pc) {
		return nil
	}
	return b
}

// blockAt finds the start of an allocation. A heap has a byte for each segment, which says how far to step back, and is zero at the start.
func (vm *VM) blockAt(pc uint64) (uint64, bool) {
	l, heaps := &vm.heap, vm.get(0, vm.cache.heaps)
	for i := range min(vm.get(heaps, vm.cache.count), maxHeaps) {
		heap := vm.word(vm.get(heaps, vm.cache.list) + 8*i)
		memory := extent{vm.get(heap+l.memory.offset, l.low), vm.get(heap+l.memory.offset, l.high)}
		if !memory.contains(pc) {
			continue
		}
		shift, steps := vm.get(heap, l.log2Segment), vm.get(heap+l.segmentMap.offset, l.low)
		segment := (pc - memory.start) >> shift
		for range maxHops {
			step := uint64(vm.bytes(steps+segment, 1)[0])
			if step == freeSegment || step > segment || vm.failed {
				break
			} else if step == 0 {
				return memory.start + segment<<shift, true
			}
			segment -= step
		}
	}
	return 0, false
}

func (vm *VM) readBlob(block uint64) *blob {
	l, b, start := &vm.blob, new(blob), block+vm.heap.blockSize
	// A freed blob keeps its bytes until they are written over, so only the block's header shows that it is gone.
	used, size := vm.witnessed(&b.proof, block, vm.heap.used), vm.get(start, l.size)
	if used == 0 || size > maxBlobSize {
		return nil
	}
	b.extent, b.name = extent{start, start + size}, strings.ToValidUTF8(vm.text(vm.get(start, l.name)), "\uFFFD")
	b.kind, b.code = kindOf(b.name), extent{vm.get(start, l.codeBegin), start + vm.get(start, l.dataOffset)}
	if l.codeOffset.exists() {
		b.code.start = start + vm.get(start, l.codeOffset)
	}
	if words := vm.get(start, l.frameWords); words >= 2 && words <= maxFrameSize/8 {
		b.frameSize = 8 * words
	}
	if b.kind == compiledBlob || b.kind == wrapperBlob {
		vm.witnessed(&b.proof, start, vm.nmethod.compileID)
	} else {
		vm.witnessed(&b.proof, start, l.name)
	}
	if vm.failed || b.name == "" || !b.contains(b.code.start) || b.code.end > b.end {
		return nil
	}
	return b
}

// interpreterFrameMayBePartial reports whether an address is in one of the interpreter's routines that build or remove a frame.
func (vm *VM) interpreterFrameMayBePartial(pc uint64) bool {
	const maxCodelets = 1024
	l := &vm.interpreter
	if vm.edges == nil {
		queue := vm.get(0, l.queue)
		at := vm.get(queue, l.buffer)
		end, edges := at+vm.get(queue, l.end), []extent{}
		for n := 0; n < maxCodelets && at < end; n++ {
			next, name := at+vm.get(at, l.codeletSize), vm.text(vm.get(at, l.description))
			if strings.HasPrefix(name, "method entry") || strings.HasSuffix(name, "return") ||
				name == "return_register_finalizer" || name == "throw exception entrypoints" {
				edges = append(edges, extent{at, next})
			}
			at = next
		}
		if vm.failed {
			return true
		}
		vm.edges = edges
	}
	for _, edge := range vm.edges {
		if edge.contains(pc) {
			return true
		}
	}
	return false
}
