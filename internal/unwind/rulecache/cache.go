// Package rulecache decides which unwind rules the kernel has a copy of. It installs those of code that is sampled,
// so that the BPF program need not send stack bytes, and removes them when they no longer hold.
package rulecache

import (
	"math"
	"slices"
	"time"

	"github.com/kprof/kprof/internal/unwind"
)

const (
	// Installing a block costs about as much as unwinding a copied stack. So a process gets rules only once it has
	// shown that it lasts, and then one block for each of its stacks that was copied: rules that are never used
	// at most double its cost. The blocks that all processes get in a second are limited by a token bucket.
	missesBeforeInstalling = 16
	ageBeforeInstalling    = uint64(150 * time.Millisecond)
	blocksPerCPUSecond     = 250
	blocksAtOnce           = 1000
	// After this many copied stacks even a young process gets rules. The copies have by then cost more than rules would,
	// and further ones might fill the ring.
	missesOfStorm = 256
	// Past missesOfStorm, this many blocks on each side of a leaf are installed too, since the next leaf is likely to lie near.
	leafNeighbours = 4

	maxStaleRanges = 256
)

// Cache is for one goroutine at a time.
type Cache struct {
	store    Store
	spaces   map[uint64]*Space
	rate     float64 // tokens a second
	tokens   float64 // one for each block that may be installed now
	filledAt uint64
}

// Space is what the cache holds for one process. Its zero value holds nothing.
type Space struct {
	id        uint64
	firstSeen uint64
	misses    int
	installs  int
	blocks    map[uint64]struct{}
	stale     []staleRange
}

// staleRange is code for which the kernel had the rules of its predecessor, up to a time.
type staleRange struct{ start, end, until uint64 }

// Miss is a sample that the kernel could not unwind to its end.
type Miss struct {
	Time    uint64
	Frames  []unwind.Frame // as Go went on to find them, leaf first
	Outcome unwind.Outcome
	// BlockAt returns the rules at an aligned address of the process, or nil if they are not at hand.
	BlockAt func(address uint64) (*Block, Guard)
}

// New returns an empty Cache for a machine with that many CPUs.
func New(store Store, cpus int) *Cache {
	return &Cache{store: store, spaces: map[uint64]*Space{}, rate: float64(blocksPerCPUSecond * cpus)}
}

// Seen notes the ID under which the kernel looked up a process's rules at a time.
func (c *Cache) Seen(s *Space, id, now uint64) {
	if s.id != id {
		c.Drop(s)
		s.id, s.firstSeen = id, now
		c.spaces[id] = s
	}
}

// Missed installs rules for the frames of a miss, if that is worth it. It reports whether
// the process's stacks stay truncated until more rules follow, so that the next samples should be read soon.
func (c *Cache) Missed(s *Space, miss Miss) (urgent bool) {
	s.misses++
	// Where the copy fell short, only the kernel can find the rest of the stack, so it gets rules at once.
	pastCopy := miss.Outcome == unwind.PastCopy
	// Other stacks that were cut may be ones that only the kernel can follow, so their rules need not pay for themselves.
	wasCut := miss.Outcome != unwind.Complete
	lasts := (wasCut || s.misses >= missesBeforeInstalling) && miss.Time >= s.firstSeen+ageBeforeInstalling
	if !lasts && !pastCopy && s.misses < missesOfStorm {
		return false
	}
	if miss.Time > c.filledAt {
		c.tokens = min(c.tokens+time.Duration(miss.Time-c.filledAt).Seconds()*c.rate, blocksAtOnce)
		c.filledAt = miss.Time
	}

	before := len(s.blocks)
	install := func(address uint64) bool {
		return (wasCut || s.installs < s.misses) && c.install(s, address&^(BlockSize-1), miss.BlockAt)
	}
	// Frames near the root are in most stacks, so they come first.
	for i, frame := range slices.Backward(miss.Frames) {
		if address := frame.Instruction(); install(address) && i == 0 && !wasCut && s.misses >= missesOfStorm {
			for n := uint64(1); n <= leafNeighbours; n++ {
				install(address - n*BlockSize)
				install(address + n*BlockSize)
			}
		}
	}
	return pastCopy && len(s.blocks) > before
}

func (c *Cache) install(s *Space, address uint64, blockAt func(uint64) (*Block, Guard)) bool {
	if _, known := s.blocks[address]; known || c.tokens < 1 {
		return false
	}
	evicted, ok := c.store.Install(Key{s.id, address}, func() (*Block, Guard) { return blockAt(address) })
	if other := c.spaces[evicted.Space]; other != nil {
		delete(other.blocks, evicted.Address)
	}
	if !ok {
		return false
	}
	c.tokens--
	s.installs++
	if s.blocks == nil {
		s.blocks = map[uint64]struct{}{}
	}
	s.blocks[address] = struct{}{}
	return true
}

func (c *Cache) remove(s *Space, start, end uint64) {
	for address := range s.blocks {
		if start <= address && address < end {
			c.store.Remove(Key{s.id, address})
			delete(s.blocks, address)
		}
	}
}

// Drop removes all of a process's rules.
func (c *Cache) Drop(s *Space) {
	c.remove(s, 0, math.MaxUint64)
	if c.spaces[s.id] == s {
		delete(c.spaces, s.id)
	}
	*s = Space{}
}

// Replaced removes the rules for a range in which other code now lies. The kernel may have used them until now.
func (c *Cache) Replaced(s *Space, start, end, now uint64) {
	// A block that has since been evicted may have been used too, so the range counts even if it holds none now.
	if s.blocks != nil {
		c.remove(s, start, end)
		s.stale = append(s.stale[max(len(s.stale)-maxStaleRanges, 0):], staleRange{start, end, now})
	}
}

// Trusted returns how many of the frames that the kernel unwound at a time were found by rules that still held.
// Times must not go back from call to call.
func (s *Space) Trusted(frames []uint64, at uint64) int {
	if len(s.stale) == 0 {
		return len(frames)
	}
	s.stale = slices.DeleteFunc(s.stale, func(r staleRange) bool { return r.until < at })
	for i, address := range frames {
		if slices.ContainsFunc(s.stale, func(r staleRange) bool { return r.start <= address && address < r.end }) {
			return i + 1
		}
	}
	return len(frames)
}
