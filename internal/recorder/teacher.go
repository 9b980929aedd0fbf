package recorder

import (
	"runtime"
	"slices"
	"time"

	"github.com/kprof/kprof/internal/process"
	"github.com/kprof/kprof/internal/sampler"
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/unwind"
)

const (
	// Teaching a block costs more than unwinding a copied stack. So a process is taught only once it has
	// shown that it lasts, and the blocks taught in a second are limited.
	missesBeforeTeaching = 4
	ageBeforeTeaching    = uint64(150 * time.Millisecond)
	blocksPerCPUSecond   = 250
	blocksAtOnce         = 1000
	// The next leaf is likely to lie near this one, so its neighbouring blocks are taught too.
	leafNeighbours = 4

	maxStaleRanges = 256
)

// ruleStore is the kernel's map of rules.
type ruleStore interface {
	Teach(key sampler.BlockKey, rules func() (*sampler.Block, sampler.Guard)) (evicted sampler.BlockKey, ok bool)
	Forget(sampler.BlockKey)
}

// teacher gives the kernel the rules for the code that is sampled, and takes them back when they no longer hold.
type teacher struct {
	store     ruleStore
	user      *userSites
	pupils    map[*process.Process]*pupil
	bySpace   map[uint64]*pupil
	jitBlock  *sampler.Block
	allowance float64 // in blocks
	earnedAt  uint64
	urgent    bool
}

// pupil is a process whose address space has rules in the kernel, or may get some.
type pupil struct {
	space     uint64
	firstSeen uint64
	misses    int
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
	return &teacher{store: store, user: user, pupils: map[*process.Process]*pupil{}, bySpace: map[uint64]*pupil{}, jitBlock: sampler.PackBlock(&rules)}
}

// observe takes the frames that a sample turned out to have.
func (t *teacher) observe(process *process.Process, sample *event.Sample, frames []unwind.Frame, outcome unwind.Outcome) {
	if sample.Space == 0 {
		return
	}
	p := t.pupils[process]
	if p == nil || p.space != sample.Space {
		t.retire(process)
		p = &pupil{space: sample.Space, firstSeen: sample.Time}
		t.pupils[process], t.bySpace[p.space] = p, p
	}
	if sample.UserStack == event.Unwound || sample.UserStack == event.TooDeep {
		return
	}
	// Where the copy fell short, only the kernel can find the whole stack, so it is taught at once.
	p.misses++
	if lasts := p.misses >= missesBeforeTeaching && sample.Time >= p.firstSeen+ageBeforeTeaching; !lasts && outcome != unwind.PastCopy {
		return
	}
	if sample.Time > t.earnedAt {
		earned := time.Duration(sample.Time-t.earnedAt).Seconds() * blocksPerCPUSecond * float64(runtime.NumCPU())
		t.allowance, t.earnedAt = min(t.allowance+earned, blocksAtOnce), sample.Time
	}

	before := len(p.blocks)
	for i, frame := range frames {
		address := frame.Instruction() &^ (sampler.BlockSize - 1)
		if t.teach(process, p, address) && i == 0 {
			for n := uint64(1); n <= leafNeighbours; n++ {
				t.teach(process, p, address-n*sampler.BlockSize)
				t.teach(process, p, address+n*sampler.BlockSize)
			}
		}
	}
	t.urgent = t.urgent || outcome == unwind.PastCopy && len(p.blocks) > before
}

// takeUrgent reports whether stacks will stay truncated until the kernel has been taught more.
func (t *teacher) takeUrgent() bool {
	urgent := t.urgent
	t.urgent = false
	return urgent
}

func (t *teacher) teach(process *process.Process, p *pupil, address uint64) bool {
	if _, known := p.blocks[address]; known || t.allowance < 1 {
		return false
	}
	evicted, ok := t.store.Teach(sampler.BlockKey{Space: p.space, Address: address}, func() (*sampler.Block, sampler.Guard) { return t.blockAt(process, address) })
	if other := t.bySpace[evicted.Space]; other != nil {
		delete(other.blocks, evicted.Address)
	}
	if !ok {
		return false
	}
	t.allowance--
	if p.blocks == nil {
		p.blocks = map[uint64]struct{}{}
	}
	p.blocks[address] = struct{}{}
	return true
}

func (t *teacher) blockAt(process *process.Process, address uint64) (*sampler.Block, sampler.Guard) {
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

func (t *teacher) forget(p *pupil, start, end uint64) {
	for address := range p.blocks {
		if start <= address && address < end {
			t.store.Forget(sampler.BlockKey{Space: p.space, Address: address})
			delete(p.blocks, address)
		}
	}
}

func (t *teacher) retire(process *process.Process) {
	if p := t.pupils[process]; p != nil {
		t.forget(p, 0, ^uint64(0))
		delete(t.pupils, process)
		delete(t.bySpace, p.space)
	}
}

func (t *teacher) replaced(process *process.Process, start, end uint64) {
	// A block that has since given way may have been used too, so the range counts even if it holds none now.
	if p := t.pupils[process]; p != nil && p.blocks != nil {
		t.forget(p, start, end)
		p.stale = append(p.stale[max(len(p.stale)-maxStaleRanges, 0):], staleRange{start, end, event.Now()})
	}
}

// trusted returns how many of the frames that the kernel unwound were found by rules that still held.
func (t *teacher) trusted(process *process.Process, sample *event.Sample) int {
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
