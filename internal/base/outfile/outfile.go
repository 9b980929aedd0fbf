// Package outfile writes results so that a failure, even SIGKILL, never leaves a damaged or partial file.
package outfile

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// File is an output that is known to be writable, and appears only when Write succeeds.
type File struct {
	path string
	file *os.File
	// The rest is unset for a stream, such as standard output, which is written directly.
	place     *place
	temporary string // set only where the file system has no nameless files
}

// Create prepares to write path, or standard output for "-". Close it afterwards.
func Create(path string) (*File, error) {
	if path == "-" {
		return &File{path: "standard output", file: os.Stdout}, nil
	}
	f := &File{path: path}
	if err := f.open(); err != nil {
		f.Close()
		return nil, f.explain(err)
	}
	return f, nil
}

// Write replaces the file at path with what render writes.
func Write(path string, render func(io.Writer) error) error {
	f, err := Create(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Write(render)
}

func (f *File) open() error {
	var err error
	if f.place, err = locate(f.path); err != nil {
		return err
	}
	var old unix.Stat_t
	exists := unix.Fstatat(f.place.dir, f.place.name, &old, 0) == nil
	if exists && old.Mode&unix.S_IFMT != unix.S_IFREG || f.place.isDescriptor {
		return f.openStream(&old)
	}

	// A profile shows kernel addresses and what runs, so it starts out private, as perf.data does.
	fd, err := unix.Openat(f.place.dir, ".", unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0o600)
	if errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.EISDIR) {
		f.temporary = temporaryName()
		fd, err = unix.Openat(f.place.dir, f.temporary, unix.O_CREAT|unix.O_EXCL|unix.O_WRONLY|unix.O_CLOEXEC, 0o600)
	}
	if err != nil {
		return err
	}
	f.file = os.NewFile(uintptr(fd), f.path)
	// A failure to set the owner or mode is ignored, because some file systems have neither.
	if uid, gid, ok := sudoer(); ok {
		_ = f.file.Chown(uid, gid)
	}
	if exists && trusted(old.Uid) {
		_ = f.file.Chmod(os.FileMode(old.Mode).Perm())
	}
	return nil
}

func (f *File) openStream(old *unix.Stat_t) error {
	flags := unix.O_WRONLY | unix.O_APPEND | unix.O_NOCTTY | unix.O_CLOEXEC
	if !f.place.isDescriptor {
		if !trusted(old.Uid) {
			return errors.New("it is another user's pipe, device or folder; choose another name")
		}
		flags |= unix.O_NOFOLLOW
	}
	fd, err := unix.Openat(f.place.dir, f.place.name, flags, 0)
	f.place.close()
	f.place = nil
	if err == nil {
		f.file = os.NewFile(uintptr(fd), f.path)
	}
	return err
}

// Write renders the contents and puts the file in place.
func (f *File) Write(render func(io.Writer) error) error {
	buffered := bufio.NewWriterSize(f.file, 64<<10)
	err := render(buffered)
	if err == nil {
		err = buffered.Flush()
	}
	if err == nil && f.place != nil {
		err = f.commit()
	}
	if err != nil {
		return f.explain(err)
	}
	return nil
}

func (f *File) commit() error {
	if err := f.file.Sync(); err != nil {
		return err
	}
	if f.temporary == "" {
		name := temporaryName()
		self := "/proc/self/fd/" + strconv.Itoa(int(f.file.Fd()))
		if err := unix.Linkat(unix.AT_FDCWD, self, f.place.dir, name, unix.AT_SYMLINK_FOLLOW); err != nil {
			return err
		}
		f.temporary = name
	}
	if err := unix.Renameat(f.place.dir, f.temporary, f.place.dir, f.place.name); err != nil {
		return err
	}
	f.temporary = ""
	return nil
}

// Close discards whatever was not put in place.
func (f *File) Close() {
	if f.file != nil && f.file != os.Stdout {
		f.file.Close()
	}
	if f.place != nil {
		if f.temporary != "" {
			_ = unix.Unlinkat(f.place.dir, f.temporary, 0)
		}
		f.place.close()
		f.place = nil
	}
}

func temporaryName() string { return ".kprof-" + rand.Text() }

func (f *File) explain(err error) error {
	errno, _ := errors.AsType[unix.Errno](err)
	if f.file == os.Stdout && errno != 0 {
		return fmt.Errorf("cannot write %s: %w; send it somewhere else", f.path, errno)
	}
	switch errno {
	case unix.ENOENT:
		return fmt.Errorf("cannot write %s: the folder %s does not exist; create it or choose another", f.path, filepath.Dir(f.path))
	case unix.ENOSPC, unix.EDQUOT:
		return fmt.Errorf("cannot write %s: %w, and any older file of that name is unchanged; free some space or write elsewhere", f.path, errno)
	case unix.EMFILE:
		return fmt.Errorf("cannot write %s: %w", f.path, errno)
	case 0:
		return fmt.Errorf("cannot write %s: %w", f.path, err)
	}
	return fmt.Errorf("cannot write %s: %w; choose another name or folder", f.path, errno)
}
