// Package symtab is what naming an address gives. The packages below it name user code and the kernel.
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
