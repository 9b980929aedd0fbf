package recorder

import (
	"sync/atomic"

	"github.com/kprof/kprof/internal/pprofout"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab/kernel"
	"github.com/kprof/kprof/internal/unwind"
)

// A cache of sites is emptied at this size. Rows keep the ones that they use.
const maxCachedSites = 256 << 10

// site is one place in code, however many samples and processes reach it.
// The collector makes it; the namer later fills in frame's names, and only then reads them.
type site struct {
	id     uint64
	unwind unwind.Site
	frame  pprofout.Frame

	// instruction is the address to look up, in the terms of whichever one of these is set.
	instruction uint64
	binary      *binary
	jit         *jitCode
	kernel      *kernel.Symbol

	warnings *warningSet // about the file that it lies in

	named bool
	// interrupts is set for kernel code whose caller did not call it, but was stopped by it.
	interrupts bool
	// beginsInterrupt is set for kernel code that begins the handling of an interrupt or softirq.
	beginsInterrupt bool
}

var lastSiteID atomic.Uint64

func newSite(address uint64, mapping *pprofout.Mapping) *site {
	return &site{id: lastSiteID.Add(1), frame: pprofout.Frame{Address: address, Mapping: mapping}}
}

// namedSite is a frame of which nothing more will be known.
func namedSite(name string, address uint64, mapping *pprofout.Mapping) *site {
	s := newSite(address, mapping)
	s.frame.Name, s.frame.Verbatim, s.named = name, true, true
	return s
}

const unknownName = "[unknown]"

var (
	truncatedSite = namedSite(schema.Truncated, 0, nil)
	unknownSite   = namedSite(unknownName, 0, nil)
)

// siteCache is keyed by frame: a leaf and a return at one address are in different instructions.
type siteCache map[uint64]*site

// No address of code has its second highest bit different from its highest, so that bit is free.
func siteKey(frame unwind.Frame) uint64 {
	if frame.IsReturn {
		return frame.Address ^ 1<<62
	}
	return frame.Address
}

func (c siteCache) put(frame unwind.Frame, s *site) *site {
	if len(c) == maxCachedSites {
		clear(c)
	}
	c[siteKey(frame)] = s
	return s
}
