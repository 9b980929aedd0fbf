package process

import (
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/kprof/kprof/internal/base/deadline"
	"github.com/kprof/kprof/internal/base/workers"
)

const (
	// MaxFiles keeps kprof's own mappings under the kernel's usual limit of 65,530.
	MaxFiles = 20000
	// A file that no process maps is kept for a while, since short programs are run again and again.
	fileIdleTime = uint64(30 * time.Second)
	// Where one process was gone, another that shares the mapping may still show the file. This many are tried.
	maxTries = 64
)

type fileCache struct {
	usedAt map[*File]uint64
	// byNumber finds a file with no system call.
	byNumber map[inodeNumber]*File
	// opening keeps many processes from opening the same file at once.
	opening   map[inodeNumber]*workers.Job
	expiredAt uint64
}

func newFileCache() fileCache {
	return fileCache{usedAt: map[*File]uint64{}, byNumber: map[inodeNumber]*File{}, opening: map[inodeNumber]*workers.Job{}}
}

// File returns the file behind a mapping that is not anonymous, or the job after which to ask again, or why there is none.
// The error is elffile.ErrNotELF for memory that a runtime shares with itself through a file. A failure that may pass is tried again later.
func (t *Tracker) File(p *Process, mapping *Mapping) (*File, *workers.Job, error) {
	b := mapping.Backing
	if b.file != nil {
		return b.file, nil, nil
	}
	inAnother := errors.Is(b.err, ErrGone) && b.triedIn != p.PID && b.tries < maxTries
	if b.err != nil && !inAnother && (!deadline.MayPass(b.err) || !b.retry.Due(t.clock.Now())) {
		return nil, nil, b.err
	}
	number := inodeNumber{b.Device, b.Inode}
	if file := t.files.byNumber[number]; file != nil && !file.Rewritten() && (mapping.Offset == 0 || file.Loads(mapping.Offset, mapping.endOffset())) {
		b.file, t.files.usedAt[file] = file, t.files.expiredAt
		return file, nil, nil
	}
	if len(t.files.usedAt) >= MaxFiles {
		t.opened(b, nil, fmt.Errorf("%w: more than %d binaries are in use", deadline.ErrBusy, MaxFiles))
		return nil, nil, b.err
	}
	job := t.files.opening[number]
	if job == nil {
		b.tries, b.triedIn = b.tries+1, p.PID
		lineage, wanted := p.Lineage, *mapping
		job = t.pool.Go(func() func() {
			file, err := t.host.Open(lineage, wanted)
			return func() {
				delete(t.files.opening, number)
				t.opened(b, file, err)
			}
		})
		t.files.opening[number] = job
	}
	if !job.Pending() {
		return nil, nil, deadline.ErrStuck
	}
	return nil, job, nil
}

func (t *Tracker) opened(b *Backing, file *File, err error) {
	b.file, b.err = file, withFix(err)
	if err != nil {
		b.retry.Failed(t.clock.Now())
		return
	}
	t.files.usedAt[file] = t.files.expiredAt
	if file.NumberIsUnique {
		t.files.byNumber[inodeNumber{b.Device, b.Inode}] = file
	}
}

// expireFiles lets go of files that no process maps. The garbage collector unmaps them once no profile in the making needs them.
func (t *Tracker) expireFiles(now uint64) {
	cache := &t.files
	if now < cache.expiredAt+fileIdleTime/3 {
		return
	}
	cache.expiredAt = now
	mark := func(list *mappings) {
		for mapping := range list.all() {
			if mapping.file != nil {
				cache.usedAt[mapping.file] = now
			}
		}
	}
	for _, p := range t.processes {
		mark(p.mapped)
		if p.earlier != nil {
			mark(p.earlier.mapped)
		}
	}
	maps.DeleteFunc(cache.byNumber, func(_ inodeNumber, file *File) bool { return now-cache.usedAt[file] > fileIdleTime })
	for file, usedAt := range cache.usedAt {
		if now-usedAt > fileIdleTime {
			delete(cache.usedAt, file)
			t.hooks.Closed(file)
		}
	}
}
