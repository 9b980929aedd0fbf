// Package bootcache keeps what kprof has worked out about the running kernel, so that the next run starts sooner.
// The files are root's alone, belong to one boot and one build of kprof, and are safe to delete at any time.
package bootcache

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Variable is the environment variable that names another folder for the cache, or turns it off with "off".
const Variable = "KPROF_CACHE"

// usualFolder is emptied at each boot, so the kernel's addresses do not outlive it.
const usualFolder = "/run/kprof"

// maxPart is far above the symbols of the largest module.
const maxPart = 64 << 20

// Entry is one file of the cache. It holds a value that was worked out from certain inputs.
type Entry struct {
	name string
	key  [sha256.Size]byte
}

// For names an entry. It is found only by the same build of kprof, in the same boot, with the same inputs.
func For(name string, inputs ...string) Entry {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if len(boot) == 0 {
		return Entry{}
	}
	// The folder may hold files of the user's own, which an entry must never replace.
	return Entry{name + ".kprof-cache", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", boot, Stamp("/proc/self/exe"), inputs))}
}

// Stamp returns text that changes whenever a file is replaced or written, or "" if there is no such file.
func Stamp(path string) string {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return ""
	}
	// The files of /proc and /sys have no blocks, and their times say only when they were last looked up.
	if stat.Blocks == 0 {
		return fmt.Sprint(stat.Ino, stat.Size)
	}
	return fmt.Sprint(stat.Dev, stat.Ino, stat.Size, stat.Ctim)
}

// Part is where some bytes lie in a file, with their checksum.
type Part struct {
	Offset         uint64
	Size, Checksum uint32
}

// header begins each file.
type header struct {
	Key   [sha256.Size]byte
	Index Part
	// Checksum is of all that follows the header.
	Checksum uint32
}

// File is an entry that was found. It stays readable even if it is deleted or replaced.
type File struct {
	// Index is what the writer returned, which says where the other parts lie.
	Index []byte
	file  *os.File
	entry Entry
}

// Open returns the entry's file, or nil if there is none for these inputs or it is damaged.
func (e Entry) Open() *File {
	folder := e.openFolder()
	if folder == nil {
		return nil
	}
	defer folder.Close()
	file, err := folder.Open(e.name)
	if err != nil {
		return nil
	}
	f := &File{file: file, entry: e}
	var h header
	if binary.Read(file, binary.LittleEndian, &h) == nil && h.Key == e.key && hasChecksum(file, h.Checksum) {
		if f.Index, err = f.Read(h.Index); err == nil {
			return f
		}
	}
	f.Close()
	return nil
}

func hasChecksum(rest io.Reader, want uint32) bool {
	sum := crc32.NewIEEE()
	_, err := io.Copy(sum, rest)
	return err == nil && sum.Sum32() == want
}

// Read returns a part. If that has been damaged since Open, it also deletes the entry, so that the next run makes it anew.
func (f *File) Read(part Part) ([]byte, error) {
	data := make([]byte, min(part.Size, maxPart))
	if _, err := f.file.ReadAt(data, int64(part.Offset)); err == nil && crc32.ChecksumIEEE(data) == part.Checksum {
		return data, nil
	}
	if folder := f.entry.openFolder(); folder != nil {
		_ = folder.Remove(f.entry.name) // Another run may have done so already.
		folder.Close()
	}
	return nil, fmt.Errorf("%s was damaged, and has been deleted; run kprof again", f.file.Name())
}

// Close releases the file.
func (f *File) Close() { f.file.Close() }

// Save replaces the entry. write stores parts with add, and returns the index. A failure costs only the next run's time.
func (e Entry) Save(write func(add func([]byte) Part) (index []byte)) {
	folder := e.openFolder()
	if folder == nil {
		return
	}
	defer folder.Close()
	dir, err := folder.Open(".")
	if err != nil {
		return
	}
	defer dir.Close()
	// The file has no name until it is whole, so a kprof that is killed leaves nothing behind.
	fd, err := unix.Openat(int(dir.Fd()), ".", unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return
	}
	file := os.NewFile(uintptr(fd), e.name)
	defer file.Close()
	if e.fill(file, write) == nil {
		_ = folder.Remove(e.name)
		_ = unix.Linkat(unix.AT_FDCWD, fmt.Sprint("/proc/self/fd/", fd), int(dir.Fd()), e.name, unix.AT_SYMLINK_FOLLOW)
	}
}

func (e Entry) fill(file *os.File, write func(add func([]byte) Part) []byte) error {
	end := uint64(binary.Size(header{}))
	sum := crc32.NewIEEE()
	body := bufio.NewWriterSize(io.MultiWriter(io.NewOffsetWriter(file, int64(end)), sum), 64<<10)
	add := func(data []byte) Part {
		part := Part{end, uint32(len(data)), crc32.ChecksumIEEE(data)}
		_, _ = body.Write(data) // Flush reports any error.
		end += uint64(len(data))
		return part
	}
	index := add(write(add))
	if err := body.Flush(); err != nil {
		return err
	}
	return binary.Write(file, binary.LittleEndian, header{e.key, index, sum.Sum32()})
}

// openFolder returns nil unless kprof runs as root, and nobody else can read or write the folder.
func (e Entry) openFolder() *os.Root {
	path := cmp.Or(os.Getenv(Variable), usualFolder)
	if e.name == "" || path == "off" || os.Geteuid() != 0 {
		return nil
	}
	_ = os.Mkdir(path, 0o700) // It is usually there already.
	folder, err := os.OpenRoot(path)
	if err != nil {
		return nil
	}
	if info, err := folder.Stat("."); err != nil || info.Mode().Perm()&0o077 != 0 || info.Sys().(*syscall.Stat_t).Uid != 0 {
		folder.Close()
		return nil
	}
	return folder
}
