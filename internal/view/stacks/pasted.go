package stacks

import "regexp"

var pastedFunction = regexp.MustCompile(`(?s)^(.+?)(?:\+0x[0-9a-f]+/0x[0-9a-f]+)?(?: \[([\w.:+-]+)\])?$`)

// CutFunction reads a function as the views or the kernel print it, such as ext4_sync_file+0x6c/0xb0 [ext4].
// It drops the offset. Home is the module or binary in brackets, or "".
func CutFunction(pasted string) (name, home string) {
	parts := pastedFunction.FindStringSubmatch(pasted)
	if parts == nil {
		return pasted, ""
	}
	return parts[1], parts[2]
}
