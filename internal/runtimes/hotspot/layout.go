package hotspot

import "fmt"

// oldestRelease is the first with a segmented code cache and today's interpreter frames.
const oldestRelease = 9

// layout is where this JVM keeps what kprof reads.
type layout struct {
	release uint64

	cache struct{ low, high, heaps, count, list, callStubReturn field }
	heap  struct {
		memory, segmentMap, log2Segment, low, high, used field
		blockSize                                        uint64
	}
	// A blob has either codeBegin, an address, or from JDK 23 codeOffset.
	blob struct{ name, size, frameWords, codeBegin, codeOffset, dataOffset field }
	// JDK 23 turned most of an nmethod's addresses into offsets, and moved its debug information to immutableData.
	// JDK 25 moved its table of methods to mutableData.
	nmethod struct {
		method, compileID, entry, osrEntry, stubs, originalPC, deopt, deoptHandle field
		pcs, pcsEnd, scopes, metadata, immutableData, mutableData, relocationSize field
	}
	pcDesc struct {
		pc, scope field
		size      uint64
	}
	interpreter struct{ queue, buffer, end, codeletSize, description field }
	method      struct {
		body, pool, words, flags, codeSize, name field
		bodySize                                 uint64
	}
	class struct {
		holder, name, fileInPool, fileInClass, poolLength field
		poolSize                                          uint64
	}
	symbol struct{ length, text field }
}

// newLayout goes by which members exist. Only the coding of debug information has to be told from the release's number.
func newLayout(r *reader, t *tables) (*layout, error) {
	l := &layout{release: r.get(0, t.optional("Abstract_VM_Version._vm_major_version"))}

	cache, heap, blob := &l.cache, &l.heap, &l.blob
	cache.heaps, cache.low, cache.high = t.need("CodeCache._heaps"), t.need("CodeCache._low_bound"), t.need("CodeCache._high_bound")
	cache.count, cache.list = t.need("GrowableArrayBase._len", "GenericGrowableArray._len"), t.need("GrowableArray<int>._data")
	cache.callStubReturn = t.need("StubRoutines._call_stub_return_address")
	heap.memory, heap.segmentMap, heap.log2Segment = t.need("CodeHeap._memory"), t.need("CodeHeap._segmap"), t.need("CodeHeap._log2_segment_size")
	heap.low, heap.high = t.need("VirtualSpace._low"), t.need("VirtualSpace._high")
	heap.used, heap.blockSize = t.need("HeapBlock::Header._used"), t.size("HeapBlock")
	blob.name, blob.size, blob.frameWords = t.need("CodeBlob._name"), t.need("CodeBlob._size"), t.need("CodeBlob._frame_size")
	blob.dataOffset = t.need("CodeBlob._data_offset")

	n := &l.nmethod
	n.method, n.compileID = t.need("nmethod._method", "CompiledMethod._method"), t.need("nmethod._compile_id")
	n.osrEntry, n.stubs, n.originalPC = t.need("nmethod._osr_entry_point"), t.need("nmethod._stub_offset"), t.need("nmethod._orig_pc_offset")
	n.pcs = t.need("nmethod._scopes_pcs_offset")
	n.immutableData = t.optional("nmethod._immutable_data")
	if n.immutableData.exists() {
		blob.codeOffset, n.entry = t.need("CodeBlob._code_offset"), t.need("nmethod._verified_entry_offset")
		n.scopes = t.need("nmethod._scopes_data_offset")
		n.pcsEnd = n.scopes
		n.deopt = t.need("nmethod._deopt_handler_offset", "nmethod._deopt_handler_entry_offset")
		n.deoptHandle = t.optional("nmethod._deopt_mh_handler_offset")
	} else {
		blob.codeBegin, n.entry = t.need("CodeBlob._code_begin"), t.need("nmethod._verified_entry_point")
		n.scopes, n.pcsEnd = t.need("CompiledMethod._scopes_data_begin"), t.need("nmethod._dependencies_offset")
		n.deopt, n.deoptHandle = t.need("CompiledMethod._deopt_handler_begin"), t.need("CompiledMethod._deopt_mh_handler_begin")
	}
	n.mutableData = t.optional("CodeBlob._mutable_data")
	if n.mutableData.exists() {
		n.relocationSize = t.need("CodeBlob._relocation_size")
	} else {
		n.metadata = t.need("nmethod._metadata_offset")
	}
	l.pcDesc.pc, l.pcDesc.scope, l.pcDesc.size = t.need("PcDesc._pc_offset"), t.need("PcDesc._scope_decode_offset"), t.size("PcDesc")

	i := &l.interpreter
	i.queue, i.buffer, i.end = t.need("AbstractInterpreter._code"), t.need("StubQueue._stub_buffer"), t.need("StubQueue._queue_end")
	i.codeletSize, i.description = t.need("InterpreterCodelet._size"), t.need("InterpreterCodelet._description")

	m, c := &l.method, &l.class
	m.body, m.pool, m.words = t.need("Method._constMethod"), t.need("ConstMethod._constants"), t.need("ConstMethod._constMethod_size")
	m.flags, m.codeSize = t.need("ConstMethod._flags._flags", "ConstMethod._flags"), t.need("ConstMethod._code_size")
	m.name, m.bodySize = t.need("ConstMethod._name_index"), t.size("ConstMethod")
	c.holder, c.name = t.need("ConstantPool._pool_holder"), t.need("Klass._name")
	c.poolLength, c.poolSize = t.need("ConstantPool._length"), t.size("ConstantPool")
	c.fileInPool, c.fileInClass = t.optional("ConstantPool._source_file_name_index"), t.optional("InstanceKlass._source_file_name_index")
	l.symbol.length, l.symbol.text = t.need("Symbol._length"), t.need("Symbol._body", "Symbol._body[0]")

	switch {
	case t.missing == "CodeCache._heaps":
		return nil, fmt.Errorf("it is older than JDK %d", oldestRelease)
	case t.missing != "":
		return nil, fmt.Errorf("this HotSpot, of JDK %d, does not describe its %s", l.release, t.missing)
	}
	return l, nil
}
