// Package lockname names a kernel lock by the per-CPU variable or the slab object that it lies in.
package lockname

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cilium/ebpf/btf"
)

// MmapLock is the name of the lock on an address space, whichever process's it is.
const MmapLock = "mmap_lock"

// These locks are better known by other names.
var knownAs = map[string]string{"runqueues.__lock": "rq_lock", "runqueues.lock": "rq_lock", "mm_struct.mmap_lock": MmapLock}

// Object is a place in an object of a slab cache.
type Object struct {
	Cache        string
	Size, Offset uint32
	Shared       bool // the kernel has merged several caches into this one, so its objects have several types
}

// Namer is for one goroutine at a time.
type Namer struct {
	// types returns the kernel's types for "", and else a loadable module's or nil.
	types     func(module string) *btf.Spec
	variables []btf.VarSecinfo
	areas     []uint64 // where each CPU's variables begin, in order
	objects   map[Object]string
}

// New takes the address of each CPU's run queue. types returns the kernel's types for "", and else a module's or nil.
func New(types func(module string) *btf.Spec, runQueues []uint64) *Namer {
	n := &Namer{types: types, objects: map[Object]string{}}
	var section *btf.Datasec
	if types("").TypeByName(".data..percpu", &section) != nil {
		return n
	}
	n.variables = slices.SortedFunc(slices.Values(section.Vars), func(a, b btf.VarSecinfo) int { return cmp.Compare(a.Offset, b.Offset) })
	if i := slices.IndexFunc(n.variables, func(v btf.VarSecinfo) bool { return v.Type.TypeName() == "runqueues" }); i >= 0 {
		for _, queue := range slices.Sorted(slices.Values(runQueues)) {
			n.areas = append(n.areas, queue-uint64(n.variables[i].Offset))
		}
	}
	return n
}

// PerCPU names a lock in one of the kernel's per-CPU variables, as in hrtimer_bases.lock, or returns "".
func (n *Namer) PerCPU(address uint64) string {
	next, _ := slices.BinarySearch(n.areas, address+1)
	if next == 0 {
		return ""
	}
	offset := address - n.areas[next-1]
	next, _ = slices.BinarySearchFunc(n.variables, offset+1, func(v btf.VarSecinfo, at uint64) int { return cmp.Compare(uint64(v.Offset), at) })
	if next == 0 {
		return ""
	}
	entry := n.variables[next-1]
	variable, ok := entry.Type.(*btf.Var)
	offset -= uint64(entry.Offset)
	if !ok || offset >= uint64(entry.Size) {
		return ""
	}
	path, _ := pathToLock(variable.Type, uint32(offset))
	return cmp.Or(knownAs[variable.Name+path], variable.Name+path)
}

// InObject names a lock by its structure and field where those are certain, and else by its cache.
func (n *Namer) InObject(object Object) string {
	// A cache can be made under ever new names.
	const mostKept = 4096
	name, known := n.objects[object]
	if !known {
		// On PREEMPT_RT the writers of a read-write lock first queue on a mutex inside it.
		name = strings.TrimSuffix(n.field(object), ".rwbase.rtmutex")
		name = cmp.Or(knownAs[name], name, object.Cache)
		if len(n.objects) == mostKept {
			clear(n.objects)
		}
		n.objects[object] = name
	}
	return name
}

// field goes by three things that must all agree, since BTF does not say which type a cache holds:
// the structure is named like the cache, has the size of its objects, and has a lock at that very offset.
func (n *Namer) field(object Object) string {
	if object.Shared {
		return ""
	}
	module, _, _ := strings.Cut(object.Cache, "_")
	for _, from := range []string{"", module} {
		types := n.types(from)
		if types == nil {
			continue
		}
		var found []string
		for _, name := range structuresOf(object.Cache) {
			var structure *btf.Struct
			if types.TypeByName(name, &structure) != nil || !fits(structure, object) {
				continue
			}
			if path, ok := pathToLock(structure, object.Offset); ok {
				found = append(found, name+path)
			}
		}
		if len(found) == 1 {
			return found[0]
		}
	}
	return ""
}

// fits allows for two structures that end in an array whose length is set at boot.
func fits(structure *btf.Struct, object Object) bool {
	grows := structure.Name == "mm_struct" || structure.Name == "task_struct"
	return structure.Size == object.Size || grows && structure.Size < object.Size
}

// structuresOf returns the names that the structure of a cache's objects may have, by the kernel's habits.
func structuresOf(cache string) []string {
	switch cache {
	case "filp":
		return []string{"file"}
	case "sock_inode_cache":
		return []string{"socket_alloc"}
	}
	stem, _, _ := strings.Cut(strings.ToLower(cache), "-")
	for _, suffix := range []string{"_cache", "_cachep", "_jar"} {
		stem = strings.TrimSuffix(stem, suffix)
	}
	return []string{stem, stem + "_info", stem + "_struct", strings.Replace(stem, "v6", "6", 1) + "_sock"}
}
