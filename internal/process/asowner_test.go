package process

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// childrenAs returns the status of this process's children that have become a user, but for one.
func childrenAs(uid, except int) (found []string) {
	all, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range all {
		status, _ := os.ReadFile(path)
		has := func(key string, value int, end string) bool {
			return strings.Contains(string(status), fmt.Sprint("\n", key, ":\t", value, end))
		}
		if has("PPid", os.Getpid(), "\n") && has("Uid", uid, "\t") && !has("Pid", except, "\n") {
			found = append(found, string(status))
		}
	}
	return found
}

// A lease holds up every open of the file, as a FUSE server that has stopped would.
func TestCopiersAreFewAndOutOfTheirUsersReach(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("it needs root")
	}
	const nobody, most = 65534, 4
	owner := exec.Command("sleep", "60")
	owner.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if err := owner.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = owner.Process.Kill(), owner.Wait() }()
	file, err := os.Create(filepath.Join(t.TempDir(), "program"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err = file.WriteString("code"); err != nil || file.Chmod(0o644) != nil {
		t.Fatal("cannot make the file: ", err)
	}
	if _, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK); err != nil {
		t.Skip("the file system has no leases: ", err)
	}

	var copies sync.WaitGroup
	for range 2 * most {
		copies.Go(func() {
			if found, err := copyAsOwner(file, uint32(owner.Process.Pid)); err != nil {
				t.Error(err)
			} else {
				found.file.Close()
			}
		})
	}
	for start := time.Now(); len(childrenAs(nobody, owner.Process.Pid)) < most && time.Since(start) < time.Second; {
		time.Sleep(time.Millisecond)
	}
	time.Sleep(50 * time.Millisecond)
	children := childrenAs(nobody, owner.Process.Pid)
	_, _ = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	copies.Wait()

	if len(children) == 0 || len(children) > most {
		t.Errorf("%d children copy at once; want 1 to %d", len(children), most)
	}
	// The kernel lets nobody trace a process that has capabilities which they lack.
	const none = ":\t0000000000000000"
	for _, status := range children {
		if strings.Contains(status, "CapPrm"+none) || !strings.Contains(status, "CapEff"+none) {
			t.Fatalf("a child must keep its capabilities and use none:\n%s", status)
		}
	}
}
