package sampler

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// cgroupFilter keeps the kernel's filter on whichever cgroup has a path. A service gets a new one each time it starts.
type cgroupFilter struct {
	dir      string
	wanted   *ebpf.Map
	inotify  int
	notices  *os.File // owns inotify; nil if the kernel had none to give
	watching sync.WaitGroup

	mutex sync.Mutex // guards inode
	inode uint64     // of the cgroup in the kernel's filter
}

func followCgroup(dir string, wanted *ebpf.Map) (*cgroupFilter, error) {
	f := &cgroupFilter{dir: dir, wanted: wanted}
	var err error
	if f.inotify, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err == nil {
		f.notices = os.NewFile(uintptr(f.inotify), "inotify")
		f.watchAncestors()
		f.watching.Go(f.watch)
	}
	return f, f.refresh()
}

// watch sees a new cgroup before its first process has done much. Without it, report finds it a little later.
func (f *cgroupFilter) watch() {
	for buffer := make([]byte, 4096); ; {
		if _, err := f.notices.Read(buffer); err != nil {
			return
		}
		f.watchAncestors()
		_ = f.refresh() // report passes the error on
	}
}

// watchAncestors goes from the top down, so that no folder is made unseen below one that is not watched yet.
func (f *cgroupFilter) watchAncestors() {
	ancestor := "/"
	for name := range strings.SplitSeq(filepath.Dir(f.dir), "/") {
		ancestor = filepath.Join(ancestor, name)
		_, _ = unix.InotifyAddWatch(f.inotify, ancestor, unix.IN_CREATE|unix.IN_ONLYDIR) // it may not be there now
	}
}

func (f *cgroupFilter) refresh() error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	var stat unix.Stat_t
	if err := unix.Stat(f.dir, &stat); err != nil || stat.Ino == f.inode {
		return err
	}
	dir, err := unix.Open(f.dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	if err := f.wanted.Put(uint32(0), uint32(dir)); err != nil {
		return err
	}
	f.inode = stat.Ino
	return nil
}

// report warns while nothing can be recorded.
func (f *cgroupFilter) report(warn func(format string, args ...any)) {
	if err := f.refresh(); errors.Is(err, fs.ErrNotExist) {
		warn("the cgroup %s was removed; nothing is recorded until it is made again", f.dir)
	} else if err != nil {
		warn("the cgroup %s cannot be followed, so a new one of that name is not recorded: %v", f.dir, err)
	}
}

func (f *cgroupFilter) close() {
	f.notices.Close()
	f.watching.Wait()
}
