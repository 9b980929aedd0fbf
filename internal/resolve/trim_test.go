package resolve

import (
	"testing"

	"github.com/kprof/kprof/internal/process"
	"github.com/kprof/kprof/internal/unwind/rulecache"
)

func TestTrimEmptiesOnlyLargeCaches(t *testing.T) {
	b := &binary{frames: frameCache[userFrame]{}, blocks: map[uint64]*rulecache.Block{}}
	r := &Resolver{kernel: newKernelCode(new(Config), newLocations()), user: &userCode{binaries: map[*process.File]*binary{nil: b}}}
	for i := range uint64(framesToKeep) {
		b.frames[i], b.blocks[i%blocksToKeep] = userFrame{}, nil
	}
	expect := func(at uint64, frames, blocks int) {
		t.Helper()
		r.Trim(at)
		if len(b.frames)+len(r.kernel.image) != frames || len(b.blocks) != blocks {
			t.Errorf("%d and %d frames and %d blocks are left, want %d and %d", len(b.frames), len(r.kernel.image), len(b.blocks), frames, blocks)
		}
	}
	expect(trimInterval, framesToKeep, blocksToKeep)
	r.kernel.image[0], b.blocks[blocksToKeep] = kernelFrame{}, nil
	expect(trimInterval+1, framesToKeep+1, blocksToKeep+1)
	expect(2*trimInterval, 0, 0)
}
