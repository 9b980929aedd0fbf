package record

import (
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	h "github.com/kprof/kprof/test/harness"
)

func TestMmapLockAgreesWithOffCPUTimeAndPerfAndHasItsHolder(t *testing.T) {
	kprof := recordEvents(t, "-e", "locks", "--off-cpu", "--causes", "--", h.Workload(t, "lockers.c"), "mmap", "1")
	// perf needs tracefs, which it gets in a mount namespace of its own.
	perf := h.Command(t, "unshare", append([]string{"-m", "sh", "-c", `mount -t tracefs none /sys/kernel/tracing
		"$0" record -q -o perf.data -m 4M -e lock:contention_begin,lock:contention_end --no-buildid --no-bpf-event -- "$@"
		"$0" script -i perf.data --ns -F comm,tid,time,event,trace`, testenv.Tool(t, "perf")}, kprof.Args...)...)
	all := perf.Profile()

	mappers := all.Where("thread", "locker")
	waits := mappers.Having("lock_wait")
	// A thread also waits for the lock as it exits, to give its stack back.
	inLoop := waits.Matching(`start_thread;map_and_unmap;`)
	inLoop.ExpectLabels(t, 0.99, "lock=mmap_lock", "lock_kind=rwsem:W", "subsystem=mm", "module=vmlinux")
	inLoop.ExpectMostly(t, `;map_and_unmap;.*;(vm_mmap_pgoff|__vm_munmap)(;\[held by\];|$)`, 0.99)
	waits.ExpectShare(t, "held in mprotect", waits.Matching(`;\[held by\];clone3?;start_thread;protect_region;.*mprotect`).Where("holder", "protector"), 0.8)
	h.ExpectNear(t, "against off-CPU time", waits.Seconds(), mappers.By("off_cpu").Matching(`;rwsem_down_write_slowpath;`).Seconds(), 0.15)
	seconds, count := h.SleepsOnLocks(perf.Out.String(), "locker")
	h.ExpectNear(t, "against perf", waits.Seconds(), seconds, 0.15)
	h.ExpectNear(t, "waits against perf", waits.Where("lock", "mmap_lock").By("lock_waits").Total(), count, 0.15)
}

func TestWriterThatSpinsInTheQueueIsNotCalledSleeping(t *testing.T) {
	mapper := recordEvents(t, "-e", "locks", "--off-cpu", "--causes", "--", h.Workload(t, "lockers.c"), "spin", "0.5").Profile().Where("thread", "locker")
	waits := mapper.Having("lock_wait").Where("lock", "mmap_lock")
	t.Logf("%.3f s of %.3f s are spinning", waits.Where("lock_state", "spinning").Seconds(), waits.Seconds())
	h.ExpectNear(t, "sleeping against off-CPU time", waits.Where("lock_state", "sleeping").Seconds(),
		mapper.By("off_cpu").Matching(`;rwsem_down_write_slowpath;`).Seconds(), 0.1)
	waits.ExpectShare(t, "with the holder", waits.Where("holder", "protector"), 0.8)
}

func TestLocksOfFilesAreNamedAndChargedToTheirModule(t *testing.T) {
	t.Parallel()
	all := recordEvents(t, "-e", "locks", "--", "sh", "-c", `"$0" inode 0.4 "$1"; "$0" folio 0.3 "$1"`, h.Workload(t, "lockers.c"), h.Mount(t, "ext4", "rw")).Profile()
	waits := all.Having("lock_wait")
	waits.Matching(`;write_file;`).ExpectLabels(t, 0.9, "lock=ext4_inode_info.vfs_inode.i_rwsem", "module=ext4", "subsystem=fs/ext4", "lock_source=")
	waits.Matching(`;read_cold_file;.*pread`).ExpectLabels(t, 0.5, "lock_kind=folio", "lock_source=stack")
	waits.Where("subsystem", "kernel/locking").ExpectNone(t, "waits that are charged to the lock's own code")
	if len(all.Profile.SampleType) != 3 {
		t.Errorf("the sample types are %v", all.Profile.SampleType)
	}
}
