package resolve

import (
	"debug/elf"
	"errors"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/base/deadline"
	"github.com/kprof/kprof/internal/base/workers"
	"github.com/kprof/kprof/internal/process"
	"github.com/kprof/kprof/internal/runtimes/hotspot"
)

// A process that generates code and has no JVM or no jitdump is looked at again this often, since it may get one.
const runtimeSearchInterval = uint64(time.Second)

// jvm is what is known of the JVM in one process.
type jvm struct {
	vm *hotspot.VM // nil unless it can be read

	opening    *workers.Job
	busy       bool // a worker is opening it, or following a batch
	searchedAt uint64
	refused    bool

	next   *javaBatch
	places map[*hotspot.Place]*Location
}

// findJVM returns the process's JVM or nil, or the job after which to ask again. Only a process in generated code is asked.
func (u *userCode) findJVM(p *processState, view *process.View) (*hotspot.VM, *workers.Job) {
	if p.jvm == nil {
		p.jvm = new(jvm)
	}
	j, now := p.jvm, u.config.Clock.Now()
	switch {
	case j.opening.Pending():
		return nil, j.opening
	case j.vm != nil || j.refused || j.busy || j.searchedAt != 0 && now-j.searchedAt < runtimeSearchInterval:
		return j.vm, nil
	}
	mapping, job := u.tracker.Named(view, func(base string) bool { return base == "libjvm.so" })
	var held contents
	if mapping != nil {
		held, job = u.contentsOf(p.Process, mapping)
	}
	if job != nil {
		return nil, job
	}
	j.searchedAt = now
	if held.binary == nil || held.binary.table == nil {
		return nil, nil
	}

	b, config, pid, loadedAt := held.binary, u.config, p.PID, *mapping
	j.busy = true
	j.opening = config.Pool.Go(func() func() {
		target := hotspot.Target{Memory: hotspot.Process(pid), Arch: config.Machine.Arch, AddressMask: config.Machine.AddressMask, Now: config.Clock.Now}
		target.Symbols = b.hotSpotSymbols(loadedAt)
		vm, err := deadline.Run(&config.Finder.Mapper.Guard, deadline.Subject{Process: pid}, func() (*hotspot.VM, error) { return hotspot.Open(target) })
		return func() {
			j.vm, j.busy = vm, false
			if err == nil || errors.Is(err, hotspot.ErrNotStarted) || errors.Is(err, unix.ESRCH) {
				return
			}
			fix := "use HotSpot 11 or later, or have the JVM write a perf map"
			j.refused = !deadline.MayPass(err)
			if !j.refused {
				fix = "kprof will try again"
			} else if errors.Is(err, os.ErrPermission) {
				fix = "give kprof CAP_SYS_PTRACE"
			}
			b.warn("%s: Java methods have no names, because %v; %s", b.file.Name, err, fix)
		}
	})
	return nil, j.opening
}

// hotSpotSymbols returns where the symbols that describe a JVM are, in a process that has this mapping of its library.
func (b *binary) hotSpotSymbols(mapping process.Mapping) map[string]uint64 {
	const longestName = 64
	found := map[string]uint64{}
	b.read(func() error {
		// A mapping begins at a page's start, which may be before its segment's.
		within := min(uint64(os.Getpagesize()), mapping.End-mapping.Start) - 1
		address, ok := b.file.Address(mapping.Offset + within)
		symbols, err := b.file.Symbols(elf.SHT_DYNSYM)
		for i := 0; ok && i < symbols.Len(); i++ {
			symbol := symbols.At(i)
			if name := string(symbols.Name(symbol, longestName)); strings.HasPrefix(name, hotspot.SymbolPrefix) {
				found[name] = symbol.Value + mapping.Start + within - address
			}
		}
		return err
	})
	return found
}
