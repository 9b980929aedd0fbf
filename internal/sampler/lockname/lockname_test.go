package lockname

import (
	"bytes"
	"testing"

	"github.com/cilium/ebpf/btf"
)

func structure(name string, size uint32, members ...btf.Member) *btf.Struct {
	return &btf.Struct{Name: name, Size: size, Members: members}
}

func at(offset btf.Bits, name string, t btf.Type) btf.Member {
	return btf.Member{Name: name, Type: t, Offset: 8 * offset}
}

func spec(t *testing.T, types ...btf.Type) *btf.Spec {
	builder, err := btf.NewBuilder(types, nil)
	if err != nil {
		t.Fatal(err)
	}
	raw, err := builder.Marshal(nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	loaded, err := btf.LoadSpecFromReader(bytes.NewReader(raw))
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

const firstCPU, secondCPU = 0xffff888000100000, 0xffff888000200000

func newTestNamer(t *testing.T) *Namer {
	word := &btf.Int{Name: "int", Size: 4}
	spinlock := &btf.Typedef{Name: "spinlock_t", Type: structure("spinlock", 4, at(0, "val", word))}
	rwsem := structure("rw_semaphore", 16, at(0, "count", word), at(8, "wait_lock", spinlock))
	inode := structure("inode", 32, at(0, "i_mode", word), at(4, "i_lock", spinlock), at(16, "i_rwsem", rwsem))
	either := &btf.Union{Size: 4, Members: []btf.Member{at(0, "a", spinlock), at(0, "b", spinlock)}}
	oneWay := &btf.Union{Size: 4, Members: []btf.Member{at(0, "word", word), at(0, "lock", spinlock)}}
	buckets := &btf.Array{Index: word, Type: structure("bucket", 8, at(4, "lock", spinlock)), Nelems: 4}
	variable := func(offset, size uint32, name string, t btf.Type) btf.VarSecinfo {
		return btf.VarSecinfo{Type: &btf.Var{Name: name, Type: t}, Offset: offset, Size: size}
	}
	kernel := spec(t,
		structure("ext4_inode_info", 64, at(32, "vfs_inode", inode)), structure("dentry", 8, at(0, "", either), at(4, "", oneWay)),
		structure("mm_struct", 16, at(0, "mmap_lock", rwsem)), structure("tcp6_sock", 4, at(0, "slock", spinlock)),
		&btf.Datasec{Name: ".data..percpu", Size: 0x1000, Vars: []btf.VarSecinfo{
			variable(0x100, 8, "runqueues", structure("rq", 8, at(0, "__lock", spinlock))),
			variable(0x200, 32, "table", buckets), variable(0x300, 4, "plain_lock", spinlock),
		}})
	btrfs := spec(t, structure("btrfs_inode", 40, at(8, "vfs_inode", inode)))
	return New(func(module string) *btf.Spec { return map[string]*btf.Spec{"": kernel, "btrfs": btrfs}[module] }, []uint64{secondCPU + 0x100, firstCPU + 0x100})
}

func TestFieldsAreNamedOnlyWhenCertain(t *testing.T) {
	n := newTestNamer(t)
	for object, want := range map[Object]string{
		{"ext4_inode_cache", 64, 48, false}: "ext4_inode_info.vfs_inode.i_rwsem",
		{"ext4_inode_cache", 64, 56, false}: "ext4_inode_info.vfs_inode.i_rwsem.wait_lock",
		{"btrfs_inode", 40, 12, false}:      "btrfs_inode.vfs_inode.i_lock",
		{"mm_struct", 80, 0, false}:         "mmap_lock",
		{"TCPv6", 4, 0, false}:              "tcp6_sock.slock",
		{"dentry", 8, 4, false}:             "dentry.lock",

		{"dentry", 8, 0, false}:             "dentry",           // two locks share the place
		{"ext4_inode_cache", 64, 48, true}:  "ext4_inode_cache", // it may hold another type
		{"ext4_inode_cache", 72, 48, false}: "ext4_inode_cache", // another size
		{"ext4_inode_cache", 64, 32, false}: "ext4_inode_cache", // no lock there
		{"kmalloc-64", 64, 48, false}:       "kmalloc-64",
	} {
		if got := n.InObject(object); got != want {
			t.Errorf("%+v is %q, want %q", object, got, want)
		}
	}
}

func TestPerCPULocks(t *testing.T) {
	n := newTestNamer(t)
	for address, want := range map[uint64]string{
		firstCPU + 0x100: "rq_lock", secondCPU + 0x100: "rq_lock", secondCPU + 0x214: "table[].lock", firstCPU + 0x300: "plain_lock",
		firstCPU - 8: "", firstCPU + 0x50: "", firstCPU + 0x304: "", secondCPU + 1<<32 + 0x100: "",
	} {
		if got := n.PerCPU(address); got != want {
			t.Errorf("%#x is %q, want %q", address, got, want)
		}
	}
}
