package elffile

import (
	"bytes"
	"debug/elf"
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ulikunitz/xz"

	"github.com/kprof/kprof/internal/base/testenv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func smallELF() []byte { return must(os.ReadFile("../../unwind/cfi/testdata/amd64.elf")) }

func names(table Symbols) (names []string) {
	for i := range table.Len() {
		names = append(names, string(table.Name(table.At(i), MaxSymbolName)))
	}
	return names
}

func TestExportsAreFoundWithNoSectionHeaders(t *testing.T) {
	for _, style := range []string{"gnu", "sysv"} {
		path := t.TempDir() + "/plugin.so"
		testenv.Run(t, "gcc", "-shared", "-fPIC", "-DNAME=a", "-DROOM=8", "-Wl,--hash-style="+style, "-o", path, "../../../test/workloads/plugin.c")
		image := must(os.ReadFile(path))
		intact := must(Parse(path, slices.Clone(image)))
		little.PutUint64(image[40:], 1<<62)
		damaged := must(Parse(path, image))
		got, want := names(must(damaged.Symbols(elf.SHT_DYNSYM))), names(must(intact.Symbols(elf.SHT_DYNSYM)))
		if damaged.Damage == nil || damaged.BuildID != intact.BuildID || !slices.Equal(got, want) || !slices.Contains(got, "run") {
			t.Errorf("%s: damage %v, symbols %q, want %q", style, damaged.Damage, got, want)
		}
	}
}

func TestShrinkingFileIsAnError(t *testing.T) {
	path := t.TempDir() + "/file"
	must(0, os.WriteFile(path, smallELF(), 0o600))
	file := must(Open(path))
	must(0, os.Truncate(path, 0))
	err := file.Guard(func() error { return errors.New(names(must(file.Symbols(elf.SHT_SYMTAB)))[0]) })
	if !strings.Contains(err.Error(), "shrank") {
		t.Errorf("got %v", err)
	}
}

func TestHugeSparseFileIsRefused(t *testing.T) {
	path := t.TempDir() + "/file"
	must(0, os.WriteFile(path, smallELF(), 0o600))
	must(0, os.Truncate(path, 1<<30))
	if _, err := Open(path); err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyRegularFilesAreOpened(t *testing.T) {
	fifo := t.TempDir() + "/fifo"
	must(0, syscall.Mkfifo(fifo, 0o600))
	for _, path := range []string{fifo, "/dev/zero", "/proc/self/status", t.TempDir()} {
		if _, err := Open(path); !errors.Is(err, ErrNotRegular) {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func pack(data []byte, config xz.WriterConfig) []byte {
	var packed bytes.Buffer
	writer := must(config.NewWriter(&packed))
	must(writer.Write(data))
	must(0, writer.Close())
	return packed.Bytes()
}

func TestXZ(t *testing.T) {
	image := smallELF()
	for _, config := range []xz.WriterConfig{{}, {BlockSize: 1000, CheckSum: xz.CRC32}, {CheckSum: xz.SHA256}, {NoCheckSum: true}} {
		if got, err := unpackELF(pack(image, config)); err != nil || !bytes.Equal(got, image) {
			t.Errorf("%+v: %d bytes, %v", config, len(got), err)
		}
	}
	packed := pack(image, xz.WriterConfig{BlockSize: 4000})
	const indexAndFooter = 40
	for at := 0; at < len(packed)-indexAndFooter; at += 7 {
		if _, err := unpackELF(packed[:at]); err == nil {
			t.Fatalf("a stream cut at %d of %d was accepted", at, len(packed))
		}
		flipped := slices.Clone(packed)
		flipped[at] ^= 0x10
		if got, err := unpackELF(flipped); err == nil && !bytes.Equal(got, image) && len(got) >= len(image) {
			t.Fatalf("a change at %d gave other contents", at)
		}
	}
}

func TestPackedSectionMustBePlausible(t *testing.T) {
	header := little.AppendUint64(little.AppendUint64(nil, uint64(elf.COMPRESS_ZLIB)), 1<<30)
	_, err := (&File{Class: elf.ELFCLASS64}).unpack(append(header, make([]byte, 1000)...))
	if err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("got %v", err)
	}
}

func FuzzFile(f *testing.F) {
	f.Add(smallELF())
	f.Add(smallELF()[:600])
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := Parse("fuzz", data)
		if err != nil {
			return
		}
		for _, kind := range []elf.SectionType{elf.SHT_SYMTAB, elf.SHT_DYNSYM} {
			if table, _ := file.Symbols(kind); len(names(table)) > len(data) {
				t.Error("there are more symbols than bytes")
			}
		}
		for i := range file.Sections[:min(len(file.Sections), 64)] {
			_, _ = file.Data(&file.Sections[i])
		}
		if address, ok := file.Address(0x200); ok && len(file.Memory(address)) > len(data) {
			t.Error("there is more memory than file")
		}
		file.DebugLink()
		file.Supplement()
	})
}

func FuzzMiniDebugInfo(f *testing.F) {
	f.Add(pack(smallELF()[:600], xz.WriterConfig{NoCheckSum: true}))
	f.Add(pack(smallELF()[:300], xz.WriterConfig{BlockSize: 100}))
	f.Fuzz(func(t *testing.T, packed []byte) {
		if data, err := unpackELF(packed); err == nil && len(data) > 0 && (!bytes.HasPrefix(data, []byte(elf.ELFMAG)) || len(data) > MaxMiniDebugInfo) {
			t.Errorf("accepted %d bytes", len(data))
		}
	})
}
