package outfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const maxLinks = 40

// place is a name in a folder that is held open, so that nobody can swap the path under it.
type place struct {
	dir          int
	name         string
	isDescriptor bool // a link in /proc, as behind /dev/stdout, which only the kernel can follow
}

func (p *place) close() { unix.Close(p.dir) }

// locate walks a path, and follows only the links of root and of the user who runs kprof.
func locate(path string) (*place, error) {
	if path == "" {
		return nil, errors.New("the name is empty")
	}
	p := &place{dir: unix.AT_FDCWD}
	err := p.enter(".")
	todo := components(path)
	for links := 0; err == nil; {
		p.name, todo = todo[0], todo[1:]
		var target string
		target, err = p.trustedLink()
		switch {
		case err != nil:
		case target != "":
			links++
			if links > maxLinks {
				err = unix.ELOOP
			}
			todo = append(components(target), todo...)
		case len(todo) == 0:
			return p, nil
		default:
			err = p.enter(p.name)
		}
	}
	p.close()
	return nil, err
}

func components(path string) []string {
	parts := strings.Split(path, "/")
	for i, part := range parts {
		if part == "" {
			parts[i] = "."
		}
	}
	if filepath.IsAbs(path) {
		parts[0] = "/"
	}
	return parts
}

func (p *place) enter(name string) error {
	flags := unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC
	if !p.isDescriptor {
		flags |= unix.O_NOFOLLOW
	}
	dir, err := unix.Openat(p.dir, name, flags, 0)
	if err == nil {
		p.close()
		p.dir = dir
	}
	return err
}

// trustedLink returns the target of the current name, or "" if it is not a link to follow here.
func (p *place) trustedLink() (string, error) {
	p.isDescriptor = false
	fd, err := unix.Openat(p.dir, p.name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer unix.Close(fd)

	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFLNK {
		return "", err
	}
	if !trusted(stat.Uid) {
		return "", fmt.Errorf("%s is a link made by another user (uid %d); remove it or choose another name", p.name, stat.Uid)
	}
	var fs unix.Statfs_t
	if unix.Fstatfs(fd, &fs) == nil && fs.Type == unix.PROC_SUPER_MAGIC {
		p.isDescriptor = true
		return "", nil
	}
	target := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(fd, "", target)
	return string(target[:max(n, 0)]), err
}

func trusted(owner uint32) bool {
	uid, _, ok := sudoer()
	return owner == 0 || int(owner) == os.Geteuid() || ok && int(owner) == uid
}

// sudoer is the user who ran kprof through sudo.
func sudoer() (uid, gid int, ok bool) {
	uid, uidErr := strconv.Atoi(os.Getenv("SUDO_UID"))
	gid, gidErr := strconv.Atoi(os.Getenv("SUDO_GID"))
	return uid, gid, uidErr == nil && gidErr == nil && os.Geteuid() == 0
}

// Mkdir makes a folder for results, with its parents, unless it exists.
func Mkdir(path string) error {
	path = filepath.Clean(path)
	p, err := locate(path)
	if errors.Is(err, unix.ENOENT) && filepath.Dir(path) != path {
		if err := Mkdir(filepath.Dir(path)); err != nil {
			return err
		}
		p, err = locate(path)
	}
	if err == nil {
		defer p.close()
		err = unix.Mkdirat(p.dir, p.name, 0o755)
	}
	if uid, gid, ok := sudoer(); ok && err == nil {
		_ = unix.Fchownat(p.dir, p.name, uid, gid, unix.AT_SYMLINK_NOFOLLOW)
	}
	if err != nil && !errors.Is(err, unix.EEXIST) {
		return fmt.Errorf("cannot make the folder %s: %w", path, err)
	}
	return nil
}
