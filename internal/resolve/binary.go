package resolve

import (
	"debug/elf"
	endian "encoding/binary"
	"path/filepath"
	"strings"
	"time"

	"github.com/kprof/kprof/internal/base/warning"
	"github.com/kprof/kprof/internal/base/workers"
	"github.com/kprof/kprof/internal/objfile/debugfile"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/objfile/gopcln"
	"github.com/kprof/kprof/internal/pprofout"
	"github.com/kprof/kprof/internal/process"
	"github.com/kprof/kprof/internal/runtimes/python"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab"
	"github.com/kprof/kprof/internal/symtab/user"
	"github.com/kprof/kprof/internal/unwind"
	"github.com/kprof/kprof/internal/unwind/cfi"
	"github.com/kprof/kprof/internal/unwind/rulecache"
)

const maxCachedBlocks = 16 << 10

// binary is what is known of one program or library. Its addresses are the file's own, the same in every process.
type binary struct {
	file *process.File
	said warning.Set
	warn warning.Func

	// A worker sets these, and nothing reads them until loaded is set.
	goFunctions *gopcln.Table
	identity    *schema.Binary
	table       *cfi.Table      // nil if it cannot be unwound
	guard       rulecache.Guard // a word of the build ID, at its address in the file
	// keepsFramePointers says that the binary is a runtime whose generated code always keeps frame pointers.
	keepsFramePointers bool
	python             *python.Interpreter // nil for most files

	// The rest belongs to the Resolver.
	loading      *workers.Job
	loaded       bool
	saidOfPython bool                  // it has been said that its release is unknown
	frames       frameCache[userFrame] // by file offset
	mappings     map[*elf.ProgHeader]*pprofout.Mapping
	blocks       map[uint64]*rulecache.Block
}

func (u *userCode) newBinary(file *process.File) *binary {
	b := &binary{file: file, frames: frameCache[userFrame]{}, mappings: map[*elf.ProgHeader]*pprofout.Mapping{}, blocks: map[uint64]*rulecache.Block{}}
	b.warn = u.config.Log.Into(&b.said)
	// Samples wait for this, so it downloads nothing.
	finder, arch := u.config.Finder, u.config.Machine.Arch
	finder.Servers, finder.Warn = nil, b.warn
	b.loading = u.config.Pool.Go(func() func() {
		b.read(func() error {
			b.load(&finder, arch)
			return nil
		})
		return func() { b.loaded, u.hasPython = true, u.hasPython || b.python != nil }
	})
	return b
}

// load opens and indexes the file's unwind tables.
func (b *binary) load(finder *debugfile.Finder, arch *unwind.Arch) {
	file := b.file
	defer file.Evict() // Loading reads all over the file, and lookups need little of that again.
	b.goFunctions = gopcln.New(file.File)
	b.identity = &schema.Binary{File: file.Name, BuildID: file.BuildID, Hash: elffile.HeadTailHash(file.Bytes())}
	if b.goFunctions != nil {
		b.identity.GoStart, b.identity.GoEnd = b.goFunctions.Extent()
	}
	if id := file.Memory(file.BuildIDAddress); file.BuildIDAddress != 0 && len(id) >= 8 {
		b.guard = rulecache.Guard{Address: file.BuildIDAddress, Value: endian.LittleEndian.Uint64(id)}
	}
	if unwind.ArchOf(file.Class, file.Machine) != arch {
		return
	}
	b.python = python.Find(file.File)
	b.table = cfi.NewTable(file.File, b.goFunctions, func() *elffile.File {
		if file.BuildID == "" {
			return nil // checking one by its CRC would keep samples waiting for too long
		}
		return finder.For(file.File, file.Root)
	})
	b.table.Load()
	b.keepsFramePointers = b.isRuntimeWithFramePointers()
}

func (b *binary) read(read func() error) {
	if err := b.file.Guard(read); err != nil {
		b.warn("%s: %v; stacks through it may be truncated", b.file.Name, err)
	}
}

// frame takes a frame whose address is a file offset, and returns false if no code is loaded from there.
func (b *binary) frame(all *locations, atOffset unwind.Frame) (userFrame, bool) {
	if known, ok := b.frames[cacheKey(atOffset)]; ok {
		return known, true
	}
	instruction, ok := b.file.Address(atOffset.Instruction())
	if !ok {
		return userFrame{}, false
	}
	frame := unwind.Frame{Address: instruction + (atOffset.Address - atOffset.Instruction()), IsReturn: atOffset.IsReturn}
	site := unwind.Site{Rule: unwind.NoRule}
	if b.table != nil {
		b.read(func() (err error) {
			site, err = b.table.Site(frame)
			return err
		})
	}
	location := Location{Kind: Native, address: frame.Address, instruction: instruction, mapping: b.mapping(b.file.SegmentAt(instruction)), symbolizer: b}
	if site.Rule.Signal {
		location.instruction = frame.Address // the kernel put it on the stack, and no call comes before it
	}
	return b.frames.put(atOffset, userFrame{all.add(location), site}), true
}

func (b *binary) mapping(segment *elf.ProgHeader) *pprofout.Mapping {
	if b.mappings[segment] == nil {
		file := b.file
		b.mappings[segment] = &pprofout.Mapping{
			File: file.Name, BuildID: file.BuildID, Binary: b.identity, Module: schema.ModuleUser, Kind: schema.KindUser,
			Start: segment.Vaddr, Limit: segment.Vaddr + segment.Filesz, Offset: segment.Off,
			IsProgram: file.Entry != 0 && !strings.Contains(filepath.Base(file.Name), ".so"),
		}
	}
	return b.mappings[segment]
}

// block returns the rules for the code at an aligned file offset, and their guard's distance from that code.
func (b *binary) block(offset uint64) (*rulecache.Block, rulecache.Guard) {
	// A segment may begin in the middle of a block, and code may end there.
	address, ok := b.file.Address(offset + rulecache.BlockSize - 1)
	if ok && b.file.SegmentAt(address).Flags&elf.PF_X != 0 {
		address -= rulecache.BlockSize - 1
	} else if address, ok = b.file.Address(offset); !ok {
		return nil, rulecache.Guard{}
	}
	if b.blocks[address] == nil {
		if len(b.blocks) == maxCachedBlocks {
			clear(b.blocks)
		}
		var rules [rulecache.BlockSize]unwind.SimpleRule
		b.read(func() error {
			b.table.SimpleRules(address, rules[:])
			return nil
		})
		b.blocks[address] = rulecache.NewBlock(&rules)
	}
	return b.blocks[address], rulecache.Guard{Address: b.guard.Address - address, Value: b.guard.Value}
}

func (b *binary) warnings() *warning.Set { return &b.said }

func (b *binary) symbolize(n *Namer, locations []*Location) bool {
	file := b.file
	// The file's pages are dropped after use. Otherwise the symbol tables of every program would pile up in kprof's resident memory.
	defer file.Evict()
	if file.Rewritten() {
		b.warn("%s was written over or cut short during the recording, so its code has no names", file.Name)
		for _, l := range locations {
			n.setFrame(l, symtab.Symbol{Name: symtab.Unnamed(file.Name, l.instruction), Verbatim: true})
		}
		return true
	}
	symbols := n.loaded[b]
	if symbols == nil {
		symbols = b.loadSymbols(n)
	}
	for _, l := range locations {
		n.setFrame(l, symbols.Lookup(l.instruction))
	}
	// A debug file that could not be opened just now is looked for again in the next window.
	symbols.usedAt = time.Now()
	if n.last || symbols.finder.MayRecover {
		delete(n.loaded, b)
	} else {
		n.loaded[b] = symbols
	}
	return !symbols.finder.MayRecover
}

func (b *binary) loadSymbols(n *Namer) *loadedSymbols {
	file, symbols := b.file, &loadedSymbols{finder: n.finder}
	symbols.finder.Warn = b.warn
	options := user.BinaryOptions{
		Go: b.goFunctions, NoLines: n.noLines, Warn: b.warn,
		DebugFile:  func() *elffile.File { return symbols.finder.For(file.File, file.Root) },
		Split:      symbols.finder.SplitFor(file.File, file.Root),
		Supplement: func(debug *elffile.File) *elffile.File { return symbols.finder.SupplementFor(debug, file.Root) },
	}
	if b.table != nil {
		options.Function = b.table.Function
	}
	symbols.Binary = user.NewBinary(file.File, options)
	return symbols
}
