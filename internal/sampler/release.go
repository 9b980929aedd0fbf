package sampler

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

type release [3]int

func (r release) isAtLeast(other ...int) bool { return slices.Compare(r[:], other) >= 0 }

// KernelIsAtLeast compares the running kernel's release.
func KernelIsAtLeast(major, minor int) bool { return runningRelease().isAtLeast(major, minor) }

func runningRelease() release {
	var name unix.Utsname
	_ = unix.Uname(&name)
	return parseRelease(unix.ByteSliceToString(name.Release[:]), unix.ByteSliceToString(name.Version[:]))
}

// Debian calls every update 6.1.0, and gives the true release in the version string.
func parseRelease(name, version string) (r release) {
	if _, actual, found := strings.Cut(version, " Debian "); found {
		name = actual
	}
	_, _ = fmt.Sscanf(name, "%d.%d.%d", &r[0], &r[1], &r[2])
	return r
}

// userReadsMayDeadlock reports a kernel on which reading user memory from an interrupt can hang the machine.
//
// With hardened usercopy, 5.19 began to check the destination of a copy with find_vmap_area, which takes a lock
// that the interrupted code may hold. "mm: Fix copy_from_user_nofault()" fixed that in 6.4, 6.3.10 and 6.1.36.
// Trying it would be the hang, so this goes by the release.
func (r release) userReadsMayDeadlock() bool {
	fixed := r.isAtLeast(6, 3, 10) || r.isAtLeast(6, 1, 36) && !r.isAtLeast(6, 2)
	return r.isAtLeast(5, 19) && !fixed
}
