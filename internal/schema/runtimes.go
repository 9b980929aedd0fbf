package schema

// The mappings of functions that a runtime runs. Their frames have a file and a line, and no address.
const (
	MappingPython = "[python]"
	MappingJava   = "[java]"
)

// IsRuntimeMapping reports whether a mapping holds the functions of a runtime, and is no file of native code.
func IsRuntimeMapping(file string) bool { return file == MappingPython || file == MappingJava }

// MappingGenerated holds other code that a process made at run time. Its addresses are the process's own.
const MappingGenerated = "[anon]"
