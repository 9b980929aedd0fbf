package perfdata

import (
	"errors"
	"os"
	"slices"
	"sync"

	"github.com/kprof/kprof/internal/base/warning"
	"github.com/kprof/kprof/internal/objfile/debugfile"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/process"
	"github.com/kprof/kprof/internal/symtab/kernel"
)

// host is the process.SavedHost of a recording. A PID of the recording is never taken for one of this machine's without evidence.
type host struct {
	survey        *survey
	clock         *clock
	finder        debugfile.Finder
	warn          warning.Func // may be called on workers
	live          *process.Live
	buildIDs      map[string][]string // by path
	byPath        map[string][]*mappedFile
	kernelBuildID string // "" if it is unknown

	mutex sync.Mutex // guards builds
	// builds lets the mappings of one build under one path share their tables.
	builds map[[2]string]*process.File
}

// newHost takes the recorded kernel's symbols, or nil.
func newHost(found *survey, symbols *kernel.Table, finder debugfile.Finder, warn warning.Func) *host {
	const maxOfAPath = 1024
	h := &host{
		survey: found, clock: found.clock, finder: finder, warn: warn, live: process.NewLive(found.clock, finder.Mapper),
		buildIDs: map[string][]string{}, byPath: map[string][]*mappedFile{}, builds: map[[2]string]*process.File{},
	}
	if h.kernelBuildID = found.kernelBuildID(); symbols != nil {
		h.kernelBuildID = symbols.BuildID()
	}
	for _, id := range found.input.BuildIDs {
		if known := h.buildIDs[id.Path]; !id.InKernel && len(known) < maxOfAPath && !slices.Contains(known, id.ID) {
			h.buildIDs[id.Path] = append(known, id.ID)
		}
	}
	for _, file := range found.files {
		if known := h.byPath[file.Path]; file.BuildID == "" && len(known) < maxOfAPath {
			h.byPath[file.Path] = append(known, file)
		}
	}
	return h
}

// Open is part of process.Host. The recorder asks for each file from one worker at a time.
func (h *host) Open(_ process.Lineage, mapping process.Mapping) (*process.File, error) {
	m := h.survey.files[mapping.Inode-1]
	if m.opened != nil || m.err != nil {
		return m.opened, m.err
	}
	file, err := h.open(m)
	if m.err = err; err != nil {
		return nil, err
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	build := [2]string{file.Name, file.BuildID}
	if m.opened = h.builds[build]; m.opened == nil || file.BuildID == "" {
		m.opened = &process.File{File: file, NumberIsUnique: true}
		h.builds[build] = m.opened
	}
	return m.opened, nil
}

// ownVDSO returns the running kernel's vDSO if the file is a 64-bit process's, and else nil.
func (h *host) ownVDSO(m *mappedFile) *elffile.File {
	if m.Path == vdsoPath {
		if own, err := h.live.OwnVDSO(); err == nil {
			return own.File
		}
	}
	return nil
}

// isRunningKernel reports whether the recorded kernel is of the running one's build.
func (h *host) isRunningKernel() bool {
	if h.kernelBuildID != "" {
		return h.kernelBuildID == kernel.RunningBuildID()
	}
	return h.clock.isThisBoot
}

// JITMap is part of process.Host. A map in /tmp is known only by a PID, so it is read only for a recording of this very boot.
func (h *host) JITMap(l process.Lineage) (*process.JITMap, error) {
	if !h.clock.isThisBoot || !h.isRunningKernel() {
		return nil, process.ErrGone
	}
	return h.live.PastJITMap(l.PID, h.survey.input.owner, h.clock.WallTime(h.survey.first), h.clock.lastWall)
}

// OpenGrowing is part of process.Host.
func (*host) OpenGrowing(process.Lineage, process.Mapping) (*os.File, error) {
	return nil, errors.New("kprof reads no jitdump for a perf.data; run perf inject --jit on it first")
}

// The records have said all that can be known of processes.
func (*host) IsSaved()                                            {}
func (*host) Mappings(process.Lineage) ([]process.Mapping, error) { return nil, process.ErrGone }
func (*host) Comm(uint32) string                                  { return "" }
func (*host) IsGone(uint32) bool                                  { return false }
