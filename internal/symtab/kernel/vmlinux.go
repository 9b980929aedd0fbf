package kernel

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/kprof/kprof/internal/objfile/debugfile"
	"github.com/kprof/kprof/internal/objfile/dwarfline"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/symtab/kernel/debuginfo"
	"github.com/kprof/kprof/internal/symtab/kernel/modules"
)

// findVmlinux takes the true sizes from the kernel's debug file, if one was given or is on disk.
func (k *Table) findVmlinux() error {
	if path := k.options.Vmlinux; path != "" {
		file, err := elffile.Open(path)
		if err == nil {
			k.debug.vmlinux, err = debuginfo.OpenVmlinux(file, k.list, k.BuildID())
		}
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		if err != nil && k.host.running() && !k.options.Live && k.recorded == nil {
			return fmt.Errorf("%s: %w; give --vmlinux the running kernel's debug file, or give another kernel's symbols with --kallsyms", path, err)
		} else if err != nil {
			return fmt.Errorf("%s: %w; give --vmlinux the uncompressed debug file of this very build", path, err)
		}
	} else if (k.host.running() || k.recorded != nil) && (!k.options.NoLines || k.options.Source == modules.DWARF) {
		k.searchVmlinux(nil, debuginfo.VmlinuxPaths(k.debugDirs(), k.host.release))
	}
	if k.debug.vmlinux != nil {
		k.debug.vmlinux.Trim(k.image)
	}
	return nil
}

// VmlinuxPath returns the kernel's debug file that was given or found on disk, or "". Call it before Lines.
func (k *Table) VmlinuxPath() string {
	if k.debug.vmlinux == nil {
		return ""
	}
	return k.debug.vmlinux.Name()
}

func (k *Table) debugDirs() []string {
	return append(slices.Clip(k.options.DebugDirs), debugfile.SystemDir)
}

func (k *Table) searchVmlinux(servers *debugfile.Client, paths []string) {
	k.searchDebugFile(k.BuildID(), servers, paths, func(file *elffile.File) (err error) {
		k.debug.vmlinux, err = debuginfo.OpenVmlinux(file, k.list, "")
		return err
	})
}

// searchDebugFile calls use with each candidate until it accepts one. Without a build ID, only use can reject another build's file.
func (k *Table) searchDebugFile(buildID string, servers *debugfile.Client, paths []string, use func(*elffile.File) error) {
	taken := func(file *elffile.File) bool {
		if file == nil || !dwarfline.Has(file) {
			return false
		}
		err := use(file)
		if err != nil {
			k.options.Warn("the debug file %s is not used: %v; install the one that matches", file.Name, err)
		}
		return err == nil
	}
	if buildID != "" {
		finder := debugfile.Finder{Dirs: k.options.DebugDirs, Servers: servers, Warn: k.options.Warn}
		taken(finder.ByBuildID(buildID, paths...))
		return
	}
	for _, path := range paths {
		if file, err := elffile.Open(path); err == nil && taken(file) {
			return
		}
	}
}
