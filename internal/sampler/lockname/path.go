package lockname

import (
	"slices"
	"strings"

	"github.com/cilium/ebpf/btf"
)

// lockTypes are the structures and typedefs whose address the lock tracepoints pass.
var lockTypes = strings.Fields(`spinlock raw_spinlock qspinlock rwlock_t qrwlock mutex ww_mutex rw_semaphore semaphore
	percpu_rw_semaphore rt_mutex rt_mutex_base rwbase_rt`)

func isLock(t btf.Type) bool {
	return slices.Contains(lockTypes, t.TypeName()) || slices.Contains(lockTypes, btf.UnderlyingType(t).TypeName())
}

// pathToLock returns the members that lead to the outermost lock at an offset in a type, as in ".vfs_inode.i_rwsem".
// It reports false if no lock begins there, or if the members of a union differ on which one does.
func pathToLock(t btf.Type, offset uint32) (path string, ok bool) {
	if offset == 0 && isLock(t) {
		return "", true
	}
	var members []btf.Member
	switch composite := btf.UnderlyingType(t).(type) {
	case *btf.Array:
		if size, _ := btf.Sizeof(composite.Type); size > 0 {
			path, ok = pathToLock(composite.Type, offset%uint32(size))
		}
		if !ok {
			return "", false
		}
		return "[]" + path, true
	case *btf.Struct:
		members = composite.Members
	case *btf.Union:
		members = composite.Members
	}
	for _, member := range members {
		size, _ := btf.Sizeof(member.Type)
		within := offset - member.Offset.Bytes()
		if within >= uint32(size) {
			continue
		}
		rest, found := pathToLock(member.Type, within)
		if !found {
			continue
		}
		if ok {
			return "", false
		}
		path, ok = rest, true
		if member.Name != "" {
			path = "." + member.Name + rest
		}
	}
	return path, ok
}
