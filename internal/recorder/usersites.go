package recorder

import (
	"errors"
	"sync/atomic"

	"github.com/kprof/kprof/internal/base/deadline"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/pprofout"
	"github.com/kprof/kprof/internal/process"
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab"
	"github.com/kprof/kprof/internal/unwind"
)

// userSites finds the site of a process's address, in a file, in generated code, or in a file that cannot be read.
type userSites struct {
	tracker   *process.Tracker
	debugDirs []string
	warnings  *warnings
	binaries  map[*process.File]*binary
	jits      map[*process.Process]*jitCode
	unread    map[string]*unreadFile

	// Most frames lie in the same mapping as the one before. forget clears these.
	lastMapping *process.Mapping
	lastBinary  *binary
}

// jitCode is a process's generated code. Its addresses are the process's own.
type jitCode struct {
	names   atomic.Pointer[process.JITMap] // nil if the process was gone
	found   bool
	retry   deadline.Backoff
	mapping *pprofout.Mapping
	sites   siteCache
}

// unreadFile stands for every file of one path that could not be opened. Its addresses are file offsets.
type unreadFile struct {
	err      error
	warnings warningSet
	mapping  *pprofout.Mapping
	sites    siteCache
}

// forget must be called before frames of another sample are looked up.
func (u *userSites) forget() { u.lastMapping = nil }

// site returns nil if no code is mapped at the frame.
func (u *userSites) site(p *process.Process, frame unwind.Frame) *site {
	mapping := u.lastMapping
	if mapping == nil || frame.Instruction()-mapping.Start >= mapping.End-mapping.Start {
		if mapping = u.tracker.Find(p, frame.Instruction()); mapping == nil {
			return nil
		}
		u.lastMapping, u.lastBinary = mapping, u.binary(p, mapping)
	}
	atOffset := unwind.Frame{Address: frame.Address - mapping.Start + mapping.Offset, IsReturn: frame.IsReturn}
	if u.lastBinary != nil {
		return u.lastBinary.site(atOffset)
	}
	if u.isGenerated(p, mapping) {
		return u.jitSite(p, frame)
	}
	_, err := u.tracker.File(p, mapping)
	return u.unreadSite(mapping.Path, err, atOffset)
}

func (u *userSites) binary(p *process.Process, mapping *process.Mapping) *binary {
	if mapping.IsAnonymous() {
		return nil
	}
	file, _ := u.tracker.File(p, mapping)
	if file == nil {
		return nil
	}
	b := u.binaries[file]
	if b == nil {
		b = newBinary(file, u.debugDirs, u.warnings)
		u.binaries[file] = b
	}
	return b
}

func (u *userSites) isGenerated(p *process.Process, mapping *process.Mapping) bool {
	if mapping.IsAnonymous() {
		return true
	}
	_, err := u.tracker.File(p, mapping)
	return errors.Is(err, elffile.ErrNotELF)
}

func (u *userSites) jitSite(p *process.Process, frame unwind.Frame) *site {
	code := u.jits[p]
	if code == nil {
		code = &jitCode{mapping: &pprofout.Mapping{File: "[anon]", Kind: schema.KindUser}, sites: siteCache{}}
		u.jits[p] = code
	}
	if !code.found && code.retry.Due(event.Now()) {
		names, err := u.tracker.JITMap(p)
		code.names.Store(names)
		code.found = !deadline.MayPass(err)
		code.retry.Failed(event.Now())
	}
	if s := code.sites[siteKey(frame)]; s != nil {
		return s
	}
	s := newSite(frame.Address, code.mapping)
	s.jit, s.instruction, s.unwind.Rule = code, frame.Instruction(), unwind.FramePointerRule
	return code.sites.put(frame, s)
}

func (u *userSites) unreadSite(path string, why error, atOffset unwind.Frame) *site {
	const maxUnreadFiles = 1024
	file := u.unread[path]
	if file == nil {
		if len(u.unread) == maxUnreadFiles {
			clear(u.unread)
		}
		file = &unreadFile{mapping: &pprofout.Mapping{File: path, Kind: schema.KindUser}, sites: siteCache{}}
		u.unread[path] = file
	}
	if !errors.Is(file.err, why) {
		file.err = why
		u.warnings.into(&file.warnings)("%s: %v; its code has no names", path, why)
	}
	if s := file.sites[siteKey(atOffset)]; s != nil {
		return s
	}
	s := namedSite(symtab.Unnamed(path, atOffset.Address), atOffset.Address, file.mapping)
	s.warnings = &file.warnings
	return file.sites.put(atOffset, s)
}
