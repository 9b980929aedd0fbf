package debuginfo

import (
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
)

// VmlinuxPaths returns where distributions put a release's debug file, under the given roots of debug files.
func VmlinuxPaths(debugDirs []string, release string) (paths []string) {
	for _, dir := range debugDirs {
		paths = append(paths,
			filepath.Join(dir, "boot", "vmlinux-"+release),          // Debian, Ubuntu
			filepath.Join(dir, "boot", "vmlinux-"+release+".debug"), // SUSE
			filepath.Join(dir, "vmlinux-"+release))
	}
	for _, dir := range ModuleDirs(debugDirs, release) {
		paths = append(paths, filepath.Join(dir, "vmlinux"), filepath.Join(dir, "vmlinux.debug")) // Fedora, RHEL
	}
	// Where a kernel's own build leaves it.
	return append(paths, "/boot/vmlinux-"+release, filepath.Join("/lib/modules", release, "build/vmlinux"))
}

// ModuleDirs returns the folders that may hold the debug files of a release's modules.
func ModuleDirs(debugDirs []string, release string) (dirs []string) {
	for _, dir := range debugDirs {
		dirs = append(dirs, filepath.Join(dir, "lib/modules", release), filepath.Join(dir, "usr/lib/modules", release))
	}
	return dirs
}

// ModulePaths lists the uncompressed modules below some folders, by name.
func ModulePaths(dirs []string) map[string][]string {
	paths := map[string][]string{}
	for _, dir := range dirs {
		// A folder that is missing or unreadable just has none.
		_ = filepath.WalkDir(dir+"/", func(path string, _ fs.DirEntry, _ error) error {
			if base, ok := strings.CutSuffix(strings.TrimSuffix(filepath.Base(path), ".debug"), ".ko"); ok {
				name := kallsyms.ModuleName(base)
				paths[name] = append(paths[name], path)
			}
			return nil
		})
	}
	return paths
}
