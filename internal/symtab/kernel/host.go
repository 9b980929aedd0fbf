package kernel

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
)

// ErrHiddenAddresses means that the kernel printed zeros in place of its addresses.
var ErrHiddenAddresses = kallsyms.ErrHiddenAddresses

// host is the running kernel. The zero host knows nothing.
type host struct{ root, release, bootID string }

func runningHost(root string) host {
	h := host{root: cmp.Or(root, "/")}
	h.release = strings.TrimSpace(h.read("proc/sys/kernel/osrelease"))
	h.bootID = strings.TrimSpace(h.read("proc/sys/kernel/random/boot_id"))
	return h
}

// RunningBootID returns what tells this boot from every other, or "".
func RunningBootID() string { return runningHost("").bootID }

// RunningBuildID returns the running kernel's build ID in hex, or "".
func RunningBuildID() string { return runningHost("").buildID("sys/kernel/notes") }

func (h host) running() bool { return h.root != "" }

func (h host) path(name string) string { return filepath.Join(h.root, name) }

// read returns a small file of /proc or /sys, or "".
func (h host) read(name string) string {
	if !h.running() {
		return ""
	}
	data, _ := os.ReadFile(h.path(name))
	return string(data)
}

func (h host) symbols() (*kallsyms.List, error) {
	list, err := parseFile(h.path("proc/kallmodsyms"), kallsyms.Parse)
	if err != nil {
		list, err = parseFile(h.path("proc/kallsyms"), kallsyms.Parse)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, errors.New("there is no /proc/kallsyms, so kernel code has no names; mount /proc, or boot a kernel built with CONFIG_KALLSYMS")
	case !errors.Is(err, ErrHiddenAddresses):
		return list, err
	case strings.TrimSpace(h.read("proc/sys/kernel/kptr_restrict")) == "2":
		return nil, fmt.Errorf("%w, even from root, because kernel.kptr_restrict is 2; run: sudo sysctl kernel.kptr_restrict=1", ErrHiddenAddresses)
	}
	return nil, fmt.Errorf("%w from a process without CAP_SYSLOG (see kernel.kptr_restrict); run kprof with sudo, or give it that capability", ErrHiddenAddresses)
}

func (h host) isOutOfTree(module string) bool {
	return strings.Contains(h.read("sys/module/"+module+"/taint"), "O")
}

func (h host) moduleBuildID(module string) string {
	return h.buildID("sys/module/" + module + "/notes/.note.gnu.build-id")
}

// buildID finds the GNU build ID in a file of ELF notes.
func (h host) buildID(name string) string {
	id, _ := elffile.BuildIDInNotes([]byte(h.read(name)), 4)
	return id
}
