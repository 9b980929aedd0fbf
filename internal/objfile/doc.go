// Package objfile is the stage that reads object files: ELF (elffile), DWARF lines (dwarfline), Go's function table
// (gopcln), and the search for separate debug files (debugfile). It has no code of its own.
//
// Anyone may have made these files, and kprof reads them as root, so every reader bounds its time and memory.
// The packages here know nothing of processes or samples. Unwinding and symbolization are built on them.
package objfile
