package record

import (
	"fmt"
	"os"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/process/cgroup"
	h "github.com/kprof/kprof/test/harness"
)

// tee writes to each of its files from the same user stack.
func TestOneCallThatWritesToTwoFileSystems(t *testing.T) {
	t.Parallel()
	const script = `base64 /dev/urandom | head -c 40M | tee $0/copy $1/copy $1/second $1/third >/dev/null; sync -f $0 $1`
	all := recordCauses(t, []string{"sh", "-ec", script, mountCompressed(t), h.Mount(t, "ext4", "rw")}).Where("comm", "tee")
	all.Matching(compression).ExpectMostly(t, `^[^[]*;btrfs_[^[]*;\[writeback\]`, 0.95)
	all.Matching(ext4Writeback).ExpectMostly(t, `^[^[]*;ext4_[^[]*;\[writeback\]`, 0.95)
}

// A worker goes straight on to the next request of a chain, whose memory an earlier request has had.
func TestLinkedIOUringRequestLiesUnderItsSubmitter(t *testing.T) {
	t.Parallel()
	const unsupported = 77
	program := h.Workload(t, "linked.c")
	if h.Command(t, program, "0").Status() == unsupported {
		testenv.Missing(t, "io_uring")
	}
	work := recordCauses(t, []string{program, "1"}).Matching(`;io_wq_submit_work;`).Uninterrupted()
	work.Matching(`;read_iter_zero\b`).ExpectMostly(t, fromMain+`submit_chain;.*;\[io_uring\];`, 0.95)
	work.Matching(`;get_random_bytes_user\b`).ExpectMostly(t, fromMain+`submit_alone;.*;\[io_uring\];`, 0.95)
}

// dd writes three times as much in its first cgroup as in its second, from the same stack.
func TestWriterThatMovesToAnotherCgroup(t *testing.T) {
	t.Parallel()
	if cgroup.Mount() == "" {
		testenv.Missing(t, "cgroup v2")
	}
	group := fmt.Sprintf("/kprof-moved-%d", os.Getpid())
	h.Must(t, os.Mkdir(cgroup.Mount()+group, 0o755))
	t.Cleanup(func() { os.Remove(cgroup.Mount() + group) })

	// The pauses let kprof install the rules that unwind dd in the kernel. Each write until then is a cause of its own.
	const script = `cd $0; mkfifo pipe; dd if=pipe of=file bs=64k status=none & exec 3>pipe
		feed() { base64 /dev/urandom | head -c $1 >&3; }
		sleep 0.3; feed 1M; sleep 1; feed 44M; echo $! >$1/cgroup.procs; feed 15M; exec 3>&-; wait; sync -f .`
	work := recordCauses(t, []string{"sh", "-ec", script, mountCompressed(t), cgroup.Mount() + group}).Matching(compression).Where("comm", "dd")
	// A dirtier is drawn for each of only about 120 work items, so the split is rough.
	h.ExpectNear(t, "the second cgroup's quarter", work.Where("cgroup", group).Total(), work.Total()/4, 0.7)
}
