package user

import (
	"bytes"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/symtab"
)

// growingFile counts the bytes that are read from it.
type growingFile struct {
	*os.File
	read int
}

func newGrowingFile(t testing.TB, data []byte) *growingFile {
	file, err := os.Create(filepath.Join(t.TempDir(), "jit"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	f := &growingFile{File: file}
	f.append(t, data)
	return f
}

func (f *growingFile) append(t testing.TB, data []byte) {
	if _, err := f.Write(data); err != nil {
		t.Fatal(err)
	}
}

func (f *growingFile) ReadAt(into []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(into, offset)
	f.read += n
	return n, err
}

// fileInMemory keeps fuzzing off the disk.
type fileInMemory struct {
	fs.FileInfo
	reader *bytes.Reader
}

func (f fileInMemory) ReadAt(into []byte, at int64) (int, error) { return f.reader.ReadAt(into, at) }
func (f fileInMemory) Stat() (fs.FileInfo, error)                { return f, nil }
func (f fileInMemory) Size() int64                               { return f.reader.Size() }

func TestJITIndexAgreesWithReadingAllAgain(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var all []byte
	for i := range 2000 {
		all = fmt.Appendf(all, "%x %x code %d\n", 0x1000+16*random.IntN(500), 1+random.IntN(1<<random.IntN(10)), i)
	}
	var addresses []uint64
	for address := uint64(0xff0); address < 0x3200; address += 29 {
		addresses = append(addresses, address)
	}
	file, index := newGrowingFile(t, nil), new(JITIndex)
	for size := 0; size < len(all); {
		next := min(size+random.IntN(3000), len(all)) // mostly in the middle of a line
		file.append(t, all[size:next])
		size = next
		want, _ := ReadJITMap(bytes.NewReader(all[:size]), addresses)
		if got, err := index.Lookup(file, addresses); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("after %d bytes: %v\n%v\nwant\n%v", size, err, got, want)
		}
	}
}

func TestJITIndexReadsOnlyWhatWasAppended(t *testing.T) {
	file, index := newGrowingFile(t, []byte("10 10 first\n"+strings.Repeat("1000 10 filler\n", 100_000))), new(JITIndex)
	expect := func(want string, mostBytes int) {
		t.Helper()
		file.read = 0
		if got, err := index.Lookup(file, []uint64{0x18}); err != nil || got[0].Name != want || file.read > mostBytes {
			t.Errorf("%q, %v, after reading %d bytes; want %q", got[0].Name, err, file.read, want)
		}
	}
	expect("first", 2<<20)
	expect("first", 32<<10)
	file.append(t, []byte("14 8 second\n"))
	expect("second", 32<<10)
	// jcmd writes a map anew.
	if err := os.WriteFile(file.Name(), []byte("18 10 third\n"+strings.Repeat("1000 10 filler\n", 100_001)), 0o600); err != nil {
		t.Fatal(err)
	}
	expect("third", 2<<20)
}

func FuzzJITIndex(f *testing.F) {
	f.Add([]byte("10 20 a\r\n0x18 ffffffffffffffff b\n\n20 1 c"))
	f.Fuzz(func(t *testing.T, data []byte) {
		addresses := []uint64{0, 0x18, 0x20, 1 << 63}
		symbols, _ := new(JITIndex).Lookup(fileInMemory{reader: bytes.NewReader(data)}, addresses)
		for i, s := range symbols {
			if s.Name != "" && addresses[i]-s.Start >= s.Size {
				t.Errorf("%#x is not in %+v", addresses[i], s)
			}
		}
	})
}

func words(values ...uint64) (data []byte) {
	for _, value := range values {
		data = little.AppendUint64(data, value)
	}
	return data
}

func dumpRecord(kind, time uint64, parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	return append(words(kind|uint64(recordHeaderSize+len(body))<<32, time), body...)
}

func loaded(time, start, size uint64, name string) []byte {
	return dumpRecord(loadRecord, time, words(0, start, start, size, 0), []byte(name+"\x00"), make([]byte, size))
}

func sampleDump(flags, shift uint64) []byte {
	return slices.Concat(
		words(dumpMagic|1<<32, dumpHeaderSize, 0, 0, flags),
		dumpRecord(linesRecord, 100, words(0x1000, 2, 0x1000+shift, 7), []byte("a.js\x00"), words(0x1010+shift, 9), []byte("\xff\x00")),
		loaded(100, 0x1000, 0x100, "old"),
		dumpRecord(4, 150, words(1, 2, 3)),
		dumpRecord(moveRecord, 200, words(0, 0x5000, 0x1000, 0x5000, 0x100, 0)),
		loaded(300, 0x1008, 0x20, "new"),
	)
}

func describeSymbols(symbols []symtab.Symbol) (out string) {
	for _, s := range symbols {
		out += " " + s.Name
		for _, l := range s.Lines {
			out += fmt.Sprintf("@%s:%d", l.File, l.Line)
		}
		out += ","
	}
	return out
}

var sampledInDump = []Sampled{{0x1004, 110, 120}, {0x1010, 110, 120}, {0x1010, 290, 310}, {0x1010, 300, 310}, {0x1100, 300, 310}, {0x5010, 210, 220}}

func TestJITDumpNamesCodeByTime(t *testing.T) {
	const timed = " old@a.js:7, old@a.js:9, , new, , old@a.js:9,"
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"as specified":        {sampleDump(0, 0), timed},
		"as V8 writes it":     {sampleDump(0, 64), timed},
		"with junk for files": {bytes.Replace(sampleDump(0, 64), []byte("a.js\x00"), []byte("\x00\x01\x00\x00\x00"), 1), " old, old, , new, , old,"},
		"with another time":   {sampleDump(dumpCPUCounter, 0), " old@a.js:7, new, new, new, , old@a.js:9,"},
	} {
		// It arrives a few bytes at a time, and no unfinished record is an error.
		file, dump := newGrowingFile(t, nil), new(JITDump)
		var got string
		for part := range slices.Chunk(c.data, 37) {
			file.append(t, part)
			symbols, err := dump.Lookup(file, sampledInDump, 1000)
			if got = describeSymbols(symbols); err != nil {
				t.Fatal(name, err)
			}
		}
		if got != c.want {
			t.Errorf("%s:%s want%s", name, got, c.want)
		}
	}
}

func TestLinesAreFoundPastNamesOfFreedMemory(t *testing.T) {
	junk := []byte("/J\x00\x00\xff\x0bhot.js\x00")
	data := slices.Concat(
		words(dumpMagic|1<<32, dumpHeaderSize, 0, 0, 0),
		dumpRecord(linesRecord, 100, words(0x1000, 2, 0x1040, 7), junk, words(0x1050, 9), junk, make([]byte, 6)),
		loaded(100, 0x1000, 0x100, "hot"),
	)
	symbols, err := new(JITDump).Lookup(newGrowingFile(t, data), sampledInDump[:2], 1000)
	if got := describeSymbols(symbols); err != nil || got != " hot@:7, hot@:9," {
		t.Error(got, err)
	}
}

func TestBrokenJITDumpsAreExplained(t *testing.T) {
	for want, data := range map[string][]byte{
		"does not begin": bytes.Repeat([]byte("text"), 20),
		"version, 9":     words(dumpMagic|9<<32, dumpHeaderSize, 0, 0, 0),
		"too short":      append(sampleDump(0, 0), words(0, 0)...),
	} {
		if _, err := new(JITDump).Lookup(newGrowingFile(t, data), sampledInDump, 1000); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %q", err, want)
		}
	}
}

func FuzzJITDump(f *testing.F) {
	f.Add(sampleDump(0, 64))
	f.Fuzz(func(t *testing.T, data []byte) {
		symbols, _ := new(JITDump).Lookup(fileInMemory{reader: bytes.NewReader(data)}, sampledInDump, 1000)
		for i, s := range symbols {
			if s.Name != "" && sampledInDump[i].Address-s.Start >= s.Size || len(s.Name) > maxJITName {
				t.Errorf("%#x is not in %+v", sampledInDump[i].Address, s)
			}
		}
	})
}
