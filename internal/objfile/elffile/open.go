package elffile

import (
	"errors"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// ErrNotRegular is the error for a FIFO, a device or the like.
var ErrNotRegular = errors.New("not a regular file")

// OpenRegular opens a path that another user may control, relative to dir and with openat2's resolve flags.
// It looks before it opens, because merely opening a device or a FIFO has effects.
func OpenRegular(dir int, path string, resolve uint64) (*os.File, error) {
	fd, err := openPath(dir, path, resolve)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)

	var stat unix.Stat_t
	if err = unix.Fstat(fd, &stat); err == nil && (stat.Mode&unix.S_IFMT != unix.S_IFREG || isKernelFile(fd)) {
		err = ErrNotRegular
	}
	var readable int
	if err == nil {
		// O_NONBLOCK keeps the file's owner from stalling the open with a lease.
		readable, err = unix.Open("/proc/self/fd/"+strconv.Itoa(fd), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	// Go would poll a file that has the flag, and on FUSE that asks the server while Go's scheduler waits.
	_ = unix.SetNonblock(readable, false)
	return os.NewFile(uintptr(readable), path), nil
}

func openPath(dir int, path string, resolve uint64) (fd int, err error) {
	if resolve == 0 {
		return unix.Openat(dir, path, unix.O_PATH|unix.O_CLOEXEC, 0)
	}
	// A rename anywhere on the machine can make the kernel ask for another try.
	for range 8 {
		fd, err = unix.Openat2(dir, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: resolve})
		if !errors.Is(err, unix.EAGAIN) {
			break
		}
	}
	return fd, err
}

// Files such as /proc/kmsg call themselves regular, but block or act when read.
func isKernelFile(fd int) bool {
	var stat unix.Statfs_t
	if unix.Fstatfs(fd, &stat) != nil {
		return false
	}
	switch stat.Type {
	case unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC, unix.DEBUGFS_MAGIC, unix.TRACEFS_MAGIC:
		return true
	}
	return false
}
