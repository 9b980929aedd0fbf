package stackstest

import (
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/schema"
)

// Caused is a recording with --causes and --off-cpu, of 100 samples. It has every context but guest and nmi,
// work that was handed over once and twice, a preemption, and a mutex with a rare slow holder and a frequent quick one.
func Caused() *profile.Profile {
	const (
		save     = "main save libc.so.6`write vmlinux`vfs_write btrfs`btrfs_file_write "
		compress = "vmlinux`process_one_work btrfs`btrfs_work_helper btrfs`compress_file_range zstd`zstd_compress"
		receive  = " vmlinux`handle_softirqs vmlinux`net_rx_action nf_tables`nft_do_chain"
		timer    = "vmlinux`asm_sysvec_apic_timer_interrupt vmlinux`sysvec_apic_timer_interrupt "
		lock     = "main handle libc.so.6`pthread_mutex_lock vmlinux`futex_wait"
		unlock   = " libc.so.6`pthread_mutex_unlock vmlinux`futex_wake vmlinux`try_to_wake_up"
		context  = schema.LabelContext
	)
	inWorker := func(row Row, queue string) Row { return row.With(context, "kthread", schema.LabelWorkqueue, queue) }
	inSoftirq := func(row Row) Row { return row.With(context, "softirq", schema.LabelSoftirq, "NET_RX") }
	p := Profile(
		Stack("main compute", 10).With(context, "user"),
		Stack(save, 15).With(context, "task", schema.LabelSyscall, "write"),
		inWorker(Stack(save+"btrfs`btrfs_queue_work [workqueue:btrfs-delalloc] "+compress, 30), "btrfs-delalloc").With(schema.LabelCause, "workqueue"),
		inWorker(Stack(save+"[writeback] vmlinux`wb_workfn btrfs`btrfs_writepages [workqueue:btrfs-delalloc] "+compress, 15), "btrfs-delalloc").
			With(schema.LabelCause, "writeback"),
		inWorker(Stack("vmlinux`kthread "+compress, 3), "btrfs-delalloc").With(schema.LabelComm, "kworker/u8:1"),
		inWorker(Stack("vmlinux`kthread "+compress, 2), "btrfs-delalloc").With(schema.LabelComm, "kworker/u8:2"),
		inSoftirq(Stack("main reply libc.so.6`send vmlinux`__local_bh_enable_ip vmlinux`do_softirq"+receive, 12)),
		inSoftirq(Stack("main compute vmlinux`asm_common_interrupt vmlinux`irq_exit_rcu"+receive, 8)),
		Stack("main compute "+timer+"vmlinux`hrtimer_interrupt", 5).With(context, "hardirq"),
		Wait(lock, 50*time.Millisecond).Times(5).WokenBy("janitor", "run compact"+unlock).With(schema.LabelState, "sleeping"),
		Wait(lock, 100*time.Microsecond).Times(4000).WokenBy("ticker", "run count"+unlock).With(schema.LabelState, "sleeping"),
		Wait(save+"btrfs`wait_extent", 10*time.Millisecond).Times(20).
			WokenBy(schema.WakerInterrupt, "vmlinux`asm_common_interrupt virtio_blk`virtblk_done vmlinux`__wake_up vmlinux`try_to_wake_up"),
		Wait("main compute "+timer+"vmlinux`irqentry_exit", 3*time.Millisecond).Times(50).With(schema.LabelState, "runnable"),
	)
	p.Comments = append(p.Comments, schema.KeyWorkerTime+": 500ms", schema.KeyCausedTime+": 450ms")
	return p
}
