package process

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/base/deadline"
	"github.com/kprof/kprof/internal/objfile/elffile"
)

var errPrivateMount = errors.New("it is on a FUSE mount that only its owner may read, and kprof could not read it as that user " +
	"(that needs CAP_SETUID and CAP_SETGID; or mount it with allow_root)")

const copyPatience = 2 * time.Second

// copiers has a place for each child, which keeps it until it has been reaped. That bounds the memory of copies
// that are not finished, and the children that a server can keep from ending.
var copiers = make(chan struct{}, 4)

func isOnFUSE(file *os.File) bool {
	var system unix.Statfs_t
	return unix.Fstatfs(int(file.Fd()), &system) == nil && system.Type == unix.FUSE_SUPER_MAGIC
}

// ownerCopy is the memory that kprof shares with the child that copies a file.
type ownerCopy struct {
	uid, gid uintptr
	from, to uintptr  // descriptors
	path     [32]byte // opens from for reading
	stat     unix.Stat_t
	buffer   [128 << 10]byte
}

// copyAsOwner copies a file into memory with the IDs of the process that maps it. FUSE refuses all other users, even root.
//
// A forked child does that, since a user may kill or stop any process of which one thread has their ID.
func copyAsOwner(link *os.File, pid uint32) (*located, error) {
	shared, err := unix.Mmap(-1, 0, int(unsafe.Sizeof(ownerCopy{})), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, err
	}
	defer unix.Munmap(shared) //nolint:errcheck // it was just mapped
	c := (*ownerCopy)(unsafe.Pointer(&shared[0]))
	if c.uid, c.gid, err = idsOf(pid); err != nil {
		return nil, err
	}
	fd, err := unix.MemfdCreate("kprof-copy", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	found := &located{file: os.NewFile(uintptr(fd), link.Name()), isCopy: true}
	c.from, c.to = link.Fd(), uintptr(fd)
	copy(c.path[:], fmt.Sprint("/proc/self/fd/", c.from))
	if err = c.run(); err != nil {
		found.file.Close()
		return nil, err
	}
	found.stat, found.owner = c.stat, uint32(c.uid)
	return found, nil
}

func idsOf(pid uint32) (uid, gid uintptr, err error) {
	status, err := os.ReadFile(procPath(pid, "status"))
	if err != nil {
		return 0, 0, ErrGone
	}
	_, users, _ := strings.Cut(string(status), "\nUid:")
	_, groups, _ := strings.Cut(string(status), "\nGid:")
	_, userErr := fmt.Sscan(users, &uid)
	_, groupErr := fmt.Sscan(groups, &gid)
	return uid, gid, errors.Join(userErr, groupErr)
}

// run waits for the child for as long as the copy grows at the least rate that any served file must.
func (c *ownerCopy) run() error {
	const leastGrowth = 1 << 20
	select {
	case copiers <- struct{}{}:
	case <-time.After(copyPatience):
		return fmt.Errorf("%w: %d other files are being copied from users' FUSE mounts", deadline.ErrBusy, cap(copiers))
	}
	// The child is killed when the thread that forked it ends, which must be only with kprof.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	// The child has none of Go's other threads, so no signal handler may run in it.
	var all, old unix.Sigset_t
	for i := range all.Val {
		all.Val[i] = ^all.Val[i]
	}
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &all, &old) // it fails only on a bad argument
	child, errno := c.fork()
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &old, nil)
	if errno != 0 {
		<-copiers
		return errno
	}

	// The child is reaped only after the last chance to kill it, so its ID cannot have been reused by then.
	ended := make(chan struct{})
	go func() {
		for errors.Is(unix.Waitid(unix.P_PID, child, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT|unix.WALL, nil), unix.EINTR) {
		}
		close(ended)
	}()
	reap := func() (status unix.WaitStatus, err error) {
		<-ended
		_, err = unix.Wait4(child, &status, unix.WALL, nil)
		<-copiers
		return status, err
	}
	for copied := int64(0); ; {
		select {
		case <-ended:
			if status, err := reap(); err != nil || status != 0 {
				return errPrivateMount
			}
			return nil
		case <-time.After(copyPatience):
		}
		var now unix.Stat_t
		if unix.Fstat(int(c.to), &now) != nil || now.Size < copied+leastGrowth {
			_ = unix.Kill(child, unix.SIGKILL)
			go reap() //nolint:errcheck // it was given up on
			return deadline.ErrStuck
		}
		copied = now.Size
	}
}

// fork returns only in the parent. The child must not enter Go's runtime, so it makes nothing but raw system calls.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (c *ownerCopy) fork() (int, syscall.Errno) {
	child, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, 0, 0, 0, 0, 0, 0)
	if child != 0 || errno != 0 {
		return int(child), errno
	}
	status := uintptr(1)
	if c.becomeOwner() && c.copyFile() {
		status = 0
	}
	for {
		raw(unix.SYS_EXIT_GROUP, status, 0, 0)
	}
}

// raw returns -1 for an error.
//
//go:nosplit
//go:norace
func raw(call, a, b, c uintptr) int {
	result, _, _ := syscall.RawSyscall6(call, a, b, c, 0, 0, 0)
	return int(result)
}

// becomeOwner first closes kprof's other descriptors, which a child that hangs would keep alive.
// The child has a copy of kprof's memory, so the user must never be able to trace it. A change of IDs makes it dumpable
// for a moment if fs.suid_dumpable is 1, but capabilities that it keeps and does not use still bar the way.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (c *ownerCopy) becomeOwner() bool {
	low, high := min(c.from, c.to), max(c.from, c.to)
	if low > 0 {
		raw(unix.SYS_CLOSE_RANGE, 0, low-1, 0)
	}
	raw(unix.SYS_CLOSE_RANGE, low+1, high-1, 0)
	return raw(unix.SYS_CLOSE_RANGE, high+1, 1<<32-1, 0) == 0 && raw(unix.SYS_SETGROUPS, 0, 0, 0) == 0 &&
		raw(unix.SYS_PRCTL, unix.PR_SET_KEEPCAPS, 1, 0) == 0 &&
		raw(unix.SYS_SETRESGID, c.gid, c.gid, c.gid) == 0 && raw(unix.SYS_SETRESUID, c.uid, c.uid, c.uid) == 0 &&
		raw(unix.SYS_PRCTL, unix.PR_SET_DUMPABLE, 0, 0) == 0 && raw(unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0) == 0
}

//go:nosplit
//go:norace
//go:nocheckptr
func (c *ownerCopy) copyFile() bool {
	if raw(unix.SYS_FSTAT, c.from, uintptr(unsafe.Pointer(&c.stat)), 0) != 0 || c.stat.Mode&unix.S_IFMT != unix.S_IFREG || c.stat.Size > elffile.MaxCopiedFile {
		return false
	}
	// The path is absolute, so the folder does not matter.
	from, buffer := raw(unix.SYS_OPENAT, 0, uintptr(unsafe.Pointer(&c.path)), unix.O_RDONLY), uintptr(unsafe.Pointer(&c.buffer))
	for left := c.stat.Size; left > 0; {
		size := raw(unix.SYS_READ, uintptr(from), buffer, uintptr(len(c.buffer)))
		if size <= 0 || raw(unix.SYS_WRITE, c.to, buffer, uintptr(size)) != size {
			return false
		}
		left -= int64(size)
	}
	return true
}
