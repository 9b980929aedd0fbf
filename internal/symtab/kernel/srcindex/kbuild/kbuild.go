// Package kbuild finds which source files the kernel's Makefiles link into which objects.
package kbuild

import (
	"io/fs"
	"path"
	"slices"
	"strings"
)

// Object is what may be a module, such as fs/ext4/ext4, with its parts, such as fs/ext4/inode. Neither has an ending.
type Object struct {
	Path  string
	Parts []string
}

// Objects reads the Makefile of one folder, and returns its objects in link order.
func Objects(tree fs.FS, dir, arch string) (objects []Object) {
	m := makefile{tree: tree, variables: map[string]string{
		"src": dir, "obj": dir, "srctree": ".", "objtree": ".", "SRCARCH": arch, "ARCH": arch, "BITS": "64",
	}}
	if _, err := fs.Stat(tree, path.Join(dir, "Kbuild")); err == nil {
		m.read(path.Join(dir, "Kbuild"))
	} else {
		m.read(path.Join(dir, "Makefile"))
	}
	for _, object := range m.objects("$(obj-y) $(obj-m) $(obj-) $(lib-y)") {
		parts := m.objects(strings.ReplaceAll("$(@-objs) $(@-y) $(@-m) $(@-)", "@", object))
		if len(parts) == 0 {
			parts = []string{object}
		}
		for i, part := range parts {
			parts[i] = path.Join(dir, part)
		}
		objects = append(objects, Object{path.Join(dir, object), parts})
	}
	return objects
}

func (m *makefile) objects(lists string) []string {
	var names []string
	for _, word := range m.words(lists) {
		if name, ok := strings.CutSuffix(word, ".o"); ok && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
