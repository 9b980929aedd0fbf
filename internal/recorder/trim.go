package recorder

import "time"

// Given days, a program is sampled at nearly every address that it runs, so what is cached by address must also be let go.
const (
	trimInterval              = uint64(time.Minute)
	sitesToKeep, blocksToKeep = 16 << 10, 4 << 10
)

// trim is for the time between windows: within one, equal stacks are found by their sites.
func (c *collector) trim(now uint64) {
	if now-c.trimmedAt < trimInterval {
		return
	}
	c.trimmedAt = now
	caches, blocks := []*siteCache{&c.kernel.image, &c.kernel.loaded}, 0
	for _, b := range c.user.binaries {
		caches, blocks = append(caches, &b.sites), blocks+len(b.blocks)
	}
	for _, code := range c.user.jits {
		caches = append(caches, &code.sites)
	}
	sites := 0
	for _, cache := range caches {
		sites += len(*cache)
	}
	if sites > sitesToKeep {
		for _, cache := range caches {
			*cache = siteCache{}
		}
	}
	if blocks > blocksToKeep {
		for _, b := range c.user.binaries {
			clear(b.blocks)
		}
	}
}
