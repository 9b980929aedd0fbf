package kernel

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/objfile/debugfile"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab/kernel/debuginfo"
	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
	"github.com/kprof/kprof/internal/symtab/kernel/modules"
	"github.com/kprof/kprof/internal/symtab/kernel/srcindex"
)

// Recorded is what another tool's recording says of its kernel. Any of it may be unknown.
type Recorded struct {
	BuildID, Release string
	// Anchor is the symbol, _text or _stext, that lay at Start. End is where _etext or _edata lay.
	Anchor     string
	Start, End uint64
	Modules    []RecordedModule
	// Returns has distinct return addresses from its stacks.
	Returns []uint64
	// MayBeThisBoot says that the host's name and the times fit this boot of this machine.
	MayBeThisBoot bool
	// OwnKallsyms is a list that was saved along with the recording.
	OwnKallsyms string

	isUnlisted bool // no list of its symbols was found
}

// LoadRecorded returns the Table of a recorded kernel. Its symbols are those that the options give, or else the running kernel's,
// those in perf's cache or those of a debug file, if they are of its build. With none, it warns, and knows only where modules lie.
func LoadRecorded(options Options, recorded Recorded) (*Table, error) {
	k := &Table{options: options, recorded: &recorded, index: srcindex.Embedded()}
	if strings.Contains(recorded.Release, "/") || strings.HasPrefix(recorded.Release, ".") {
		recorded.Release = "" // it is about to become part of paths
	}
	recorded.Modules = slices.SortedFunc(slices.Values(recorded.Modules), func(a, b RecordedModule) int { return cmp.Compare(a.Start, b.Start) })
	k.host = host{release: recorded.Release}
	if running := runningHost(options.root); recorded.BuildID != "" && running.buildID("sys/kernel/notes") == recorded.BuildID {
		k.host = host{root: running.root, release: running.release}
		if live := k.throughCache(); live != nil {
			return live, nil
		}
	}

	origin, err := k.findRecordedSymbols()
	if err != nil {
		return nil, err
	}
	var listed loadedCode
	if k.list != nil && origin != fromElsewhere {
		_, functions := k.list.Functions()
		for i, f := range functions {
			functions[i].Symbol = f.Clone() // Move writes over the list's own
		}
		listed = newLoadedCode(k.list, functions)
	}
	if k.list == nil {
		k.loaded = k.placeModules(listed, origin)
		recorded.isUnlisted, k.source = true, modules.None
		start := cmp.Or(recorded.Start, schema.KernelSpace)
		k.list = &kallsyms.List{Text: kallsyms.Range{Start: start, End: max(recorded.End, start+1)}, Anchor: recorded.Anchor}
		return k, nil
	}
	slide, _ := recorded.slideOf(k.list)
	k.list.Move(slide)
	k.image, _ = k.list.Functions()
	if err := k.findVmlinux(); err != nil {
		return nil, err
	}
	k.loaded = k.placeModules(listed, origin)
	return k, k.findBuiltins()
}

// throughCache returns the table of a recording that is of the running build at its present address, or nil. That is quicker to load.
func (k *Table) throughCache() *Table {
	r, options := k.recorded, k.options
	options.OnlyByAddress = true
	live := &Table{options: options, host: runningHost(options.root), index: k.index}
	if r.Start == 0 || r.OwnKallsyms != "" || !r.MayBeThisBoot || !live.mayUseCache() || live.loadThroughCache() != nil {
		return nil
	}
	if text := live.list.Text; text.Start != r.Start && text.End != r.End {
		return nil
	}
	live.recorded = r
	live.loaded = live.placeModules(live.loaded, fromRunning)
	return live
}

// HasSymbols is false for a recorded kernel whose symbols were not found.
func (k *Table) HasSymbols() bool { return k.recorded == nil || !k.recorded.isUnlisted }

// listOrigin says how far a list's loadable modules can be trusted.
type listOrigin uint8

const (
	fromElsewhere listOrigin = iota // they may have been rebuilt since
	fromUser                        // they are said to be the recorded ones
	fromRunning                     // their build IDs can be checked
)

// findRecordedSymbols sets k.list, unless no list is of the recorded build. Only a file that the user gave can cause an error.
func (k *Table) findRecordedSymbols() (listOrigin, error) {
	r := k.recorded
	if path := cmp.Or(k.options.Kallsyms, r.OwnKallsyms); path != "" {
		if err := k.readSaved(path); err != nil {
			return 0, err
		}
		if _, err := r.slideOf(k.list); err != nil {
			return 0, fmt.Errorf("%s is from another build than the recorded kernel: %w; give --kallsyms the recorded machine's /proc/kallsyms", path, err)
		}
		if r.Start == 0 {
			k.options.Warn("the recording does not say where its kernel lay, so kernel names are right only if %s is of the same boot", path)
		} else if r.End == 0 {
			k.options.Warn("the recording does not say how long its kernel was, so kernel names are right only if %s is of the same build", path)
		}
		return fromUser, nil
	}
	if r.Start == 0 {
		k.options.Warn("kernel frames have no names, because the recording does not say where its kernel lay; record as root, or give that boot's /proc/kallsyms with --kallsyms")
		return fromElsewhere, nil
	}
	hidden := k.takeRunningSymbols()
	if k.list != nil {
		return fromRunning, nil
	}
	for _, path := range debugfile.InPerfCache(k.options.DebugDirs, r.BuildID, "kallsyms") {
		if list, err := parseFile(path, kallsyms.Parse); err == nil && k.take(list, true) {
			return fromElsewhere, nil
		}
	}
	if err := k.takeVmlinuxSymbols(); err != nil || k.list != nil {
		return fromElsewhere, err
	}
	const fix = "give the recorded machine's /proc/kallsyms with --kallsyms, or its debug file with --vmlinux"
	switch {
	case hidden != nil:
		k.options.Warn("kernel frames have no names: %v", hidden)
	case r.BuildID == "":
		k.options.Warn("kernel frames have no names, because the recording has no build ID for its kernel and is not of this boot; " + fix)
	default:
		k.options.Warn("kernel frames have no names, because the recorded kernel, with build ID %s, is not the running one; "+fix, r.BuildID)
	}
	return fromElsewhere, nil
}

// take makes a list the table's, if it fits the recording. Where a build ID has shown that, its length and calls need not.
func (k *Table) take(list *kallsyms.List, hasBuildID bool) bool {
	if hasBuildID {
		k.recorded.End, k.recorded.Returns = 0, nil
	}
	_, err := k.recorded.slideOf(list)
	if err == nil {
		k.list = list
	}
	return err == nil
}

// takeRunningSymbols returns an error only if the running kernel may be the recorded one, and its symbols cannot be read.
// With no build ID, it must be the same boot: at the same address, and of the same length.
func (k *Table) takeRunningSymbols() error {
	r, running := k.recorded, runningHost(k.options.root)
	mayBeThisBoot := r.MayBeThisBoot && (r.Release == "" || r.Release == running.release)
	if !k.host.running() && (r.BuildID != "" || r.End == 0 || !mayBeThisBoot) {
		return nil
	}
	list, err := running.symbols()
	if err != nil {
		return err
	}
	if r.BuildID != "" {
		k.take(list, true)
	}
	if slide, err := r.slideOf(list); err == nil && slide == 0 && mayBeThisBoot {
		k.list, k.host, r.BuildID = list, running, running.buildID("sys/kernel/notes")
	}
	return nil
}

func (k *Table) takeVmlinuxSymbols() error {
	r := k.recorded
	if path := k.options.Vmlinux; path != "" {
		file, err := elffile.Open(path)
		if err == nil {
			err = k.takeFromVmlinux(file)
		}
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		if err != nil {
			return fmt.Errorf("%s: %w; give --vmlinux the uncompressed debug file of the recorded kernel", path, err)
		}
	} else if r.BuildID != "" {
		finder := debugfile.Finder{Dirs: k.options.DebugDirs, Servers: k.options.Servers, Warn: k.options.Warn}
		paths := append(debugfile.InPerfCache(k.options.DebugDirs, r.BuildID, "elf"), debuginfo.VmlinuxPaths(k.debugDirs(), r.Release)...)
		if file := finder.ByBuildID(r.BuildID, paths...); file != nil && k.takeFromVmlinux(file) == nil {
			k.options.Vmlinux = file.Name
		}
	}
	return nil
}

func (k *Table) takeFromVmlinux(file *elffile.File) error {
	if id := k.recorded.BuildID; id != "" && file.BuildID != "" && file.BuildID != id {
		return fmt.Errorf("from another build: its build ID is %s, and the kernel's is %s", file.BuildID, id)
	}
	list, err := debuginfo.ListVmlinux(file)
	if err == nil && !k.take(list, file.BuildID != "" && file.BuildID == k.recorded.BuildID) {
		err = errors.New("from another build: its code does not fit the recorded kernel's length or calls")
	}
	return err
}
