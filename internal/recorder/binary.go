package recorder

import (
	"debug/elf"
	endian "encoding/binary"
	"path/filepath"
	"strings"

	"github.com/kprof/kprof/internal/objfile/debugfile"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/objfile/gopcln"
	"github.com/kprof/kprof/internal/pprofout"
	"github.com/kprof/kprof/internal/process"
	"github.com/kprof/kprof/internal/sampler"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/unwind"
	"github.com/kprof/kprof/internal/unwind/cfi"
)

// binary is what the collector has learnt of one file. Its addresses are the file's own, the same in every process.
type binary struct {
	file        *process.File
	goFunctions *gopcln.Table
	table       *cfi.Table // nil if it cannot be unwound
	warnings    warningSet
	warn        func(format string, args ...any)

	sites    siteCache // by file offset
	mappings map[*elf.ProgHeader]*pprofout.Mapping
	blocks   map[uint64]*sampler.Block
	// guard is a word of the build ID, at its address in the file.
	guard sampler.Guard
}

func newBinary(file *process.File, debugDirs []string, warnings *warnings) *binary {
	b := &binary{
		file:  file,
		sites: siteCache{}, mappings: map[*elf.ProgHeader]*pprofout.Mapping{}, blocks: map[uint64]*sampler.Block{},
	}
	b.warn = warnings.into(&b.warnings)
	// The finder has no servers, since a download must not hold up the reading of samples.
	finder := &debugfile.Finder{Dirs: debugDirs, Warn: b.warn}
	b.read(func() error {
		b.goFunctions = gopcln.New(file.File)
		if id := file.Memory(file.BuildIDAddress); file.BuildIDAddress != 0 && len(id) >= 8 {
			b.guard = sampler.Guard{Address: file.BuildIDAddress, Value: endian.LittleEndian.Uint64(id)}
		}
		return nil
	})
	if unwind.ArchOf(file.Class, file.Machine) == sampler.NativeArch() {
		b.table = cfi.NewTable(file.File, b.goFunctions, func() *elffile.File {
			if file.BuildID == "" {
				return nil // checking one by its CRC would hold up the reading of samples
			}
			return finder.For(file.File, file.Root)
		})
	}
	return b
}

func (b *binary) read(read func() error) {
	if err := b.file.Guard(read); err != nil {
		b.warn("%s: %v; stacks through it may be truncated", b.file.Name, err)
	}
}

// site takes a frame whose address is a file offset, and returns nil if no code is loaded from there.
func (b *binary) site(atOffset unwind.Frame) *site {
	if s := b.sites[siteKey(atOffset)]; s != nil {
		return s
	}
	instruction, ok := b.file.Address(atOffset.Instruction())
	if !ok {
		return nil
	}
	frame := unwind.Frame{Address: instruction + (atOffset.Address - atOffset.Instruction()), IsReturn: atOffset.IsReturn}
	s := newSite(frame.Address, b.mapping(b.file.SegmentAt(instruction)))
	s.warnings = &b.warnings
	s.binary, s.instruction, s.unwind.Rule = b, instruction, unwind.NoRule
	if b.table != nil {
		b.read(func() (err error) {
			s.unwind, err = b.table.Site(frame)
			return err
		})
	}
	if s.unwind.Rule.Signal {
		s.instruction = frame.Address // the kernel put it on the stack, and no call comes before it
	}
	return b.sites.put(atOffset, s)
}

func (b *binary) mapping(segment *elf.ProgHeader) *pprofout.Mapping {
	if b.mappings[segment] == nil {
		file := b.file
		b.mappings[segment] = &pprofout.Mapping{
			File: file.Name, BuildID: file.BuildID, Kind: schema.KindUser,
			Start: segment.Vaddr, Limit: segment.Vaddr + segment.Filesz, Offset: segment.Off,
			IsProgram: file.Entry != 0 && !strings.Contains(filepath.Base(file.Name), ".so"),
		}
	}
	return b.mappings[segment]
}

// block returns the rules for the code at an aligned address.
func (b *binary) block(address uint64) *sampler.Block {
	const maxCachedBlocks = 16 << 10
	if b.blocks[address] == nil {
		if len(b.blocks) == maxCachedBlocks {
			clear(b.blocks)
		}
		var rules [sampler.BlockSize]unwind.SimpleRule
		b.read(func() error {
			b.table.SimpleRules(address, rules[:])
			return nil
		})
		b.blocks[address] = sampler.PackBlock(&rules)
	}
	return b.blocks[address]
}
