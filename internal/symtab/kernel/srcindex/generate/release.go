package main

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/symtab/kernel/srcindex"
	"github.com/kprof/kprof/internal/symtab/kernel/srcindex/csource"
	"github.com/kprof/kprof/internal/symtab/kernel/srcindex/kbuild"
)

var architectures = []string{"x86", "arm64"}

// isSkipped recognizes the folders whose code is never in an x86-64 or arm64 kernel image.
func isSkipped(dir string) bool {
	parent, base := path.Split(dir)
	switch {
	case parent == "":
		return slices.Contains([]string{"Documentation", "scripts", "tools", "samples", "usr", "debian"}, base)
	case parent == "arch/":
		return !slices.Contains(architectures, base) && base != "arm" // arm64 borrows arch/arm/xen
	case parent == "arch/arm/":
		return base != "xen"
	case strings.HasPrefix(parent, "arch/"):
		return slices.Contains([]string{"boot", "tools", "um", "purgatory", "math-emu"}, base)
	}
	return dir == "drivers/s390" || dir == "drivers/firmware/efi/libstub"
}

func readRelease(files fs.FS, version string) (srcindex.Release, error) {
	release := srcindex.Release{Version: version, Files: map[string]srcindex.SourceFile{}, Modules: map[string]string{}}
	paths, parts, err := walk(files)
	if err != nil {
		return release, err
	}
	tree, included := csource.NewTree(files, paths), map[string]bool{}
	for _, name := range paths {
		ending := path.Ext(name)
		if ending == ".h" {
			continue
		}
		unit, file := tree.Scan(name), parts[strings.TrimSuffix(name, ending)]
		for _, object := range file.Objects {
			if unit.Licensed {
				release.Modules[object] = cmp.Or(release.Modules[object], unit.Description)
			}
		}
		for _, part := range unit.Includes {
			included[part] = true
		}
		for _, function := range slices.Compact(unit.Functions) {
			file.Functions = append(file.Functions, strings.Clone(function)) // lets go of the file's text
		}
		if len(unit.Functions) > 0 {
			release.Files[name] = file
		}
	}
	maps.DeleteFunc(release.Files, func(name string, file srcindex.SourceFile) bool {
		// What no Makefile lists is a part of another file, a tool for the build, or built in some special way.
		return len(file.Objects) == 0 && (included[name] || slices.Contains(file.Functions, "main"))
	})
	if len(release.Modules) == 0 {
		return release, errors.New("no modules in it; is it a kernel's source tree?")
	}
	return release, nil
}

// walk lists the source files and headers, and the objects that each part, named without its ending, is linked into.
func walk(files fs.FS) (paths []string, parts map[string]srcindex.SourceFile, err error) {
	parts = map[string]srcindex.SourceFile{}
	err = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case !entry.IsDir():
			if ending := path.Ext(name); entry.Type().IsRegular() && (ending == ".c" || ending == ".S" || ending == ".h") {
				paths = append(paths, name)
			}
			return nil
		case isSkipped(name):
			return fs.SkipDir
		}
		for _, arch := range architectures {
			for i, object := range kbuild.Objects(files, name, arch) {
				for _, part := range object.Parts {
					if file := parts[part]; !slices.Contains(file.Objects, object.Path) {
						parts[part] = srcindex.SourceFile{Objects: append(file.Objects, object.Path), LinkOrder: cmp.Or(file.LinkOrder, i+1)}
					}
				}
			}
		}
		return nil
	})
	return paths, parts, err
}
