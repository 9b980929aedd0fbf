package recorder

import (
	"testing"

	"github.com/kprof/kprof/internal/process"
	"github.com/kprof/kprof/internal/sampler"
)

func TestTrimEmptiesOnlyLargeCaches(t *testing.T) {
	b := &binary{sites: siteCache{}, blocks: map[uint64]*sampler.Block{}}
	c := &collector{kernel: newKernelSites(nil), user: userSites{binaries: map[*process.File]*binary{nil: b}}}
	for i := range uint64(sitesToKeep) {
		b.sites[i], b.blocks[i%blocksToKeep] = unknownSite, nil
	}
	expect := func(at uint64, sites, blocks int) {
		t.Helper()
		if c.trim(at); len(b.sites)+len(c.kernel.image) != sites || len(b.blocks) != blocks {
			t.Errorf("%d and %d sites and %d blocks are left, want %d and %d", len(b.sites), len(c.kernel.image), len(b.blocks), sites, blocks)
		}
	}
	expect(trimInterval, sitesToKeep, blocksToKeep)
	c.kernel.image[0], b.blocks[blocksToKeep] = unknownSite, nil
	expect(trimInterval+1, sitesToKeep+1, blocksToKeep+1)
	expect(2*trimInterval, 0, 0)
}
