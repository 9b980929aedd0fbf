package resolve

import (
	"time"

	"github.com/kprof/kprof/internal/unwind/rulecache"
)

const (
	trimInterval               = uint64(time.Minute)
	framesToKeep, blocksToKeep = 16 << 10, 4 << 10
)

// Trim empties the caches that have grown large. Given days, a program is sampled at nearly every address that it runs.
// Call it between windows, since within one, equal stacks are found by their Locations.
func (r *Resolver) Trim(now uint64) {
	if now-r.trimmedAt < trimInterval {
		return
	}
	r.trimmedAt = now
	var caches []*frameCache[userFrame]
	blocks := 0
	for _, b := range r.user.binaries {
		caches, blocks = append(caches, &b.frames), blocks+len(b.blocks)
	}
	for _, p := range r.processes {
		if p.jvm != nil && len(p.jvm.places) > framesToKeep {
			p.jvm.places = nil
		}
		if p.generated != nil {
			caches = append(caches, &p.generated.frames)
		}
	}
	frames := len(r.kernel.image) + len(r.kernel.loaded)
	for _, cache := range caches {
		frames += len(*cache)
	}
	if frames > framesToKeep {
		r.kernel.image, r.kernel.loaded = frameCache[kernelFrame]{}, frameCache[kernelFrame]{}
		for _, cache := range caches {
			*cache = frameCache[userFrame]{}
		}
	}
	if blocks > blocksToKeep {
		for _, b := range r.user.binaries {
			b.blocks = map[uint64]*rulecache.Block{}
		}
	}
}
