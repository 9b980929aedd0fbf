package sampler

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cilium/ebpf/btf"
)

func TestSyscallNames(t *testing.T) {
	for _, c := range []struct {
		arch, want string
		number     int
	}{{"amd64", "read", 0}, {"amd64", "fsync", 74}, {"arm64", "fsync", 82}, {"arm64", "io_uring_enter", 426}, {"amd64", "syscall_9999", 9999}} {
		if got := syscallName(c.arch, c.number); got != c.want {
			t.Errorf("call %d of %s is %q, want %q", c.number, c.arch, got, c.want)
		}
	}
}

// kernelWithout returns the running kernel's types, with a tracepoint renamed.
func kernelWithout(t *testing.T, tracepoint string) *btf.Spec {
	raw, err := os.ReadFile("/sys/kernel/btf/vmlinux")
	if err != nil {
		t.Fatal(err)
	}
	renamed := bytes.ReplaceAll(raw, []byte(tracepoint), []byte(strings.ToUpper(tracepoint)))
	spec, err := btf.LoadSpecFromReader(bytes.NewReader(renamed))
	if err != nil {
		t.Fatal(err)
	}
	return spec
}

func TestMissingLinkLeavesTheOthers(t *testing.T) {
	var setup kernelSetup
	setup.findLinks(kernelWithout(t, "writeback_single_inode_start"))
	if len(setup.missingLinks) != 1 || !strings.Contains(setup.missingLinks[0].Error(), "cannot follow writeback") {
		t.Errorf("the missing links are %v", setup.missingLinks)
	}
	if slices.Contains(setup.linkPrograms, bpfProgStartWriteback) || !slices.Contains(setup.linkPrograms, bpfProgQueueWork) || !setup.hasWakers {
		t.Errorf("the programs are %v", setup.linkPrograms)
	}
}
