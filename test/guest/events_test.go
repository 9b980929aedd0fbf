//go:build guest

package guest

import (
	"testing"

	"github.com/kprof/kprof/test/harness"
)

var eventChecks = []check{
	{"tracepoint of a loadable module", func(t *testing.T, r results) {
		harness.ExpectText(t, r["event-list"], `(?m)^btrfs:btrfs_sync_fs +\[btrfs\]$`)
		harness.ExpectText(t, r["event-list"], `(?m)^kmem:kmalloc +\[vmlinux\]$`)
		synced := r.profile(t, "lock-names").Having("btrfs_sync_fs")
		if synced.Where("module", "btrfs").Where("comm", "sync").Matching(`;btrfs_sync_fs$`).Total() != 2 {
			t.Errorf("want the two calls of one syncfs: %v", synced)
		}
	}},
	{"names of locks", func(t *testing.T, r results) {
		p := r.profile(t, "lock-names").Having("lock_wait")
		for function, lock := range map[string]string{
			`;map_and_unmap;.*;(vm_mmap_pgoff|__vm_munmap)`: "mmap_lock",
			`;list_slabs;.*;(slab_start|seq_read_iter)`:     "slab_mutex",
			`;write_file;.*;ext4_buffered_write_iter`:       "ext4_inode_info.vfs_inode.i_rwsem",
		} {
			waits := p.Matching(function + `(;\[held by\]|$)`)
			switch {
			case r.isOldest():
				waits.ExpectLabels(t, 1, "lock=", "lock_source=stack")
				harness.ExpectText(t, p.Comment("note"), `need Linux 6.1`)
			case lock == "slab_mutex" && r["data-symbols"] == "0\n":
				waits.ExpectLabels(t, 1, "lock=", "lock_kind=mutex")
			default:
				waits.ExpectLabels(t, 0.9, "lock="+lock)
			}
		}
		p.Matching(`;read_cold_file;`).ExpectLabels(t, 0.5, "lock_kind=folio", "lock_source=stack")
		p.Where("subsystem", "kernel/locking").ExpectNone(t, "waits that are charged to the lock's own code")
	}},
	{"holders of locks", func(t *testing.T, r results) {
		waits := r.profile(t, "lock-names").Having("lock_wait").Matching(`;map_and_unmap;.*;\[held by\]|;map_and_unmap;.*(vm_mmap_pgoff|__vm_munmap)$`)
		held := waits.Matching(`;\[held by\];.*;protect_region;.*mprotect`).Where("holder", "protector")
		t.Logf("%.3f s of %.3f s have the holder", held.Seconds(), waits.Seconds())
		// Without the lock's address, only the first in the queue learns who held it.
		// It takes its waker for the holder of the whole wait, and that is often another mapper.
		share := 0.5
		if r.isOldest() {
			waits, share = without(waits, waits.Where("holder", "")), 0.25
		}
		waits.ExpectShare(t, "held in mprotect", held, share)
	}},
}

// That the kernel neither stalls nor complains is checked for every guest.
var stressChecks = []check{
	{"every event under stress", func(t *testing.T, r results) {
		for _, name := range []string{"stress-paced", "stress-all"} {
			p := r.profile(t, name)
			for _, sampleType := range []string{"cpu", "off_cpu", "lock_wait", "alloc_space", "page_space", "context-switches", "sched_switch", "kfree"} {
				if p.By(sampleType).Total() == 0 {
					t.Errorf("%s has no %s", name, sampleType)
				}
			}
			// Nothing but kprof's programs calls these here.
			for _, function := range []string{"copy_from_user_nofault", "get_perf_callchain"} {
				if calls := p.By(function); calls.Total() > p.Total()/100 {
					t.Errorf("%s: %.0f calls to %s in %.0f samples:%v", name, calls.Total(), function, p.Total(), calls)
				}
			}
		}
	}},
}
