package schema

import "strings"

// The mappings of functions that a runtime runs. Their frames have a file and a line, and no address.
const (
	MappingPython = "[python]"
	MappingJava   = "[java]"
)

// IsRuntimeMapping reports whether a mapping holds the functions of a runtime, and is no file of native code.
func IsRuntimeMapping(file string) bool { return file == MappingPython || file == MappingJava }

// MappingGenerated holds other code that a process made at run time. Its addresses are the process's own.
const MappingGenerated = "[anon]"

// IsPythonBinary reports whether a file's base name is that of CPython's program or library, such as python3.12 or libpython3.12.so.1.0.
func IsPythonBinary(name string) bool {
	version, ok := strings.CutPrefix(strings.TrimPrefix(name, "lib"), "python")
	return ok && (version == "" || version[0] >= '0' && version[0] <= '9')
}
