//go:build guest

package packages

import (
	"context"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/test/harness"
)

// TestUnit runs the .deb's service under this machine's systemd, booted on Debian's kernel in QEMU.
func TestUnit(t *testing.T) {
	dist := buildDist(t, "amd64")
	testenv.Run(t, "testdata/make-guest", dist, harness.Workload(t, "cpu.c", "-static"))
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	console, err := exec.CommandContext(ctx, testenv.Tool(t, "qemu-system-x86_64"),
		"-accel", "tcg,thread=single", "-smp", "2", "-m", "1024", "-nic", "none", "-nographic", "-no-reboot",
		"-kernel", filepath.Join(dist, "vmlinuz"), "-initrd", filepath.Join(dist, "initramfs"),
		"-append", "console=ttyS0 quiet loglevel=1 panic=-1 mitigations=off").CombinedOutput()
	t.Logf("%s", console)
	harness.Must(t, err)
	for _, pattern := range []string{
		`paranoid 3: active`, `paranoid 2 without CAP_SYS_ADMIN: active`,
		`(?s)CapEff:\s+000001c400a80004.*CapEff:\s+000001c400880004`,
		`(?s)(niceness -10.*){2}`,
		// Twice: another user's binary in a private folder, its JIT map, kernel code, and its unit.
		`(?s)(paranoid .*main;split;seventy.*jitted.*do_syscall_64.*check.service.*Result=success.*){2}`,
	} {
		if !regexp.MustCompile(pattern).Match(console) {
			t.Errorf("the console shows no %q", pattern)
		}
	}
}
