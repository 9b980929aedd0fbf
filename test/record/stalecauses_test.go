package record

import (
	"testing"

	h "github.com/kprof/kprof/test/harness"
)

// tee writes to each of its files from the same user stack.
func TestOneCallThatWritesToTwoFileSystems(t *testing.T) {
	const script = `head -c 40M /dev/urandom | tee $0/copy $1/copy $1/second $1/third >/dev/null; sync -f $0 $1`
	all := recordCauses(t, []string{"sh", "-ec", script, mountCompressed(t), h.Mount(t, "ext4", "rw")}).Where("comm", "tee")
	all.Matching(compression).ExpectMostly(t, `^[^[]*;btrfs_[^[]*;\[writeback\]`, 0.95)
	all.Matching(ext4Writeback).ExpectMostly(t, `^[^[]*;ext4_[^[]*;\[writeback\]`, 0.95)
}
