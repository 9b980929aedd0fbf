package perfdata

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/base/warning"
	"github.com/kprof/kprof/internal/process"
)

// absence is why a binary was not found, and the fix. A recording from another machine may lack hundreds, so each reason gets one warning.
type absence string

const (
	useArchive = "unpack what perf archive makes on the recorded machine in ~/.debug, or give a folder of the binaries with --debug-dir"

	notFound      absence = "no file here has the recorded build ID; " + useArchive
	otherBuild    absence = "the file here is of another build; " + useArchive
	onlyDebugFile absence = "a debug file is not enough without its binary; " + useArchive
	forbidden     absence = "permission to read the file is denied; use sudo"
	noBuildID     absence = "no build ID was recorded, and the file that was mapped is not here unchanged; record with --buildid-mmap"
	ambiguous     absence = "one path had several builds, and the recording does not say which is which; record with --buildid-mmap"
)

func (a absence) Error() string { return string(a) }
func (absence) Unwrap() error   { return process.ErrExplained }

func warnOfAbsent(files []*mappedFile, warn warning.Func) {
	const maxListed = 6
	for _, why := range []absence{notFound, otherBuild, onlyDebugFile, forbidden, noBuildID, ambiguous} {
		var paths []string
		for _, file := range files {
			if errors.Is(file.err, why) {
				paths = append(paths, file.Path)
			}
		}
		slices.Sort(paths)
		if paths = slices.Compact(paths); len(paths) == 0 {
			continue
		}
		list := strings.Join(paths[:min(len(paths), maxListed)], ", ")
		if len(paths) > maxListed {
			list += fmt.Sprintf(" and %d more", len(paths)-maxListed)
		}
		warn("code in %s has no names, because %v", list, why)
	}
}
