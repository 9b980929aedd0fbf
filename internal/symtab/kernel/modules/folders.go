package modules

import "strings"

// subsystemOf returns up to two leading folders of a source folder. Inference compares these for every function
// of the kernel, so unlike schema.SubsystemOf, which takes a file, it does not allocate.
func subsystemOf(dir string) string {
	top, rest, _ := strings.Cut(dir, "/")
	if second, _, deeper := strings.Cut(rest, "/"); deeper {
		return dir[:len(top)+1+len(second)]
	}
	return strings.TrimPrefix(dir, ".")
}
