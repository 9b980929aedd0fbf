package symtab

import (
	"cmp"
	"path/filepath"

	"github.com/kprof/kprof/internal/elffile"
	"github.com/kprof/kprof/internal/kallsyms"
	"github.com/kprof/kprof/internal/kdebug"
	"github.com/kprof/kprof/internal/kmod"
)

// kernelDebug is the debug files that are open.
type kernelDebug struct {
	vmlinux      *kdebug.Vmlinux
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
	start  uint64         // of the loading that source was lined up with
	source *kdebug.Source // nil if there is no debug file
}

// Lines returns the source lines of an address in a function, innermost first, or nil.
// It may be called beside the other methods, but not beside itself.
func (k *Kernel) Lines(symbol KernelSymbol, addr uint64) []Line {
	if k.options.NoLines || symbol.Kind == kmod.BPF || symbol.Name == "" || addr < symbol.Start {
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

func (k *Kernel) debugSource(symbol KernelSymbol) *kdebug.Source {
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

func (k *Kernel) moduleSource(build *moduleBuild) *kdebug.Source {
	if k.debug.modules == nil {
		k.debug.modules, k.debug.modulePaths = map[string]moduleDebug{}, kdebug.ModulePaths(k.moduleDebugDirs())
	}
	debug := k.debug.modules[build.name]
	if start := build.functions[0].Addr; debug.start != start {
		debug = moduleDebug{start: start}
		k.searchDebugFile(build.buildID, k.options.Servers, k.debug.modulePaths[build.name], func(file *elffile.File) error {
			source, err := kdebug.OpenModule(file, build.functions)
			if err == nil {
				debug.source = source
			}
			return err
		})
		k.debug.modules[build.name] = debug
	}
	return debug.source
}

func (k *Kernel) moduleDebugDirs() (dirs []string) {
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
		dirs = append(dirs, kdebug.ModuleDirs(roots, release)...)
	}
	// Modules that were built and installed in place keep their DWARF.
	if dir := k.modulesDir(); dir != "" {
		dirs = append(dirs, dir)
	}
	return dirs
}
