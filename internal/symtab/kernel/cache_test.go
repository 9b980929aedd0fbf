package kernel

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/base/bootcache"
	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/objfile/cursor"
)

var forRecording = Options{Live: true, OnlyByAddress: true, NoLines: true}

func useOwnCache(t *testing.T) (folder string) {
	testenv.NeedRoot(t)
	folder = filepath.Join(t.TempDir(), "cache")
	t.Setenv(bootcache.Variable, folder)
	return folder
}

func TestCacheNamesTheRunningKernelAsKallsymsDoes(t *testing.T) {
	useOwnCache(t)
	h := fakeHost{TB: t}
	direct := h.load(Options{Live: true, NoLines: true})
	h.load(forRecording)
	cached := h.load(forRecording)
	if !cached.loaded.generatedUnread || cached.Source() != direct.Source() {
		t.Fatalf("the second table is not from the cache, or its source is %s", cached.Source())
	}
	for i := 0; i < len(direct.image); i += 7 {
		f := direct.image[i]
		for _, addr := range []uint64{f.From, f.End - 1, f.End} {
			want, wanted := direct.Lookup(addr)
			if got, found := cached.Lookup(addr); found != wanted || !reflect.DeepEqual(got, want) {
				t.Fatalf("at %x: got %+v, want %+v", addr, got, want)
			}
		}
	}
}

func TestCacheFollowsModulesAndPrivileges(t *testing.T) {
	useOwnCache(t)
	// Only the start of kallsyms is in the key.
	image := kernelImage + strings.Repeat("ffffffff82000000 D padding\n", 50)
	h := newFakeHost(t, image+"ffffffffc0000000 t nft_do_chain\t[nf_tables]\n")
	h.write("proc/modules", "nf_tables 4096 0 - Live 0xffffffffc0000000\n")
	h.write("sys/module/nf_tables/notes/.note.gnu.build-id", "\x04\x00\x00\x00\x04\x00\x00\x00\x03\x00\x00\x00GNU\x00old!")
	h.load(forRecording)

	h.write("proc/modules", "nf_tables 4096 3 nft_ct, Live 0xffffffffc0000000\n")
	k := h.load(forRecording)
	h.expect(k, 0xc0000010, "nft_do_chain [nf_tables] loadable net/netfilter")
	h.expect(k, 0x81000310, "mb_find_extent [ext4] builtin fs/ext4")
	if !k.loaded.generatedUnread {
		t.Error("kallsyms was read, though only a module's users have changed")
	}

	h.write("sys/module/nf_tables/notes/.note.gnu.build-id", "\x04\x00\x00\x00\x04\x00\x00\x00\x03\x00\x00\x00GNU\x00new!")
	if h.load(forRecording).loaded.generatedUnread {
		t.Error("a module that was rebuilt has its names from the cache")
	}

	h.write("proc/kallsyms", strings.NewReplacer("ffffffff81000", "0000000000000").Replace("ffffffff81000000 T _stext\n"))
	options := forRecording
	options.root = h.root
	if _, err := Load(options); !errors.Is(err, ErrHiddenAddresses) {
		t.Errorf("with the addresses hidden, the error is %v", err)
	}
}

func TestCachedTableReadsOlderGeneratedCodeWhenItIsSampled(t *testing.T) {
	useOwnCache(t)
	h := newFakeHost(t, kernelImage+"ffffffffc0000000 t bpf_prog_0123456789abcdef_old\t[bpf]\nffffffffc0000100 t bpf_prog_0123456789abcdef_new\t[bpf]\n")
	h.load(forRecording)
	options := forRecording
	options.NewerBPF = maps.All(map[uint64]uint64{0xffffffffc0000100: 0x100})
	k := h.load(options)
	k.AddCode("announced", 0xffffffffc0100000, 0x100, true)
	h.expect(k, 0xc0000010, "bpf_prog_0123456789abcdef_old [bpf] bpf")
	h.expect(k, 0xc0000110, "nothing")
	h.expect(k, 0xc0100010, "announced [bpf] bpf")
}

func TestOneReadOfKallsymsGivesANewModuleAndOlderGeneratedCode(t *testing.T) {
	useOwnCache(t)
	h := newFakeHost(t, kernelImage+"ffffffffc0000000 t bpf_prog_0123456789abcdef_old\t[bpf]\nffffffffc0100000 t late_work\t[late]\n")
	h.load(forRecording)
	k := h.load(forRecording)
	k.ModuleLoaded("late")
	h.expect(k, 0xc0100010, "late_work [late] loadable late")
	if k.loaded.generatedUnread {
		t.Error("kallsyms would be read again")
	}
	h.expect(k, 0xc0000010, "bpf_prog_0123456789abcdef_old [bpf] bpf")
}

func TestAModuleThatLeavesBeforeItIsReadDrawsAWarning(t *testing.T) {
	useOwnCache(t)
	h := newFakeHost(t, kernelImage+"ffffffffc0200000 r device_ids\t[only_data]\n")
	options, warnings := forRecording, ""
	options.Warn = func(format string, args ...any) { warnings += fmt.Sprintf(format, args...) }
	k := h.load(options)
	k.ModuleLoaded("brief")
	k.ModuleLoaded("only_data")
	h.expect(k, 0xc0100010, "nothing")
	if !strings.Contains(warnings, "brief was unloaded before its symbols could be read") || strings.Contains(warnings, "only_data") {
		t.Errorf("the warnings are %q", warnings)
	}
}

func TestANewModuleThatWasListedInPartIsReadAgain(t *testing.T) {
	useOwnCache(t)
	const first = kernelImage + "ffffffffc0100000 t late_init\t[late]\n"
	h := newFakeHost(t, first)
	k := h.load(forRecording)
	k.ModuleLoaded("late")
	h.expect(k, 0xc0100010, "late_init [late] loadable late")
	h.write("proc/kallsyms", first+"ffffffffc0200000 t late_work\t[late]\n")
	h.expect(k, 0xc0200010, "late_work [late] loadable late")
}

func TestOlderGeneratedCodeIsReadAgainAfterAFailureThatMayPass(t *testing.T) {
	useOwnCache(t)
	h := newFakeHost(t, kernelImage+"ffffffffc0000000 t bpf_prog_0123456789abcdef_old\t[bpf]\n")
	h.load(forRecording)
	options := forRecording
	options.Warn = func(string, ...any) {}
	k := h.load(options)
	var limit unix.Rlimit
	if err := errors.Join(unix.Getrlimit(unix.RLIMIT_NOFILE, &limit), unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Max: limit.Max})); err != nil {
		t.Fatal(err)
	}
	_, found := k.Lookup(0xffffffffc0000010)
	if err := unix.Setrlimit(unix.RLIMIT_NOFILE, &limit); err != nil || found {
		t.Fatalf("it was found with no file to spare, or %v", err)
	}
	h.expect(k, 0xc0000010, "bpf_prog_0123456789abcdef_old [bpf] bpf")
}

func TestDamagedCacheGivesNoWrongName(t *testing.T) {
	folder := useOwnCache(t)
	damage := func() {
		files, _ := filepath.Glob(filepath.Join(folder, "*"))
		if len(files) != 1 {
			t.Fatalf("the cache has the files %v", files)
		}
		saved, err := os.ReadFile(files[0])
		if err == nil {
			err = os.WriteFile(files[0], []byte(strings.Replace(string(saved), "vfs_read", "vfs_reed", 1)), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	h := newFakeHost(t, kernelImage)
	h.load(forRecording)
	damage()
	h.expect(h.load(forRecording), 0x81000110, "vfs_read [] core fs")

	var warning string
	options := forRecording
	options.Warn = func(format string, args ...any) { warning = fmt.Sprintf(format, args...) }
	running := h.load(options)
	damage()
	h.expect(running, 0x81000110, "nothing")
	if !strings.Contains(warning, "damaged") {
		t.Errorf("the warning is %q", warning)
	}
	h.expect(h.load(forRecording), 0x81000110, "vfs_read [] core fs")
}

func FuzzSnapshot(f *testing.F) {
	k := newFakeHost(f, kernelImage+"ffffffffc0000000 t nft_do_chain\t[nf_tables]\n").load(Options{Live: true, NoLines: true})
	var body []byte
	index := k.writeSnapshot(func(data []byte) bootcache.Part {
		part := bootcache.Part{Offset: uint64(len(body)), Size: uint32(len(data))}
		body = append(body, data...)
		return part
	})
	f.Add(index, body)
	f.Add([]byte("\x00\x00\x00\x00\xff\xff\xff\xff\xff\x0f"), body)
	f.Fuzz(func(t *testing.T, index, body []byte) {
		read := func(part bootcache.Part) ([]byte, error) {
			c := cursor.At(body, part.Offset)
			data := c.Take(uint64(part.Size))
			return data, c.Err
		}
		s, err := readSnapshot(index, read, func(string, ...any) {})
		if err != nil {
			return
		}
		for _, chunk := range s.image {
			if found, _ := s.find(chunk.Start); found != nil && (chunk.Start < found.From || chunk.Start >= found.End) {
				t.Errorf("%x was found in %+v", chunk.Start, found)
			}
		}
		for _, module := range s.modules {
			if len(module.names) == 0 {
				t.Error("a module has no name")
			}
			s.table(module.chunk).Find(module.Start)
		}
	})
}
