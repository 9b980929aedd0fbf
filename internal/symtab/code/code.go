// Package code finds the machine code of a function that a profile names, with its source lines and the names of its targets.
// It gives only code that is proven to be of the recorded build.
package code

import (
	"debug/elf"
	"errors"
	"fmt"
	"time"

	"github.com/kprof/kprof/internal/objfile/debugfile"
	"github.com/kprof/kprof/internal/objfile/disasm"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab"
	"github.com/kprof/kprof/internal/symtab/kernel"
)

// MaxSize bounds a function. The largest interpreter loops have a few hundred kilobytes.
const MaxSize = 4 << 20

// Function is what a profile says of a function.
type Function struct {
	Symbol string // raw
	// Size is zero if the profile does not give the bounds. Start is then any address in the function.
	Start, Size uint64
	Mapping     Mapping
	// Kind is a value of schema.LabelModuleKind.
	Kind string
	// PIDs are a few processes that ran it. They may still have its file open.
	PIDs      []int64
	Recording *Recording
}

// Mapping is where a file's code lay. For a built-in module it is the core kernel's.
type Mapping struct {
	File, BuildID        string
	Start, Limit, Offset uint64
}

// Recording says where and when a profile was taken.
type Recording struct {
	BootIDs    []string
	Release    string
	Start, End time.Time
}

// Code is a function's machine code. All addresses are the profile's.
type Code struct {
	Machine elf.Machine
	Start   uint64
	Bytes   []byte
	From    string // a path, or RunningKernel
	// Unpatched says that it is from a kernel's file, and so lacks the changes that the kernel makes to itself.
	Unpatched bool
	// Built is when the file with the source lines was written, or zero.
	Built time.Time
	// Lines returns the source lines of an address, innermost first, or nil.
	Lines func(address uint64) []symtab.Line
	// Text has source lines that came with the code, as a BPF program's do. Its keys have only a file and a line.
	Text map[symtab.Line]string
	// Target says what an instruction goes to or refers to.
	Target func(*disasm.Instruction) Target
}

// RunningKernel is the value of Code.From for code that was read from memory.
const RunningKernel = "the running kernel"

// GOTSuffix ends the name of the word that holds the address of a symbol.
const GOTSuffix = "@got"

// Target is a place in a function or a variable. Its Symbol is raw, and "" if it has no name.
type Target struct {
	Symbol string
	Offset uint64
	// Unlinked says that the address in the instruction means nothing, because the module's loader has yet to fill it in.
	Unlinked bool
}

// Options says where to look.
type Options struct {
	// Files are copies of binaries, of vmlinux or of modules. Each is used for the code whose build ID it has.
	Files      []string
	DebugDirs  []string
	ModulesDir string
	Servers    *debugfile.Client // nil for none
	Warn       func(format string, args ...any)
}

// Finder finds code. It keeps the files that it opens.
type Finder struct {
	options Options
	debug   debugfile.Finder
	given   []*elffile.File
	bootID  string

	programs map[Mapping]found[*program]
	images   map[Mapping]found[*image]
	running  *found[*kernel.Table]
}

// found is the outcome of a search that is made only once.
type found[T any] struct {
	value T
	err   error
}

// NewFinder fails if one of the Files cannot be read.
func NewFinder(options Options) (*Finder, error) {
	f := &Finder{
		options: options, debug: debugfile.Finder{Dirs: options.DebugDirs, Servers: options.Servers, Warn: options.Warn},
		bootID: kernel.RunningBootID(), programs: map[Mapping]found[*program]{}, images: map[Mapping]found[*image]{},
	}
	for _, path := range options.Files {
		file, err := elffile.OpenPacked(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w; give a program, a library, a module or an uncompressed vmlinux", path, withoutPath(err))
		}
		f.given = append(f.given, file)
	}
	return f, nil
}

// Find returns a function's code, or an error that says why there is none and what would help.
func (f *Finder) Find(function *Function) (*Code, error) {
	if function.Size > MaxSize {
		return nil, errTooLong
	}
	if function.Kind == schema.KindUser {
		return f.inProgram(function)
	}
	if function.Size == 0 {
		return nil, errors.New("the profile does not say where the function begins; record with kprof, as root")
	}
	// The running kernel comes first, because it has patched its code since it was built.
	code, notRunning := f.inRunningKernel(function)
	var notOnDisk error
	switch {
	case notRunning == nil:
		return code, nil
	case function.Kind == schema.KindLoadable:
		code, notOnDisk = f.inModuleFile(function)
	case function.inImage():
		code, notOnDisk = f.inVmlinux(function)
	default:
		return nil, notRunning
	}
	if notOnDisk != nil {
		return nil, fmt.Errorf("%w. Also, %w", notRunning, notOnDisk)
	}
	return code, nil
}

var errTooLong = fmt.Errorf("the function is over the limit of %d MiB", MaxSize>>20)

// inImage tells the kernel's own code from what was loaded or generated later, whose mapping is all of kernel space.
func (function *Function) inImage() bool { return function.Mapping.Start > schema.KernelSpace }
