package srcindex

import "github.com/kprof/kprof/internal/symtab/kernel/kallsyms"

// Object is what Kbuild links files into, such as fs/ext4/ext4. A file that is an object by
// itself and never declares a licence has none.
type Object uint16

// Objects returns what a file is linked into in a release, and whether that release has the file.
func (x *Index) Objects(f File, release int) (objects []Object, exists bool) {
	set := uint16At(x.fileSets, int(f)*MaxReleases+release)
	members := x.sets.at(set)
	for i := range len(members) / 2 {
		objects = append(objects, Object(uint16At(members, i)))
	}
	return objects, set != 0
}

// LinkOrder ranks a file's object among those of its folder. It is zero if unknown.
func (x *Index) LinkOrder(f File, release int) int {
	return int(x.linkOrder[int(f)*MaxReleases+release])
}

// ObjectPath returns the path that modules.builtin would list, less "kernel/" and ".ko".
func (x *Index) ObjectPath(o Object) string {
	return x.dirs.at(uint16At(x.objectDirs, int(o))) + "/" + x.objectNames.at(int(o))
}

// ModuleName returns the name that the object has as a module.
func (x *Index) ModuleName(o Object) string { return kallsyms.ModuleName(x.objectNames.at(int(o))) }

// Licensed returns the releases in which the object declares a licence, and so is a module.
func (x *Index) Licensed(o Object) ReleaseSet { return ReleaseSet(x.objectFlags[o]) }

// Description returns the object's newest MODULE_DESCRIPTION, or "".
func (x *Index) Description(o Object) string { return x.objectAbout.at(int(o)) }

// FindModule returns the modules of that name, in any release.
func (x *Index) FindModule(name string) []Object {
	var found []Object
	for i := range x.objectNames.len() {
		if o := Object(i); len(x.objectNames.at(i)) == len(name) && x.Licensed(o) != 0 && x.ModuleName(o) == name {
			found = append(found, o)
		}
	}
	return found
}
