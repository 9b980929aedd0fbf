package resolve

import (
	"errors"
	"io/fs"
	"sync/atomic"

	"github.com/kprof/kprof/internal/base/deadline"
	"github.com/kprof/kprof/internal/base/warning"
	"github.com/kprof/kprof/internal/base/workers"
	"github.com/kprof/kprof/internal/process"
	"github.com/kprof/kprof/internal/symtab"
	"github.com/kprof/kprof/internal/symtab/user"
	"github.com/kprof/kprof/internal/unwind"
)

const generatedMapping = "[anon]"

// generatedCode is the code that one process made at run time. Its addresses are the process's own.
type generatedCode struct {
	names atomic.Pointer[process.JITMap] // nil if the process was gone

	// The rest belongs to the Resolver.
	frames   frameCache[userFrame]
	search   *workers.Job
	searched bool
	busy     bool
	retry    deadline.Backoff
}

// generatedFrame returns a job to wait for until it is known where the process's JIT map would be.
func (u *userCode) generatedFrame(p *processState, frame unwind.Frame) (userFrame, *workers.Job) {
	if p.generated == nil {
		p.generated = &generatedCode{frames: frameCache[userFrame]{}}
	}
	code, clock := p.generated, u.config.Clock
	if !code.searched && !code.busy && code.retry.Due(clock.Now()) {
		lineage := p.Lineage
		code.busy = true
		code.search = u.config.Pool.Go(func() func() {
			names, err := u.config.Host.JITMap(lineage)
			return func() {
				code.names.Store(names)
				code.searched, code.busy = !deadline.MayPass(err), false
				code.retry.Failed(clock.Now())
			}
		})
	}
	if code.search.Pending() {
		return userFrame{}, code.search
	}
	if known, ok := code.frames[cacheKey(frame)]; ok {
		return known, nil
	}
	location := u.locations.add(Location{Kind: Generated, address: frame.Address, instruction: frame.Instruction(), mapping: u.generatedMapping, symbolizer: code})
	return code.frames.put(frame, userFrame{location, unwind.Site{Rule: unwind.FramePointerRule}}), nil
}

func (*generatedCode) warnings() *warning.Set { return nil }

// symbolize never gives final names, since the runtime may put other code at the same addresses.
func (code *generatedCode) symbolize(n *Namer, locations []*Location) bool {
	addresses := make([]uint64, len(locations))
	for i, l := range locations {
		addresses[i] = l.instruction
	}
	symbols := readJITMap(code.names.Load(), addresses, n.warn)
	for i, l := range locations {
		if symbols != nil && symbols[i].Name != "" {
			n.setFrame(l, symbols[i])
		} else {
			n.setFrame(l, symtab.Symbol{Name: symtab.Unnamed(generatedMapping, l.instruction), Verbatim: true})
		}
	}
	return false
}

func readJITMap(names *process.JITMap, addresses []uint64, warn warning.Func) []symtab.Symbol {
	if names == nil {
		return nil
	}
	file, err := names.Open()
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			warn("%s is not used: %v", names.Path, err)
		}
		return nil
	}
	defer file.Close()
	symbols, err := user.ReadJITMap(file, addresses)
	if err != nil {
		warn("%s: %v; some generated code has no names", names.Path, err)
	}
	return symbols
}
