package record

import (
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	h "github.com/kprof/kprof/test/harness"
)

// tee writes to each of its files from the same user stack.
func TestOneCallThatWritesToTwoFileSystems(t *testing.T) {
	const script = `head -c 40M /dev/urandom | tee $0/copy $1/copy $1/second $1/third >/dev/null; sync -f $0 $1`
	all := recordCauses(t, []string{"sh", "-ec", script, mountCompressed(t), h.Mount(t, "ext4", "rw")}).Where("comm", "tee")
	all.Matching(compression).ExpectMostly(t, `^[^[]*;btrfs_[^[]*;\[writeback\]`, 0.95)
	all.Matching(ext4Writeback).ExpectMostly(t, `^[^[]*;ext4_[^[]*;\[writeback\]`, 0.95)
}

// A worker goes straight on to the next request of a chain, whose memory an earlier request has had.
func TestLinkedIOUringRequestLiesUnderItsSubmitter(t *testing.T) {
	const unsupported = 77
	program := h.Workload(t, "linked.c")
	if h.Command(t, program, "0").Status() == unsupported {
		testenv.Missing(t, "io_uring")
	}
	work := recordCauses(t, []string{program, "1"}).Matching(`;io_wq_submit_work;`).Uninterrupted()
	work.Matching(`;read_iter_zero\b`).ExpectMostly(t, fromMain+`submit_chain;.*;\[io_uring\];`, 0.95)
	work.Matching(`;get_random_bytes_user\b`).ExpectMostly(t, fromMain+`submit_alone;.*;\[io_uring\];`, 0.95)
}
