package resolve

import (
	"errors"

	"github.com/kprof/kprof/internal/base/deadline"
	"github.com/kprof/kprof/internal/base/warning"
	"github.com/kprof/kprof/internal/base/workers"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/pprofout"
	"github.com/kprof/kprof/internal/process"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab"
	"github.com/kprof/kprof/internal/unwind"
	"github.com/kprof/kprof/internal/unwind/rulecache"
)

const maxUnreadFiles = 1024

// userCode finds what lies at a process's address: a binary, generated code, or a file that cannot be read.
type userCode struct {
	config    *Config
	tracker   *process.Tracker
	locations *locations
	binaries  map[*process.File]*binary
	unread    map[string]*unreadFile
	hasPython bool // some binary has held an interpreter; until one does, no sample is searched for it

	java *runtimeCode

	generatedMapping *pprofout.Mapping
	generatedBlock   *rulecache.Block
}

// userFrame is a location, and how to get from it to its caller.
type userFrame struct {
	*Location
	site unwind.Site
}

// processState is what is kept for a process that has been sampled.
type processState struct {
	*process.Process
	rules     rulecache.Space
	generated *generatedCode
	jvm       *jvm
	// keepsFramePointers says that the process has a runtime whose generated code always keeps frame pointers.
	keepsFramePointers bool
}

// unreadFile stands for every file of one path that could not be opened. Its addresses are file offsets.
type unreadFile struct {
	mapping *pprofout.Mapping
	frames  frameCache[userFrame]
	err     error
	said    warning.Set
}

func newUserCode(config *Config, tracker *process.Tracker, all *locations) *userCode {
	var rules [rulecache.BlockSize]unwind.SimpleRule
	for i := range rules {
		rules[i] = unwind.FramePointerRule.Simplify(config.Machine.Arch)
	}
	return &userCode{
		config: config, tracker: tracker, locations: all, binaries: map[*process.File]*binary{}, unread: map[string]*unreadFile{},
		java:             newRuntimeCode(all, schema.MappingJava),
		generatedMapping: anywhereInUserSpace(schema.MappingGenerated), generatedBlock: rulecache.NewBlock(&rules),
	}
}

func anywhereInUserSpace(name string) *pprofout.Mapping {
	return &pprofout.Mapping{File: name, Module: schema.ModuleUser, Kind: schema.KindUser, Limit: schema.KernelSpace}
}

// contents is what a mapping holds. With neither a binary nor an error, it is generated code.
type contents struct {
	binary *binary
	err    error // why its file cannot be read
}

// contentsOf returns a job to wait for while the mapping's file is being opened or its tables loaded.
func (u *userCode) contentsOf(p *process.Process, mapping *process.Mapping) (contents, *workers.Job) {
	if mapping.IsAnonymous() {
		return contents{}, nil
	}
	file, job, err := u.tracker.File(p, mapping)
	if errors.Is(err, elffile.ErrNotELF) {
		return contents{}, nil
	} else if file == nil {
		return contents{err: err}, job
	}
	b := u.binaries[file]
	if b == nil {
		b = u.newBinary(file)
		u.binaries[file] = b
	}
	switch {
	case b.loaded:
		return contents{binary: b}, nil
	case b.loading.Pending():
		return contents{}, b.loading
	}
	return contents{err: deadline.ErrStuck}, nil
}

func (u *userCode) unreadFrame(path string, why error, atOffset unwind.Frame) userFrame {
	file := u.unread[path]
	if file == nil {
		if len(u.unread) == maxUnreadFiles {
			clear(u.unread)
		}
		file = &unreadFile{mapping: anywhereInUserSpace(path), frames: frameCache[userFrame]{}}
		u.unread[path] = file
	}
	if !errors.Is(file.err, why) && !errors.Is(why, process.ErrExplained) {
		file.err = why
		u.config.Log.Into(&file.said)("%s: %v; its code has no names", path, why)
	}
	if known, ok := file.frames[cacheKey(atOffset)]; ok {
		return known
	}
	name := fixedName{symtab.Unnamed(path, atOffset.Address), &file.said}
	return file.frames.put(atOffset, userFrame{Location: u.locations.add(Location{Kind: Native, address: atOffset.Address, mapping: file.mapping, symbolizer: name})})
}

// blockAt returns the rules at an aligned address of a process as it is now, or nil if they are not at hand.
func (u *userCode) blockAt(state *processState, address uint64) (*rulecache.Block, rulecache.Guard) {
	p := state.Process
	view := p.View()
	mapping, _ := u.tracker.Find(&view, address)
	if mapping == nil {
		return nil, rulecache.Guard{}
	}
	held, job := u.contentsOf(p, mapping)
	switch b := held.binary; {
	case job == nil && held == contents{} && state.keepsFramePointers:
		return u.generatedBlock, rulecache.Guard{}
	case b != nil && b.table != nil:
		block, guard := b.block(address - mapping.Start + mapping.Offset)
		guard.Address += address
		if b.guard.Address == 0 {
			guard = rulecache.Guard{}
		}
		return block, guard
	}
	return nil, rulecache.Guard{}
}
