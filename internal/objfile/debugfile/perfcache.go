package debugfile

import (
	"os"
	"path/filepath"
	"slices"
)

// InPerfCache returns the files of a build that perf has kept under some names, such as elf, debug, vdso or kallsyms.
// It looks in dirs, where perf archive's files may have been unpacked, and then in ~/.debug. id is in hex.
func InPerfCache(dirs []string, id string, names ...string) (paths []string) {
	if len(id) < 4 {
		return nil
	}
	if home, err := os.UserHomeDir(); err == nil {
		dirs = append(slices.Clip(dirs), filepath.Join(home, ".debug"))
	}
	for _, dir := range dirs {
		for _, name := range names {
			path := filepath.Join(dir, ".build-id", id[:2], id[2:], name)
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				paths = append(paths, path)
			}
		}
	}
	return paths
}
