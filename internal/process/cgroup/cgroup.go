// Package cgroup finds cgroups of the v2 hierarchy, and reads what their paths say about the workload.
package cgroup

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/base/deadline"
)

const maxCached = 16 << 10

// Mount returns where the v2 hierarchy is mounted, or "".
func Mount() string {
	for _, dir := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified"} {
		if isCgroup(dir) {
			return dir
		}
	}
	return ""
}

func isCgroup(dir string) bool {
	var system unix.Statfs_t
	info, err := os.Stat(dir)
	return err == nil && info.IsDir() && unix.Statfs(dir, &system) == nil && system.Type == unix.CGROUP2_SUPER_MAGIC
}

// Dir returns the folder of a cgroup, given as that folder or as its path in /proc/PID/cgroup.
func Dir(path string) (string, error) {
	mount := Mount()
	for _, dir := range []string{filepath.Join(mount, path), path} {
		if isCgroup(dir) {
			return filepath.Abs(dir)
		}
	}
	if mount == "" {
		return "", errors.New("--cgroup needs cgroup v2, which is not mounted under /sys/fs/cgroup; choose processes with -p")
	}
	return "", fmt.Errorf("there is no cgroup %s under %s; the 0:: line of /proc/PID/cgroup shows a process's", path, mount)
}

// Resolver turns the kernel's cgroup IDs into what they stand for. It is for one goroutine at a time.
type Resolver struct {
	mount   string
	known   map[uint64]*entry
	unknown *Info
}

type entry struct {
	info  *Info
	retry deadline.Backoff
}

// NewResolver returns a Resolver that knows no cgroup yet.
func NewResolver() *Resolver {
	return &Resolver{mount: Mount(), known: map[uint64]*entry{}, unknown: new(Info)}
}

// Lookup describes the cgroup that a thread was in at a time. The Info is empty if it cannot be found, and a later call tries again.
func (r *Resolver) Lookup(id uint64, tid uint32, now uint64) *Info {
	known := r.known[id]
	if known == nil {
		if len(r.known) == maxCached {
			clear(r.known)
		}
		known = &entry{info: r.unknown}
		r.known[id] = known
	}
	if known.info == r.unknown && known.retry.Due(now) {
		path := r.pathByHandle(id)
		if path == "" {
			path = r.pathByThread(id, tid)
		}
		if path == "" {
			known.retry.Failed(now)
		} else {
			known.info = Describe(path)
		}
	}
	return known.info
}

// A cgroup's ID is its file handle, which works even after its processes have ended.
func (r *Resolver) pathByHandle(id uint64) string {
	const kernfsHandle = 0xfe
	mount, err := unix.Open(r.mount, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(mount)
	dir, err := unix.OpenByHandleAt(mount, unix.NewFileHandle(kernfsHandle, binary.NativeEndian.AppendUint64(nil, id)), unix.O_PATH|unix.O_CLOEXEC)
	if err != nil {
		return ""
	}
	defer unix.Close(dir)
	path, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(dir))
	if inside, ok := strings.CutPrefix(path+"/", r.mount+"/"); ok {
		return filepath.Clean("/" + inside)
	}
	return ""
}

func (r *Resolver) pathByThread(id uint64, tid uint32) string {
	lines, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", tid))
	_, path, _ := strings.Cut("\n"+string(lines), "\n0::")
	path = strings.TrimSuffix(path, "\n")
	// The thread may have moved since. A cgroup outside kprof's namespace starts with /.., and cannot be checked.
	var stat unix.Stat_t
	if !strings.HasPrefix(path, "/..") && unix.Stat(r.mount+path, &stat) == nil && stat.Ino != id {
		return ""
	}
	return path
}

// Holds reports whether a cgroup is the one at dir, or lies below it.
func (r *Resolver) Holds(dir string, info *Info) bool {
	return info.Path != "" && strings.HasPrefix(filepath.Clean(r.mount+info.Path)+"/", dir+"/")
}
