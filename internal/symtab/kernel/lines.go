package kernel

import (
	"cmp"
	"path/filepath"

	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/symtab"
	"github.com/kprof/kprof/internal/symtab/kernel/debuginfo"
	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
	"github.com/kprof/kprof/internal/symtab/kernel/modules"
)

// kernelDebug is the debug files that are open.
type kernelDebug struct {
	vmlinux      *debuginfo.Vmlinux
	askedServers bool
	modulePaths  map[string][]string
	modules      map[string]moduleDebug
	warned       map[string]bool
}

// moduleBuild is one loading of a module. It never changes, so Lines may read it.
type moduleBuild struct {
	name, buildID string
	functions     kallsyms.Table
}

type moduleDebug struct {
	start  uint64            // of the loading that source was lined up with
	source *debuginfo.Source // nil if there is no debug file
}

// Lines returns the source lines of an address in a function, innermost first, or nil.
// One goroutine at a time may call it, even while another calls the other methods.
func (k *Table) Lines(symbol Symbol, addr uint64) []symtab.Line {
	if k.options.NoLines || symbol.Kind == modules.BPF || symbol.Name == "" || addr < symbol.Start {
		return nil
	}
	source := k.debugSource(symbol)
	if source == nil {
		return nil
	}
	lines, err := source.Lines(addr)
	if err != nil && !k.debug.warned[source.Name()] {
		if k.debug.warned == nil {
			k.debug.warned = map[string]bool{}
		}
		k.debug.warned[source.Name()] = true
		k.options.Warn("some kernel frames have no source lines: %v", err)
	}
	if len(lines) > 0 {
		last := &lines[len(lines)-1]
		last.Function = cmp.Or(last.Function, symbol.Name) // assembly has lines but no functions
	}
	return lines
}

func (k *Table) debugSource(symbol Symbol) *debuginfo.Source {
	if symbol.loadable != nil {
		return k.moduleSource(symbol.loadable)
	}
	if k.debug.vmlinux == nil && k.options.Servers != nil && !k.debug.askedServers {
		k.debug.askedServers = true
		k.searchVmlinux(k.options.Servers, nil)
	}
	if k.debug.vmlinux == nil {
		return nil
	}
	return &k.debug.vmlinux.Source
}

func (k *Table) moduleSource(build *moduleBuild) *debuginfo.Source {
	if k.debug.modules == nil {
		k.debug.modules = map[string]moduleDebug{}
	}
	debug := k.debug.modules[build.name]
	if start := build.functions[0].Addr; debug.start != start {
		debug = moduleDebug{start: start}
		k.searchDebugFile(build.buildID, k.options.Servers, k.modulePaths()[build.name], func(file *elffile.File) error {
			source, err := debuginfo.OpenModule(file, build.functions)
			if err == nil {
				debug.source = source
			}
			return err
		})
		k.debug.modules[build.name] = debug
	}
	return debug.source
}

// modulePaths lists the files that may have modules' debug information, by module.
func (k *Table) modulePaths() map[string][]string {
	if k.debug.modulePaths == nil {
		k.debug.modulePaths = debuginfo.ModulePaths(k.moduleDebugDirs())
	}
	return k.debug.modulePaths
}

func (k *Table) moduleDebugDirs() (dirs []string) {
	release, roots := k.host.release, k.debugDirs()
	if vmlinux := k.debug.vmlinux; vmlinux != nil && k.options.Vmlinux != "" {
		// An unpacked debug package has the modules beside vmlinux, or above its folder.
		dir := filepath.Dir(k.options.Vmlinux)
		release, roots = cmp.Or(release, vmlinux.Release), append(roots, dir, filepath.Dir(dir))
		if filepath.Base(dir) == release {
			dirs = append(dirs, dir)
		}
	}
	if release != "" {
		dirs = append(dirs, debuginfo.ModuleDirs(roots, release)...)
	}
	// Modules that were built and installed in place keep their DWARF.
	if dir := k.modulesDir(); dir != "" {
		dirs = append(dirs, dir)
	}
	return dirs
}
