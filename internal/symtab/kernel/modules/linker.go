package modules

import (
	"path"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
	"github.com/kprof/kprof/internal/symtab/kernel/srcindex"
)

// linker tells which of this kernel's modules a source file was linked into.
type linker struct {
	index   *srcindex.Index
	lineage lineage
	builtin map[string]bool // paths in modules.builtin; nil without that file
	moved   map[string]bool // for each name in it: no file of this kernel has that path in the index
	built   map[srcindex.Object]bool
	cache   map[srcindex.File][]string

	lastFile    srcindex.File
	lastModules []string
}

func newLinker(index *srcindex.Index, lineage lineage, builtin []string) *linker {
	l := &linker{index: index, lineage: lineage, built: map[srcindex.Object]bool{}, cache: map[srcindex.File][]string{}}
	if builtin != nil {
		l.builtin = map[string]bool{}
	}
	for _, module := range builtin {
		l.builtin[module] = true
	}
	return l
}

// confirm marks the files that modules.builtin shows the kernel to have, though no name does.
func (l *linker) confirm(e *evidence) {
	asked := slices.Clone(e.present)
	for i := 0; l.builtin != nil && i < len(e.definitions); i++ {
		if file := e.definitions[i].File; !asked[file] {
			asked[file], e.present[file] = true, l.listed(file) != nil
		}
	}
}

// link takes note of the files that the kernel was found to have.
func (l *linker) link(linked []bool) {
	found := map[string]bool{}
	for i, has := range linked {
		if !has {
			continue
		}
		file := srcindex.File(i)
		if objects, _ := l.nearestObjects(file); len(objects) == 1 {
			l.built[objects[0]] = true
		}
		for _, name := range l.listed(file) {
			found[name] = true
		}
	}
	l.moved = map[string]bool{}
	for module := range l.builtin {
		l.moved[moduleName(module)] = !found[moduleName(module)]
	}
}

func moduleName(object string) string { return kallsyms.ModuleName(path.Base(object)) }

// nearestObjects returns what a file is linked into in the nearest release that has it.
func (l *linker) nearestObjects(file srcindex.File) (objects []srcindex.Object, release int) {
	for _, release := range l.lineage.nearest {
		if objects, exists := l.index.Objects(file, release); exists {
			return objects, release
		}
	}
	return nil, 0
}

func (l *linker) modules(file srcindex.File) []string {
	if file == l.lastFile {
		return l.lastModules
	}
	names, known := l.cache[file]
	if !known && file != 0 {
		if l.builtin == nil {
			names = l.licensed(file)
		} else if names = l.listed(file); names == nil {
			names = l.listedElsewhere(file)
		}
		slices.Sort(names)
		names = slices.Compact(names)
		if len(names) == 0 {
			names = nil
		}
		l.cache[file] = names
	}
	l.lastFile, l.lastModules = file, names
	return names
}

// listed returns the file's objects that modules.builtin lists, from the nearest release in which there are any.
func (l *linker) listed(file srcindex.File) (names []string) {
	if l.builtin == nil {
		return nil
	}
	for _, release := range l.lineage.nearest {
		objects, exists := l.index.Objects(file, release)
		for _, object := range objects {
			if l.builtin[l.index.ObjectPath(object)] {
				names = append(names, l.index.ModuleName(object))
			}
		}
		if exists && len(objects) == 0 {
			names = l.listedAlone(l.index.Path(file))
		}
		if names != nil {
			break
		}
	}
	return names
}

// listedElsewhere returns the file's modules that modules.builtin has under another path. A name
// alone proves little, so either the module or the file must be one that the nearest release lacks.
func (l *linker) listedElsewhere(file srcindex.File) []string {
	_, usual := l.index.Objects(file, l.lineage.nearest[0])
	return slices.DeleteFunc(l.licensed(file), func(name string) bool {
		moved, listed := l.moved[name]
		return !listed || usual && !moved
	})
}

// listedAlone returns the module that a file is by itself, if modules.builtin lists one.
func (l *linker) listedAlone(source string) []string {
	if object := strings.TrimSuffix(source, path.Ext(source)); l.builtin[object] {
		return []string{moduleName(object)}
	}
	return nil
}

// licensed returns the file's objects that declare a licence, which is what puts them in modules.builtin.
func (l *linker) licensed(file srcindex.File) (names []string) {
	objects, release := l.nearestObjects(file)
	if len(objects) > 1 {
		// Several objects are linked from this file. Only those that another of their files shows to be in the kernel are kept.
		objects = slices.DeleteFunc(objects, func(o srcindex.Object) bool { return !l.built[o] })
	}
	for _, object := range objects {
		if l.index.Licensed(object).Has(release) && !l.disputed(file) {
			names = append(names, l.index.ModuleName(object))
		}
	}
	return names
}

// disputed reports whether the kernel lies between two releases, of which the farther has the file in the core.
func (l *linker) disputed(file srcindex.File) bool {
	if !l.lineage.between || l.builtin != nil {
		return false
	}
	other := l.lineage.nearest[1]
	objects, exists := l.index.Objects(file, other)
	return exists && !slices.ContainsFunc(objects, func(o srcindex.Object) bool { return l.index.Licensed(o).Has(other) })
}
