package recorder

import (
	"slices"
	"time"

	"github.com/kprof/kprof/internal/event"
	"github.com/kprof/kprof/internal/procmap"
	"github.com/kprof/kprof/internal/sampler"
	"github.com/kprof/kprof/internal/unwind"
)

const (
	// Teaching costs about as much as unwinding this many copied stacks, so shorter processes are not taught.
	missesBeforeTeaching = 4
	// The next leaf is likely to lie near this one, so its neighbouring blocks are taught too.
	leafNeighbours = 4
	// When the kernel's map is full, a process that has not been sampled for this long gives way.
	idlePupil = uint64(5 * time.Second)
)

// ruleStore is the kernel's map of rules.
type ruleStore interface {
	BlockCapacity() int
	Teach(space, address uint64, block *sampler.Block, guard sampler.Guard) error
	Forget(space, address uint64)
}

// teacher gives the kernel the rules for the code that is sampled, and takes them back when they no longer hold.
type teacher struct {
	store    ruleStore
	user     *userSites
	pupils   map[*procmap.Process]*pupil
	taught   int
	jitBlock *sampler.Block
	// evictedAt is when the map was last searched for idle processes.
	evictedAt uint64
	urgent    bool
}

// pupil is a process whose address space has rules in the kernel, or may get some.
type pupil struct {
	space     uint64
	misses    int
	sampledAt uint64
	blocks    map[uint64]struct{}
	stale     []staleRange
}

// staleRange is code for which the kernel had the rules of its predecessor, up to a time.
type staleRange struct{ start, end, until uint64 }

func newTeacher(store ruleStore, user *userSites) *teacher {
	var rules [sampler.BlockSize]unwind.SimpleRule
	for i := range rules {
		rules[i] = unwind.FramePointerRule.Simplify(sampler.NativeArch())
	}
	return &teacher{store: store, user: user, pupils: map[*procmap.Process]*pupil{}, jitBlock: sampler.PackBlock(&rules)}
}

// observe takes the frames that a sample turned out to have.
func (t *teacher) observe(process *procmap.Process, sample *event.Sample, frames []unwind.Frame, outcome unwind.Outcome) {
	if sample.Space == 0 {
		return
	}
	p := t.pupils[process]
	if p == nil || p.space != sample.Space {
		t.retire(process)
		p = &pupil{space: sample.Space}
		t.pupils[process] = p
	}
	p.sampledAt = sample.Time
	if sample.UserStack == event.Unwound || sample.UserStack == event.TooDeep {
		return
	}
	// Where the copy fell short, only the kernel can find the whole stack, so it is taught at once.
	fellShort := outcome == unwind.PastCopy || outcome == unwind.NoRoom
	if p.misses++; p.misses < missesBeforeTeaching && !fellShort {
		return
	}

	before := t.taught
	for i, frame := range frames {
		address := frame.Instruction() &^ (sampler.BlockSize - 1)
		if t.teach(process, p, address) && i == 0 {
			for n := uint64(1); n <= leafNeighbours; n++ {
				t.teach(process, p, address-n*sampler.BlockSize)
				t.teach(process, p, address+n*sampler.BlockSize)
			}
		}
	}
	t.urgent = t.urgent || fellShort && t.taught > before
}

// takeUrgent reports whether stacks will stay truncated until the kernel has been taught more.
func (t *teacher) takeUrgent() bool {
	urgent := t.urgent
	t.urgent = false
	return urgent
}

func (t *teacher) teach(process *procmap.Process, p *pupil, address uint64) bool {
	if _, known := p.blocks[address]; known || !t.makeRoom(p.sampledAt) {
		return false
	}
	block, guard := t.blockAt(process, address)
	if block == nil || t.store.Teach(p.space, address, block, guard) != nil {
		return false
	}
	if p.blocks == nil {
		p.blocks = map[uint64]struct{}{}
	}
	p.blocks[address] = struct{}{}
	t.taught++
	return true
}

func (t *teacher) blockAt(process *procmap.Process, address uint64) (*sampler.Block, sampler.Guard) {
	mapping := t.user.tracker.Find(process, address)
	if mapping == nil {
		return nil, sampler.Guard{}
	}
	if t.user.isGenerated(process, mapping) {
		return t.jitBlock, sampler.Guard{}
	}
	b := t.user.binary(process, mapping)
	if b == nil || b.table == nil {
		return nil, sampler.Guard{}
	}
	// A segment may begin in the middle of a block.
	offset := address - mapping.Start + mapping.Offset
	for _, within := range []uint64{sampler.BlockSize - 1, 0} {
		if inFile, ok := b.file.Address(offset + within); ok {
			inFile -= within
			guard := b.guard
			if guard.Address != 0 {
				guard.Address += address - inFile
			}
			return b.block(inFile), guard
		}
	}
	return nil, sampler.Guard{}
}

func (t *teacher) makeRoom(now uint64) bool {
	capacity := t.store.BlockCapacity()
	if t.taught >= capacity && now > t.evictedAt+idlePupil {
		t.evictedAt = now
		// With every process busy, the largest starts afresh, so that the map follows the code that is hot now.
		var largest *pupil
		for _, p := range t.pupils {
			if now > p.sampledAt+idlePupil {
				t.forget(p, 0, ^uint64(0))
			} else if largest == nil || len(p.blocks) > len(largest.blocks) {
				largest = p
			}
		}
		if t.taught >= capacity && largest != nil {
			t.forget(largest, 0, ^uint64(0))
		}
	}
	return t.taught < capacity
}

func (t *teacher) forget(p *pupil, start, end uint64) {
	for address := range p.blocks {
		if start <= address && address < end {
			t.store.Forget(p.space, address)
			delete(p.blocks, address)
			t.taught--
		}
	}
}

func (t *teacher) retire(process *procmap.Process) {
	if p := t.pupils[process]; p != nil {
		t.forget(p, 0, ^uint64(0))
		delete(t.pupils, process)
	}
}

func (t *teacher) replaced(process *procmap.Process, start, end uint64) {
	p, before := t.pupils[process], t.taught
	if p == nil {
		return
	}
	if t.forget(p, start, end); t.taught < before {
		p.stale = append(p.stale, staleRange{start, end, event.Now()})
	}
}

// trusted returns how many of the frames that the kernel unwound were found by rules that still held.
func (t *teacher) trusted(process *procmap.Process, sample *event.Sample) int {
	p := t.pupils[process]
	if p == nil || len(p.stale) == 0 || sample.Space == 0 {
		return len(sample.User)
	}
	p.stale = slices.DeleteFunc(p.stale, func(r staleRange) bool { return r.until < sample.Time })
	for i, address := range sample.User {
		if slices.ContainsFunc(p.stale, func(r staleRange) bool { return r.start <= address && address < r.end }) {
			return i + 1
		}
	}
	return len(sample.User)
}
