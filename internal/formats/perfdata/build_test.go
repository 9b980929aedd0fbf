package perfdata

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/pprof/profile"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/symtab/kernel"
)

// pack lays values out as perf does. An int is a 64-bit word, and a string is padded to whole words after its NUL.
func pack(values ...any) (packed []byte) {
	for _, value := range values {
		switch v := value.(type) {
		case int:
			packed = binary.LittleEndian.AppendUint64(packed, uint64(v))
		case string:
			packed = append(append(packed, v...), make([]byte, 8-len(v)%8)...)
		default:
			packed = must(binary.Append(packed, binary.LittleEndian, v))
		}
	}
	return packed
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func record(kind uint32, misc uint16, fields ...any) []byte {
	body := pack(fields...)
	return pack(kind, misc, uint16(8+len(body)), body)
}

func list(words ...uint64) []byte { return pack(len(words), words) }

const (
	inKernel, inUser = unix.PERF_RECORD_MISC_KERNEL, unix.PERF_RECORD_MISC_USER
	usualFields      = unix.PERF_SAMPLE_IDENTIFIER | unix.PERF_SAMPLE_IP | unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_PERIOD
	kernelStart      = 0xffffffff9a000000
)

// recording builds a perf.data. Its events have the IDs 1, 2 and so on, and its records are of the process pid, at the time now.
type recording struct {
	attrs      []unix.PerfEventAttr
	names      []string
	records    [][]byte
	features   map[int][]byte
	pid        uint32
	now        uint64
	generation uint64 // of the inodes that are mapped
}

// newRecording has cpu-clock as its first event, with some fields beside the usual ones.
func newRecording(arch string, fields uint64) *recording {
	r := &recording{pid: 77, now: 1e9, features: map[int][]byte{3: packText("elsewhere"), 6: packText(arch)}}
	r.addEvent("cpu-clock:pppH", unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_CPU_CLOCK, fields)
	return r
}

func packText(s string) []byte { return pack(uint32(len(pack(s))), s) }

func (r *recording) addEvent(name string, kind uint32, config, fields uint64) *unix.PerfEventAttr {
	r.names = append(r.names, name)
	r.attrs = append(r.attrs, unix.PerfEventAttr{
		Type: kind, Size: uint32(binary.Size(unix.PerfEventAttr{})), Config: config, Sample: 1000, Sample_type: usualFields | fields, Bits: unix.PerfBitSampleIDAll,
	})
	return &r.attrs[len(r.attrs)-1]
}

func (r *recording) sideBand(kind uint32, misc uint16, fields ...any) {
	r.now++
	r.records = append(r.records, record(kind, misc, append(fields, r.pid, r.pid, r.now, 1)...))
}

// sample adds one with a period of 1000, and then the fields that its event has beside the usual ones.
func (r *recording) sample(id int, mode uint16, ip uint64, fields ...any) {
	r.now++
	r.records = append(r.records, record(unix.PERF_RECORD_SAMPLE, mode, append([]any{id, ip, r.pid, r.pid, r.now, 1000}, fields...)...))
}

func (r *recording) endRound() { r.records = append(r.records, record(68, 0)) }

func (r *recording) mapFile(start, size uint64, path string, device, inode uint64) {
	r.sideBand(unix.PERF_RECORD_MMAP2, inUser, r.pid, r.pid, start, size, 0, unix.Major(device), unix.Minor(device), inode, r.generation, 0, path)
}

func (r *recording) mapKernel(start, size, offset uint64, path string) {
	r.sideBand(unix.PERF_RECORD_MMAP, inKernel, int32(-1), int32(0), start, size, offset, path)
}

func (r *recording) addBuildID(mode uint16, path, id string) {
	var padded [24]byte
	padded[20] = byte(copy(padded[:], must(hex.DecodeString(id))))
	r.features[2] = append(r.features[2], record(0, mode|1<<15, int32(-1), padded, path)...)
}

func (r *recording) allFeatures() map[int][]byte {
	features := maps.Clone(r.features)
	features[12] = pack(uint32(len(r.attrs)), r.attrs[0].Size)
	for i, attr := range r.attrs {
		features[12] = append(features[12], pack(attr, uint32(1), packText(r.names[i]), i+1)...)
	}
	return features
}

func (r *recording) file() []byte {
	const headerSize = 104
	var ids, entries, table, sections []byte
	for i, attr := range r.attrs {
		ids, entries = append(ids, pack(i+1)...), append(entries, pack(attr, headerSize+8*i, 8)...)
	}
	data, features, present := slices.Concat(r.records...), r.allFeatures(), 0
	dataAt := headerSize + len(ids) + len(entries)
	for _, feature := range slices.Sorted(maps.Keys(features)) {
		table = append(table, pack(dataAt+len(data)+16*len(features)+len(sections), len(features[feature]))...)
		sections, present = append(sections, features[feature]...), present|1<<feature
	}
	header := pack([]byte("PERFILE2"), headerSize, len(entries)/len(r.attrs), headerSize+len(ids), len(entries), dataAt, len(data), 0, 0, present, 0, 0, 0)
	return slices.Concat(header, ids, entries, data, table, sections)
}

func (r *recording) piped() []byte {
	piped := pack([]byte("PERFILE2"), 16)
	for i, attr := range r.attrs {
		piped = append(piped, record(64, 0, attr, i+1)...)
	}
	for feature, contents := range r.allFeatures() {
		piped = append(piped, record(80, 0, feature, contents)...)
	}
	return append(piped, slices.Concat(r.records...)...)
}

// compressed has the records in one zstd stream that never ends. Its pieces cut through records, and blocks.
func (r *recording) compressed(kind uint32) *recording {
	var stream bytes.Buffer
	encoder := must(zstd.NewWriter(&stream, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<16)))
	packed := *r
	packed.records = nil
	for plain := range slices.Chunk(slices.Concat(r.records...), 1001) {
		must(encoder.Write(plain))
		must(0, encoder.Flush())
		for piece := range slices.Chunk(stream.Next(stream.Len()), 99) {
			if kind == 83 {
				piece = pack(len(piece), piece, make([]byte, -len(piece)&7))
			}
			packed.records = append(packed.records, record(kind, 0, piece))
		}
	}
	return &packed
}

func writeFile(t testing.TB, path string, contents []byte) string {
	t.Helper()
	must(0, os.MkdirAll(filepath.Dir(path), 0o755))
	must(0, os.WriteFile(path, contents, 0o644))
	return path
}

// converted is a profile, with its stacks as names from the root to the leaf.
type converted struct {
	*profile.Profile
	t      *testing.T
	stacks map[string]int64
}

func convert(t *testing.T, contents []byte, options kernel.Options) converted {
	t.Helper()
	file := must(os.Open(writeFile(t, filepath.Join(t.TempDir(), "perf.data"), contents)))
	defer file.Close()
	return convertFrom(t, file, options)
}

func convertFrom(t *testing.T, r io.Reader, options kernel.Options) converted {
	t.Helper()
	stream, err := Read(r, options)
	if err != nil {
		t.Fatal(err)
	}
	c := converted{must(profile.ParseData(stream.Pack())), t, map[string]int64{}}
	for _, sample := range c.Sample {
		c.stacks[pathOf(sample)] += sample.Value[0]
	}
	return c
}

func pathOf(sample *profile.Sample) string {
	var names []string
	for _, location := range slices.Backward(sample.Location) {
		names = append(names, location.Line[len(location.Line)-1].Function.Name)
	}
	return strings.Join(names, " ")
}

func (c converted) expect(want map[string]int64) {
	c.t.Helper()
	if diff := cmp.Diff(want, c.stacks); diff != "" {
		c.t.Errorf("stacks (-want +got):\n%s%q", diff, c.Comments)
	}
}

func (c converted) expectComment(part string) {
	c.t.Helper()
	if !strings.Contains(strings.Join(c.Comments, "\n"), part) {
		c.t.Errorf("no %q in %q", part, c.Comments)
	}
}

// totals spells each sample type with its sum.
func (c converted) totals() string {
	var all []string
	for i, sampleType := range c.SampleType {
		var sum int64
		for _, sample := range c.Sample {
			sum += sample.Value[i]
		}
		all = append(all, fmt.Sprintf("%s/%s=%d", sampleType.Type, sampleType.Unit, sum))
	}
	return strings.Join(all, " ")
}

// labels gives the value of a label for each stack.
func (c converted) labels(key string) map[string]string {
	values := map[string]string{}
	for _, sample := range c.Sample {
		values[pathOf(sample)] = strings.Join(sample.Label[key], "")
	}
	return values
}
