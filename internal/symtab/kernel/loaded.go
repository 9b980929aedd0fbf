package kernel

import (
	"slices"
	"sort"
	"strings"

	"github.com/kprof/kprof/internal/base/deadline"
	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
	"github.com/kprof/kprof/internal/symtab/kernel/modules"
)

var bpfModules = []string{"bpf"}

// loadedCode is the code that comes and goes after boot, as of the last event.
type loadedCode struct {
	modules   map[string]*loadedModule
	gone      map[string]bool // the modules that have been unloaded, even if they are back
	unread    bool            // a module was loaded since kallsyms was read
	generated []Symbol        // BPF programs and trampolines, in address order
	// generatedUnread says that generated has only what events have announced. The cache does not keep the rest, which changes all the time.
	generatedUnread bool
	// mayBeTorn allows one more read after a module was loaded. When its init ends, the kernel changes the module's
	// symbol table for a shorter one, and a read that is under way then misses symbols.
	mayBeTorn bool
}

type loadedModule struct {
	names     []string
	bounds    kallsyms.Range
	functions kallsyms.Table
	read      func() kallsyms.Table // gives functions, if they are still in the cache

	// Found when they are first needed:
	origins *modules.LoadableModule
	build   *moduleBuild
}

func newLoadedCode(list *kallsyms.List, functions kallsyms.Table) loadedCode {
	code := loadedCode{modules: map[string]*loadedModule{}}
	for _, f := range functions {
		tag := list.Tags[f.Tag]
		if tag.Owner != kallsyms.Loadable {
			symbol := generatedSymbol(strings.Clone(f.Name), f.Addr, f.End, tag.Owner == kallsyms.BPF)
			symbol.Unsized = true
			code.generated = append(code.generated, symbol)
			continue
		}
		module := code.modules[tag.Names[0]]
		if module == nil {
			module = &loadedModule{names: tag.Names, bounds: kallsyms.Range{Start: f.From}}
			code.modules[tag.Names[0]] = module
		}
		module.functions, module.bounds.End = append(module.functions, f), f.End
	}
	return code
}

func generatedSymbol(name string, start, end uint64, isBPF bool) Symbol {
	if isBPF {
		return Symbol{Name: name, Start: start, End: end, Modules: bpfModules, Kind: modules.BPF}
	}
	return Symbol{Name: name, Start: start, End: end}
}

// ModuleLoaded notes a module whose symbols are to be read when they are first needed.
func (k *Table) ModuleLoaded(name string) {
	if k.loaded.modules[name] == nil {
		k.loaded.modules[name] = &loadedModule{}
	}
	k.loaded.unread = true
}

// ModuleUnloaded forgets a module's symbols.
func (k *Table) ModuleUnloaded(name string) {
	delete(k.loaded.modules, name)
	if k.loaded.gone == nil {
		k.loaded.gone = map[string]bool{}
	}
	k.loaded.gone[name] = true
}

// AddCode names generated code, in place of whatever lay there.
func (k *Table) AddCode(name string, start, size uint64, isBPF bool) {
	end := start + size
	if end <= start {
		return
	}
	code := k.loaded.generated
	first := k.loaded.firstEndingAfter(start)
	if first < len(code) && code[first].Start < start {
		code[first].End = start // kallsyms gave no size, so its end was a guess
		first++
	}
	last := first
	for last < len(code) && code[last].Start < end {
		last++
	}
	k.loaded.generated = slices.Replace(code, first, last, generatedSymbol(name, start, end, isBPF))
}

// RemoveCode forgets the generated code that starts at an address.
func (k *Table) RemoveCode(start uint64) {
	code := k.loaded.generated
	if i := k.loaded.firstEndingAfter(start); i < len(code) && code[i].Start == start {
		k.loaded.generated = slices.Delete(code, i, i+1)
	}
}

func (c *loadedCode) firstEndingAfter(addr uint64) int {
	return sort.Search(len(c.generated), func(i int) bool { return c.generated[i].End > addr })
}

func (k *Table) lookupLoaded(addr uint64) (Symbol, bool) {
	if k.loaded.unread {
		k.rereadModules()
		k.loaded.mayBeTorn = true
		return k.findLoaded(addr)
	}
	symbol, found := k.findLoaded(addr)
	if !found && k.loaded.mayBeTorn {
		k.loaded.mayBeTorn = false
		k.rereadModules()
		return k.findLoaded(addr)
	}
	if !found && k.loaded.generatedUnread {
		k.readGenerated()
		return k.findLoaded(addr)
	}
	return symbol, found
}

func (k *Table) findLoaded(addr uint64) (Symbol, bool) {
	var best Symbol
	if i := k.loaded.firstEndingAfter(addr); i < len(k.loaded.generated) && k.loaded.generated[i].Start <= addr {
		best = k.loaded.generated[i]
	}
	// A guessed end may reach into code that was loaded later, so the nearest start wins.
	for name, module := range k.loaded.modules {
		if !module.bounds.Contains(addr) {
			continue
		}
		if module.read != nil {
			module.functions, module.read = module.read(), nil
		}
		functions := module.functions
		switch f := functions.Find(addr); {
		case f == nil || f.Addr < best.Start:
		case f.Addr == best.Start:
			return Symbol{}, false // one was reloaded since the event that is being replayed
		default:
			best = Symbol{Name: f.Name, Start: f.Addr, End: f.End, Modules: module.names, Kind: modules.Loadable}
			if module.origins == nil {
				module.origins = modules.FindLoadable(k.index, name, k.host.isOutOfTree(name))
				module.build = &moduleBuild{name, k.moduleBuildID(name), functions}
			}
			best.loadable = module.build
			best.setOrigin(module.origins.Origin(f.Name))
		}
	}
	return best, best.Name != ""
}

// readGenerated adds the generated code that was there before the table.
func (k *Table) readGenerated() {
	list, err := k.host.symbols()
	if err != nil {
		k.loaded.generatedUnread = deadline.MayPass(err)
		k.options.Warn("BPF programs that were loaded before the run stay unnamed: %v", err)
		return
	}
	_, functions := list.Functions()
	k.takeGenerated(newLoadedCode(list, functions).generated)
}

// takeGenerated keeps the listed code that is older than the table. What came later is left to its event,
// which may not have been handled yet: the address may have been other code's when it was sampled.
func (k *Table) takeGenerated(listed []Symbol) {
	announced := k.loaded.generated
	k.loaded.generated, k.loaded.generatedUnread = listed, false
	if k.options.NewerBPF != nil {
		for start := range k.options.NewerBPF {
			k.RemoveCode(start)
		}
	}
	for _, code := range announced {
		k.AddCode(code.Name, code.Start, code.End-code.Start, code.Kind == modules.BPF)
	}
}

// rereadModules reads kallsyms, which may be newer than the last event handled. It takes only the modules that events
// have announced, and keeps the symbols of those that kallsyms no longer lists.
func (k *Table) rereadModules() {
	k.loaded.unread = false
	if !k.host.running() {
		return
	}
	list, err := k.host.symbols()
	if err != nil {
		k.loaded.unread = deadline.MayPass(err)
		k.options.Warn("a module that was loaded during the run stays unnamed: %v", err)
		return
	}
	_, functions := list.Functions()
	listed := newLoadedCode(list, functions)
	// A second read could last until a short-lived module has gone.
	if k.loaded.generatedUnread {
		k.takeGenerated(listed.generated)
	}
	for name, module := range listed.modules {
		if k.loaded.modules[name] == nil {
			continue
		}
		for i, f := range module.functions {
			module.functions[i].Symbol = f.Clone() // or a module would keep its whole list alive
		}
		k.loaded.modules[name] = module
	}
	for name, module := range k.loaded.modules {
		// A module that holds only data is listed, but has no functions.
		if module.names == nil && !slices.ContainsFunc(list.Tags, func(tag kallsyms.Tag) bool { return slices.Contains(tag.Names, name) }) {
			k.options.Warn("the module %s was unloaded before its symbols could be read, so any samples in it have no names; keep it loaded for a second longer", name)
		}
	}
}
