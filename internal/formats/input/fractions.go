package input

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/kprof/kprof/internal/formats/folded"
	"github.com/kprof/kprof/internal/formats/pprof"
)

// MixesFractions reports whether there are several inputs, of which some regular file is folded stacks with fractions.
// All are then to be read with folded.Options.InThousandths, so that they have one unit.
func MixesFractions(paths []string) bool {
	files := Files(paths)
	return len(files) > 1 && slices.ContainsFunc(files, hasFractions)
}

func hasFractions(path string) bool {
	// A folder of kprof serve has thousands of files, none of which need be opened.
	if _, isWindow := pprof.ParseName(filepath.Base(path)); isWindow {
		return false
	}
	file := openRegular(path)
	if file == nil {
		return false
	}
	defer file.Close()
	in := sniff(file)
	if !in.isFolded() {
		return false
	}
	unpacked, err := in.unpacked()
	return err == nil && folded.HasFractions(unpacked)
}

// openRegular returns nil unless a path is a regular file, which can be read again. Whoever reads it next meets any error.
func openRegular(path string) *os.File {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || path == "-" {
		return nil
	}
	file, _ := os.Open(path)
	return file
}
