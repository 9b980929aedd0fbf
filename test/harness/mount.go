package harness

import (
	"os"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
)

// Mount makes an empty file system on a loop device whose image is in memory, and returns a path to its root.
//
// The mounts are in the namespace of a process that ends when its input does. So the kernel frees them, the image and
// the device even if the test is killed.
func Mount(t testing.TB, kind, options string) string {
	t.Helper()
	testenv.NeedRoot(t)
	if _, err := os.Stat("/dev/loop-control"); err != nil {
		testenv.Missing(t, "loop devices")
	}
	const script = `mkdir memory root; mount -t tmpfs none memory; truncate -s 2G memory/image; "$0" -q memory/image >&2
		if mount -t "$1" -o "loop,$2" memory/image root; then cd root; echo mounted; else echo refused; fi; read -r line`
	holder := Command(t, "unshare", "-m", "sh", "-c", script, testenv.Tool(t, "mkfs."+kind), kind, options)
	_, err := holder.StdinPipe()
	Must(t, err)
	holder.Begin()
	Eventually(t, "the file system", func() bool { return holder.Out.String() != "" })
	if holder.Out.String() != "mounted\n" {
		// An attempt to mount loads the module, so only now is the list of file systems complete.
		if known, _ := os.ReadFile("/proc/filesystems"); !strings.Contains(string(known), "\t"+kind+"\n") {
			testenv.Missing(t, "a kernel with "+kind)
		}
		t.Fatalf("mount %s: %s", kind, &holder.Err)
	}
	return "/proc/" + holder.PID() + "/cwd/." // Without the dot, fio sees a link and no folder.
}
