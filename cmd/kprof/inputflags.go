package main

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/formats/folded"
	"github.com/kprof/kprof/internal/formats/input"
	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/objfile/debugfile"
)

const ownDefault, perfsDefault = "cpu.pb.gz", "perf.data"

// inputFlags choose the saved profiles to read, and say how to name the frames of other tools' files.
type inputFlags struct {
	since, until string
	kernel       kernelFlags
	debugDirs    []string
	noLines      bool
	side         pprof.Side
	folded       folded.Options
}

func (f *inputFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.since, "since", "", "keep only profiles that reach past a `TIME`: 03:00, 2026-01-31, \"2026-01-31 03:00\", or 10m for that long ago")
	flags.StringVar(&f.until, "until", "", "keep only profiles that begin before a `TIME`")
	f.kernel.register(flags)
	flags.StringArrayVar(&f.debugDirs, "debug-dir", nil, "look for binaries and debug files in `DIR` before "+debugfile.SystemDir+"; repeatable")
	flags.BoolVar(&f.noLines, "no-lines", false, "look up no source lines or inlined calls for a perf.data")
}

// read calls add with each profile. With no paths, it reads the recording in the current folder.
func (f *inputFlags) read(con *console, paths []string, add func(pprof.Stream) error) error {
	during, err := input.ParseRange(f.since, f.until, time.Now())
	if err != nil {
		return usageError{err}
	}
	kernel, err := f.kernel.options(con)
	if err != nil {
		return err
	}
	kernel.DebugDirs, kernel.NoLines, kernel.Servers = f.debugDirs, f.noLines, debugServers()
	for _, dir := range f.debugDirs {
		warnUnlessFolder(con, "debug-dir", dir)
	}
	if len(paths) == 0 {
		paths = []string{defaultInput(con)}
	}
	var size int
	return input.Load(paths, during, input.Options{Kernel: kernel, Warn: con.warnf, Side: f.side, Folded: f.folded}, func(p pprof.Stream) error {
		size += p.FileSize
		limitMemoryOfView(size)
		return add(p)
	})
}

// protectInputs refuses outputs that would replace a file that is to be read.
func (f *inputFlags) protectInputs(paths, outputs []string) error {
	if len(paths) == 0 {
		paths = []string{ownDefault, perfsDefault}
	}
	read := append(input.Files(paths), f.kernel.kallsyms, f.kernel.vmlinux)
	for _, path := range outputs {
		old, err := statOr(path, os.Stdout)
		if err == nil && old.Mode().IsRegular() && slices.ContainsFunc(read, func(input string) bool { return isSameFile(old, input) }) {
			return usageErrorf("-o %s: that file is also an input, which would be lost; choose another name", path)
		}
	}
	return nil
}

func isSameFile(file os.FileInfo, input string) bool {
	other, err := statOr(input, os.Stdin)
	return err == nil && os.SameFile(file, other)
}

// statOr describes a file, or for "-" a standard stream.
func statOr(path string, standard *os.File) (os.FileInfo, error) {
	if path == "-" {
		return standard.Stat()
	}
	return os.Stat(path)
}

// defaultInput names what kprof record writes by default, or if only perf has recorded here, what that writes.
func defaultInput(con *console) string {
	own, ownErr := os.Stat(ownDefault)
	other, otherErr := os.Stat(perfsDefault)
	switch {
	case otherErr != nil:
	case ownErr != nil:
		return perfsDefault
	case other.ModTime().After(own.ModTime()):
		con.warnf("reading %s, though %s is newer; name the one that you mean", ownDefault, perfsDefault)
	}
	return ownDefault
}

// debugServers returns the debuginfod servers of the environment, or nil. Their progress goes to standard error.
func debugServers() *debugfile.Client {
	return debugfile.ClientFromEnvironment(func(status string) {
		if status != "" {
			fmt.Fprintln(os.Stderr, text.Printable(status))
		}
	})
}

func warnUnlessFolder(con *console, flag, dir string) {
	if info, err := os.Stat(dir); dir != "" && (err != nil || !info.IsDir()) {
		con.warnf("--%s %s is not a folder", flag, dir)
	}
}
