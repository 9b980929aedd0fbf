package kernel

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/kprof/kprof/internal/base/bootcache"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/symtab/kernel/debuginfo"
	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
	"github.com/kprof/kprof/internal/symtab/kernel/modules"
)

// loadThroughCache takes the running kernel's functions from the cache, or else reads them and leaves them there.
func (k *Table) loadThroughCache() error {
	entry := k.cacheEntry()
	if k.restore(entry.Open()) {
		return nil
	}
	// A table that drew a warning is not saved, since a run that found it in the cache would not repeat the warning.
	warn, warned := k.options.Warn, false
	k.options.Warn = func(format string, args ...any) {
		warned = true
		warn(format, args...)
	}
	err := k.load()
	k.options.Warn = warn
	if err != nil || warned || k.cacheEntry() != entry {
		return err
	}
	entry.Save(k.writeSnapshot)
	// The snapshot takes the place of the tables, which are most of a recording's memory.
	if generated := k.loaded.generated; k.restore(entry.Open()) {
		k.loaded.generated, k.loaded.generatedUnread = generated, false
	}
	return nil
}

// mayUseCache reports whether the table follows from the running kernel alone. A debug file changes sizes and modules.
func (k *Table) mayUseCache() bool {
	o := &k.options
	if !o.OnlyByAddress || o.Kallsyms != "" || o.Vmlinux != "" || o.ModulesDir != "" || o.Source != modules.Auto {
		return false
	}
	if o.NoLines {
		return true
	}
	hasDebugFile := false
	k.searchDebugFile(k.BuildID(), nil, debuginfo.VmlinuxPaths(k.debugDirs(), k.host.release), func(*elffile.File) error {
		hasDebugFile = true
		return nil
	})
	return !hasDebugFile && o.Servers == nil
}

// cacheEntry is keyed by all that load reads.
func (k *Table) cacheEntry() bootcache.Entry {
	inputs := []string{k.BuildID(), k.host.firstSymbols(), bootcache.Stamp(k.host.path("proc/kallsyms")), bootcache.Stamp(k.host.path("proc/kallmodsyms"))}
	for _, name := range []string{"modules.builtin", "modules.builtin.ranges"} {
		inputs = append(inputs, bootcache.Stamp(filepath.Join(k.modulesDir(), name)))
	}
	for line := range strings.Lines(k.host.read("proc/modules")) {
		// A module that is loaded again can have the same size and address, but its folder in /sys has a new inode.
		if fields := strings.Fields(line); len(fields) >= 6 {
			name, size, state, address := fields[0], fields[1], fields[4], fields[5]
			inputs = append(inputs, name, size, state, address, bootcache.Stamp(k.host.path("sys/module/"+name)), k.host.moduleBuildID(name))
		}
	}
	return bootcache.For("kernel", inputs...)
}

// firstSymbols returns the start of kallsyms. It has only zeros for a process from which the kernel hides its addresses,
// so such a process does not find them in the cache either.
func (h host) firstSymbols() string {
	file, err := os.Open(h.path("proc/kallsyms"))
	if err != nil {
		return ""
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 1024))
	return string(head)
}

// restore makes the table read from a snapshot, and reports whether there is one.
func (k *Table) restore(file *bootcache.File) bool {
	if file == nil {
		return false
	}
	s, err := readSnapshot(file.Index, file.Read, k.options.Warn)
	if err != nil {
		file.Close()
		return false
	}
	k.snapshot, k.source, k.builtins = s, s.source, s.builtins
	k.list, k.image, k.inference = &kallsyms.List{Text: s.text, Anchor: s.anchor}, nil, nil
	k.loaded = loadedCode{modules: map[string]*loadedModule{}, generatedUnread: true}
	for _, module := range s.modules {
		k.loaded.modules[module.names[0]] = &loadedModule{names: module.names, bounds: module.Range, read: func() kallsyms.Table { return s.table(module.chunk) }}
	}
	return true
}
