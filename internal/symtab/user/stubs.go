package user

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"strings"

	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/symtab"
)

// stubNames names a PLT stub after the function that it jumps to, as in memcpy@plt.
type stubNames struct {
	targets map[uint64]stubTarget // by the address of the slot that a stub loads
}

// stubTarget is a dynamic symbol, or for an ifunc of the same file the function that chooses it.
type stubTarget struct {
	symbol   uint32
	resolver uint64
}

func (s *stubNames) find(file *elffile.File, functions *functionIndex, address uint64) symtab.Symbol {
	for i := range file.Sections {
		section := &file.Sections[i]
		if !strings.HasPrefix(section.Name, ".plt") && section.Name != ".iplt" || address-section.Addr >= section.Size || file.Class != elf.ELFCLASS64 {
			continue
		}
		// A static program's stubs have 8 bytes, and its section does not say so.
		size := uint64(16)
		if code := file.Raw(section); section.Entsize == 8 || len(code) >= 8 && string(code[:2]) == "\xff\x25" && string(code[6:8]) == "\x66\x90" {
			size = 8
		}
		start := address - (address-section.Addr)%size
		code := file.Memory(start)
		if name := s.nameOfSlot(file, functions, slotOf(file.Machine, code[:min(size, uint64(len(code)))], start)); name != "" {
			return symtab.Symbol{Name: name + symtab.PLTSuffix, Start: start, Size: size}
		}
	}
	return symtab.Symbol{}
}

// slotOf returns the address that a stub loads its target from, or zero.
func slotOf(machine elf.Machine, stub []byte, start uint64) uint64 {
	little := binary.LittleEndian
	switch machine {
	case elf.EM_X86_64:
		jump := bytes.TrimPrefix(bytes.TrimPrefix(stub, []byte("\xf3\x0f\x1e\xfa")), []byte("\xf2")) // endbr64, bnd
		if len(jump) >= 6 && jump[0] == 0x41 && jump[1] == 0xbb {                                    // mold first puts the stub's number in r11
			jump = jump[6:]
		}
		if len(jump) >= 6 && jump[0] == 0xff && jump[1] == 0x25 {
			return start + uint64(len(stub)-len(jump)+6) + uint64(int32(little.Uint32(jump[2:])))
		}
	case elf.EM_AARCH64:
		if len(stub) < 8 {
			return 0
		}
		adrp, ldr := little.Uint32(stub), little.Uint32(stub[4:])
		if adrp&0x9f00001f == 0x90000010 && ldr&0xffc003ff == 0xf9400211 {
			pages := int32(adrp>>5&0x7ffff<<13|adrp>>29&3<<11) >> 11
			return start&^0xfff + uint64(pages)<<12 + uint64(ldr>>10&0xfff)*8
		}
	}
	return 0
}

func (s *stubNames) nameOfSlot(file *elffile.File, functions *functionIndex, slot uint64) string {
	if slot == 0 {
		return ""
	}
	if s.targets == nil {
		s.readTargets(file)
	}
	target := s.targets[slot]
	if target.resolver != 0 {
		return cmp.Or(functions.ifuncAt(target.resolver), symtab.Unnamed(file.Name, target.resolver))
	}
	symbols, _ := file.Symbols(elf.SHT_DYNSYM) // a broken table was reported when it was loaded
	if index := int(target.symbol); index != 0 && index < symbols.Len() {
		return string(symbols.Name(symbols.At(index), elffile.MaxSymbolName))
	}
	return ""
}

func (s *stubNames) readTargets(file *elffile.File) {
	little, indirect := binary.LittleEndian, uint32(elf.R_X86_64_IRELATIVE)
	if file.Machine == elf.EM_AARCH64 {
		indirect = uint32(elf.R_AARCH64_IRELATIVE)
	}
	s.targets = map[uint64]stubTarget{}
	for _, name := range []string{".rela.plt", ".rela.iplt", ".rela.dyn"} {
		for entries := file.Raw(file.Section(name)); len(entries) >= 24 && len(s.targets) < 1<<20; entries = entries[24:] {
			if slot, symbol := little.Uint64(entries), little.Uint32(entries[12:]); symbol != 0 {
				s.targets[slot] = stubTarget{symbol: symbol}
			} else if little.Uint32(entries[8:]) == indirect {
				s.targets[slot] = stubTarget{resolver: little.Uint64(entries[16:])}
			}
		}
	}
}
