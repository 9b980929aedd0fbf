package recorder

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/kprof/kprof/internal/objfile/debugfile"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/process"
	"github.com/kprof/kprof/internal/symtab"
	"github.com/kprof/kprof/internal/symtab/kernel"
	"github.com/kprof/kprof/internal/symtab/user"
)

// A binary's symbols and DWARF are dropped when no new address has needed them for this long.
const symbolsIdleTime = 30 * time.Second

// namer gives sites their names and lines, each once.
type namer struct {
	mutex    sync.Mutex // held while sites' names are written or read
	kernel   *kernel.Table
	finder   debugfile.Finder
	warnings *warnings
	noLines  bool
	loaded   map[*binary]*loadedSymbols
}

type loadedSymbols struct {
	*user.Binary
	usedAt time.Time
}

func newNamer(config *Config, kernel *kernel.Table, warnings *warnings) *namer {
	return &namer{
		kernel: kernel, noLines: config.NoLines, loaded: map[*binary]*loadedSymbols{},
		finder: debugfile.Finder{Dirs: config.DebugDirs, Servers: config.Servers}, warnings: warnings,
	}
}

// name keeps symbols for later windows, unless this is the last.
func (n *namer) name(w *Window, last bool) {
	var inKernel []*site
	inBinary, inJIT := map[*binary][]*site{}, map[*jitCode][]*site{}
	for _, row := range w.rows.all {
		for _, s := range row.sites {
			switch {
			case s.named:
				continue
			case s.kernel != nil:
				inKernel = append(inKernel, s)
			case s.binary != nil:
				inBinary[s.binary] = append(inBinary[s.binary], s)
			default:
				inJIT[s.jit] = append(inJIT[s.jit], s)
			}
			s.named = true
		}
	}

	for _, s := range inAddressOrder(inKernel) {
		if s.frame.Lines = n.kernel.Lines(*s.kernel, s.instruction); s.frame.Lines == nil && s.kernel.File != "" {
			s.frame.Lines = []symtab.Line{{File: s.kernel.File}} // the views take a caller's subsystem from it
		}
	}
	for b, sites := range inBinary {
		if n.nameInBinary(b, inAddressOrder(sites)); last {
			delete(n.loaded, b)
		}
		// Or in time every table of every running program would be resident in kprof.
		b.file.Evict()
	}
	for code, sites := range inJIT {
		nameGenerated(code, inAddressOrder(sites), n.warnings.into(&w.warnings))
	}
	for b, symbols := range n.loaded {
		if time.Since(symbols.usedAt) > symbolsIdleTime {
			delete(n.loaded, b)
		}
	}
}

func inAddressOrder(sites []*site) []*site {
	slices.SortFunc(sites, func(a, b *site) int { return cmp.Compare(a.instruction, b.instruction) })
	return sites
}

func (n *namer) nameInBinary(b *binary, sites []*site) {
	file, finder := b.file, n.finder
	finder.Warn = b.warn
	if file.Rewritten() {
		b.warn("%s was written over or cut short during the recording, so its code has no names", file.Name)
		for _, s := range sites {
			s.frame.Symbol = symtab.Symbol{Name: symtab.Unnamed(file.Name, s.instruction), Verbatim: true}
		}
		return
	}
	if n.loaded[b] == nil {
		options := user.BinaryOptions{
			Go: b.goFunctions, NoLines: n.noLines, Warn: b.warn,
			DebugFile:  func() *elffile.File { return finder.For(file.File, file.Root) },
			Supplement: func(debug *elffile.File) *elffile.File { return finder.SupplementFor(debug, file.Root) },
		}
		if b.table != nil {
			options.Function = b.table.Function
		}
		n.loaded[b] = &loadedSymbols{Binary: user.NewBinary(file.File, options)}
	}
	symbols := n.loaded[b]
	for _, s := range sites {
		s.frame.Symbol = symbols.Lookup(s.instruction)
	}
	symbols.usedAt = time.Now()
}

func nameGenerated(code *jitCode, sites []*site, warn func(string, ...any)) {
	addresses := make([]uint64, len(sites))
	for i, s := range sites {
		addresses[i] = s.instruction
	}
	symbols := readJITMap(code.names.Load(), addresses, warn)
	for i, s := range sites {
		// The runtime may put other code here, so the next window asks again.
		s.frame.Symbol, s.named = symtab.Symbol{Name: symtab.Unnamed(code.mapping.File, s.instruction), Verbatim: true}, false
		if symbols != nil && symbols[i].Name != "" {
			s.frame.Symbol = symbols[i]
		}
	}
}

func readJITMap(names *process.JITMap, addresses []uint64, warn func(string, ...any)) []symtab.Symbol {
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
