// Package symtab is the stage that turns addresses into function names and source lines. It holds the types of
// the result, and demangling. Package user names the code of processes, and package kernel that of the kernel.
package symtab

import (
	"fmt"
	"path/filepath"
)

// Symbol is what is known of an address.
type Symbol struct {
	Name        string // raw; BASENAME+0xSTART if the code has none
	Start, Size uint64 // Size is zero if the function's bounds are unknown
	Lines       []Line // innermost first; nil without debug information
	Verbatim    bool   // the names are not a C linker's, so FunctionName does not suit them
}

// Unnamed is the name of code that has no symbol.
func Unnamed(path string, address uint64) string {
	return fmt.Sprintf("%s+%#x", filepath.Base(path), address)
}
