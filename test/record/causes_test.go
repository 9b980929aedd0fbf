package record

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	h "github.com/kprof/kprof/test/harness"
)

func TestWritersAreChargedForKworkers(t *testing.T) {
	const (
		queued  = `;\[workqueue btrfs-delalloc\]`
		dirtied = `;\[writeback\]`
	)
	for _, c := range []struct {
		name, kind, options, job string
		work, route, cause       string
	}{
		{"btrfs, flushed by the writers", "btrfs", "compress-force=zstd", "durable 80", compression, `sys_fdatasync;.*` + queued, "workqueue"},
		{"btrfs, synced by another", "btrfs", "compress-force=zstd", "stream 80", compression, dirtied + `;.*` + queued, "workqueue"},
		// One dirtier is drawn for each work item of 512 KB, so a fair split takes hundreds of them.
		{"btrfs, one file", "btrfs", "compress-force=zstd:1", "shared 320", compression, dirtied + `;.*` + queued, "workqueue"},
		{"ext4, small files", "ext4", "rw", "files 6000", ext4Writeback, dirtied, "writeback"},
	} {
		t.Run(c.name, func(t *testing.T) {
			command := writing(t, h.Mount(t, c.kind, c.options), fmt.Sprintf(`bystander deep 600 & busy=$!
				much much %[1]s $0 & first=$!; little little %[1]s $0; wait $first
				syncer sync $0; kill $busy`, c.job))
			if c.kind == "ext4" {
				syscall.Sync() // The reference would also count the writeback of the machine's own disks.
			}
			reference := watch(t, machine)
			all := recordCauses(t, command)
			whole := reference()[0].Matching(c.work).Uninterrupted()

			work := all.Matching(c.work).Uninterrupted()
			much := work.Where("comm", "much").Matching(fromMain + `write_much;write_chunks;`)
			little := work.Where("comm", "little").Matching(fromMain + `write_little;write_chunks;`)
			expectFound(t, much.Seconds()+little.Seconds(), whole.Seconds())
			expectThreeToOne(t, much, little)
			much.ExpectMostly(t, c.route+`;`, 0.95)
			much.ExpectLabels(t, 0.99, "cause="+c.cause, "context=kthread", "syscall=")
			much.Filter(func(row h.Stack) bool {
				return !strings.HasPrefix(row.Tag("thread"), "kworker/") || row.Tag("tid") == row.Tag("pid")
			}).ExpectNone(t, "rows whose thread is not the worker")

			all.Matching(c.work).Where("comm", "syncer").ExpectNone(t, "charged to the process that synced")
			all.Matching(`\[workqueue writeback\]`).ExpectNone(t, "charged to whoever woke the flusher")
			bystander := all.Where("comm", "bystander")
			bystander.Matching(`\];.*;(btrfs_work_helper|wb_workfn|loop_process_work);`).ExpectNone(t, "charged to the bystander")
			bystander.ExpectMostly(t, fromMain+`descend;leaf`, 0.9)
		})
	}
}

func TestCausesWithEqualFramesAreToldApart(t *testing.T) {
	t.Parallel()
	for _, job := range []string{"durable", "stream"} {
		t.Run(job, func(t *testing.T) {
			work := recordCauses(t, writing(t, mountCompressed(t), `both both `+job+` 80 $0; syncer sync $0`)).Matching(compression)
			work.ExpectMostly(t, fromMain+`write_(much|little);`, 0.95)
			expectThreeToOne(t, work.Matching(`;write_much;`), work.Matching(`;write_little;`))
		})
	}
}

// Copied stacks are not unwound when they get their IDs. Both functions write to one file, so its dirtiers must be told apart.
func TestCopiedCausesWithEqualFramesAreToldApart(t *testing.T) {
	command := writing(t, mountCompressed(t), `both both shared 800 $0; syncer sync $0`)
	work := recordCauses(t, command, "--copy-stacks").Matching(compression)
	expectThreeToOne(t, work.Matching(`;write_much;`), work.Matching(`;write_little;`))
}

// Each writer lives for a few milliseconds, and is long gone when its work begins.
func TestCauseThatHasExited(t *testing.T) {
	t.Parallel()
	const writers = 16
	script := fmt.Sprintf(`for i in $(seq %d); do mkdir $0/$i; much much stream 6 $0/$i; done; sleep 0.5; syncer sync $0`, writers)
	work := recordCauses(t, writing(t, mountCompressed(t), script)).Matching(compression)
	work.ExpectMostly(t, fromMain+`write_much;write_chunks;.*sys_pwrite64;`, 0.9)
	work.ExpectLabels(t, 0.99, "comm=much")
	pids := map[string]bool{}
	for _, row := range work.Rows {
		pids[row.Tag("pid")] = true
	}
	if len(pids) != writers {
		t.Errorf("%d processes are charged, want %d", len(pids), writers)
	}
}

// An nftables set with timeouts has a collector: delayed work that sets its own timer again for as long as the set lives.
func TestSelfRearmingWorkIsNotBlamedForEver(t *testing.T) {
	t.Parallel()
	const mostHandOvers = 6
	var elements []string
	for i := range 30000 {
		elements = append(elements, fmt.Sprint(i))
	}
	run := h.Record(t, "--causes", "--no-lines", "-a", "-F", "4999", "--", "unshare", "-n", "sh", "-ec", `$0 -f -; sleep 2`, testenv.Tool(t, "nft"))
	run.Stdin = strings.NewReader(`table ip kprof { set kept { type mark; flags timeout; timeout 1h; gc-interval 100ms; elements = { ` +
		strings.Join(elements, ",") + " }; }; }\n")
	work := run.Profile().Matching(`;nft_rhash_gc\b`).Uninterrupted()
	caused := work.Where("comm", "nft")
	t.Logf("nft is charged %.0f of %.0f samples", caused.Total(), work.Total())
	if len(caused.Matching(`sys_sendmsg;.*(;\[workqueue .*){2}`).Rows) == 0 {
		t.Errorf("no round after the first lies under the call that made the set:%v", work)
	}
	work.Matching(fmt.Sprintf(`(\[workqueue .*){%d}`, mostHandOvers+1)).ExpectNone(t, "chains that are too long")
	// There are about twenty rounds.
	work.ExpectShare(t, "left with the worker", work.Filter(func(row h.Stack) bool { return strings.HasPrefix(row.Tag("comm"), "kworker/") }), 0.5)
}

func TestIOUringWorkerLiesUnderTheSubmitter(t *testing.T) {
	t.Parallel()
	const unsupported, request = 77, `;io_wq_submit_work;`
	program := h.Workload(t, "uring.c")
	if h.Command(t, program, "0").Status() == unsupported {
		testenv.Missing(t, "io_uring")
	}
	work := recordCauses(t, []string{program, "1"}).Matching(request).Uninterrupted()
	work.ExpectMostly(t, fromMain+`submit_(much|little);read_in_worker;.*io_uring_enter;.*;\[io_uring\];`, 0.95)
	work.ExpectLabels(t, 0.95, "cause=io_uring", "comm=uring")
	work.Filter(func(row h.Stack) bool { return row.Tag("tid") == row.Tag("pid") }).ExpectNone(t, "rows whose thread is not the worker")
	expectThreeToOne(t, work.Matching(`;submit_much;`), work.Matching(`;submit_little;`))
}
