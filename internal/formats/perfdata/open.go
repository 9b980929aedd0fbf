package perfdata

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/formats/perfdata/perffile"
	"github.com/kprof/kprof/internal/objfile/elffile"
)

// maxParts bounds the files of a recording that is a folder, which has one for each CPU.
const maxParts = 8192

// Is reports whether a file's first bytes are a perf.data's.
func Is(head []byte) bool { return perffile.Is(head) }

// InFolder returns the file to read if a path is the folder that perf record writes with --threads or --kcore, and else "".
func InFolder(path string) string {
	path = filepath.Join(path, "data")
	file, err := elffile.OpenRegular(unix.AT_FDCWD, path, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	if head, _ := io.ReadAll(io.LimitReader(file, 8)); !Is(head) {
		return ""
	}
	return path
}

// Unpacked is the contents of a packed file. Its time dates the recording, which seldom has a date of its own.
type Unpacked struct {
	io.Reader
	Written time.Time
}

// input is an open recording, and what its file says of it.
type input struct {
	*perffile.File
	size int64
	// written is when it was last written, or for a pipe when that ended. The recording was over by then.
	written time.Time
	owner   uint32
	folder  string // that it lies in under the name data, or ""
	parts   []*os.File
}

func open(r io.Reader) (in *input, err error) {
	in = &input{owner: uint32(os.Geteuid())}
	var contents *io.SectionReader
	if file, info := regularFile(r); file != nil {
		contents, in.written = io.NewSectionReader(file, 0, info.Size()), info.ModTime()
		if stat, ok := info.Sys().(*syscall.Stat_t); ok {
			in.owner = stat.Uid
		}
		if info.Name() == "data" {
			in.folder = filepath.Dir(file.Name())
		}
	} else {
		if contents, err = keepInMemory(r); err != nil {
			return nil, err
		}
		in.written = time.Now()
		if unpacked, ok := r.(Unpacked); ok {
			in.written = unpacked.Written
		}
	}
	in.size = contents.Size()
	if in.File, err = perffile.Open(contents); err != nil {
		return nil, err
	}
	if in.IsFolder || in.Unfinished && in.folder != "" {
		if err := in.openParts(); err != nil {
			in.close()
			return nil, err
		}
	}
	return in, nil
}

// regularFile returns nil unless a reader is a regular file of which nothing has been read.
func regularFile(r io.Reader) (*os.File, fs.FileInfo) {
	if file, ok := r.(*os.File); ok {
		info, err := file.Stat()
		if offset, _ := file.Seek(0, io.SeekCurrent); err == nil && info.Mode().IsRegular() && offset == 0 {
			return file, info
		}
	}
	return nil, nil
}

func (in *input) openParts() error {
	for in.folder != "" {
		part, err := elffile.OpenRegular(unix.AT_FDCWD, filepath.Join(in.folder, "data."+strconv.Itoa(len(in.parts))), 0)
		if errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return fmt.Errorf("%w; every file of the recording's folder must be readable", err)
		}
		in.parts = append(in.parts, part)
		info, err := part.Stat()
		if err != nil {
			return err
		} else if len(in.parts) > maxParts {
			return fmt.Errorf("its folder has more than the limit of %d files; record without --threads", maxParts)
		}
		in.AddPart(io.NewSectionReader(part, 0, info.Size()))
		in.size += info.Size()
	}
	if in.IsFolder && len(in.parts) == 0 {
		return errors.New("it was recorded with --threads, so its samples are in the files data.0, data.1 and so on; name the folder that holds them all")
	}
	return nil
}

// ownKallsyms returns the list that perf record --kcore saved, or "".
func (in *input) ownKallsyms() string {
	path := filepath.Join(in.folder, "kcore_dir", "kallsyms")
	if info, err := os.Lstat(path); in.folder == "" || err != nil || !info.Mode().IsRegular() {
		return ""
	}
	return path
}

func (in *input) close() {
	for _, part := range in.parts {
		part.Close()
	}
}
