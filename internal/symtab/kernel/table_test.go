package kernel

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/symtab/kernel/modules"
)

const kernelImage = `ffffffff81000000 T _stext
ffffffff81000000 T _text
ffffffff81000100 T vfs_read
ffffffff81000200 T vfs_write
ffffffff81000300 t mb_find_extent
ffffffff81000400 T ext4_mb_new_blocks
ffffffff81000500 T strcspn
ffffffff81000600 T strpbrk
ffffffff81000700 T _etext
`

// fakeHost is a folder that stands for the running kernel's /proc, /sys and /lib.
type fakeHost struct {
	testing.TB
	root string
}

func newFakeHost(t testing.TB, symbols string) fakeHost {
	h := fakeHost{t, t.TempDir()}
	h.write("proc/sys/kernel/osrelease", "1.0\n")
	h.write("proc/kallsyms", symbols)
	return h
}

func (h fakeHost) write(name, content string) string {
	name = filepath.Join(h.root, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o644)); err != nil {
		h.Fatal(err)
	}
	return name
}

func (h fakeHost) load(options Options) *Table {
	h.Helper()
	options.root = h.root
	k, err := Load(options)
	if err != nil {
		h.Fatal(err)
	}
	return k
}

func (h fakeHost) expect(k *Table, addr uint64, want string) {
	h.Helper()
	got := "nothing"
	if s, ok := k.Lookup(0xffffffff<<32 | addr); ok {
		got = strings.TrimSpace(fmt.Sprint(s.Name, " ", s.Modules, " ", s.Kind, " ", s.Subsystem))
	}
	if got != want {
		h.Errorf("at %x: got %q, want %q", addr, got, want)
	}
}

func TestKernelSourcesInOrder(t *testing.T) {
	h := newFakeHost(t, kernelImage)
	var warnings []string
	options := Options{Warn: func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }}
	check := func(source modules.Source, module string) {
		t.Helper()
		k := h.load(options)
		if k.Source() != source {
			t.Errorf("the source is %s, want %s", k.Source(), source)
		}
		h.expect(k, 0x81000310, "mb_find_extent ["+module+"] builtin fs/ext4")
		h.expect(k, 0x81000110, "vfs_read [] core fs")
	}
	check(modules.Inferred, "ext4")
	h.write("lib/modules/1.0/modules.builtin.ranges", ".text 0-0 = _text\n.text 340-500 stale\n")
	check(modules.Inferred, "ext4")
	h.write("lib/modules/1.0/modules.builtin.ranges", ".text 0-0 = _text\n.text 300-500 ranged\n")
	check(modules.Ranges, "ranged")
	h.write("proc/kallmodsyms", strings.Replace(kernelImage, "extent", "extent\t[tagged]", 1))
	check(modules.Kallmodsyms, "tagged")
	if len(warnings) != 1 || !strings.Contains(warnings[0], "stale") {
		t.Errorf("warnings: %q", warnings)
	}
}

func TestKernelModuleReplacedAtItsAddress(t *testing.T) {
	h := newFakeHost(t, kernelImage+"ffffffffc0000000 t nft_do_chain\t[nf_tables]\n")
	h.write("sys/module/ext4/taint", "OE\n")
	k := h.load(Options{Live: true})

	// The kernel is ahead of the events: it has swapped the modules already.
	h.write("proc/kallsyms", kernelImage+"ffffffffc0000000 t mine\t[ext4]\nffffffffc0100000 t early\t[other]\n")
	k.ModuleLoaded("other")
	h.expect(k, 0xc0100010, "early [other] loadable other")
	h.expect(k, 0xc0000010, "nft_do_chain [nf_tables] loadable net/netfilter")
	k.ModuleUnloaded("nf_tables")
	h.expect(k, 0xc0000010, "nothing")
	k.ModuleLoaded("gone_before_it_was_read")
	h.expect(k, 0xc0000010, "nothing")
	k.ModuleUnloaded("gone_before_it_was_read")
	k.ModuleLoaded("ext4")
	h.expect(k, 0xc0000010, "mine [ext4] loadable ext4")
}

func TestKernelGeneratedCode(t *testing.T) {
	h := newFakeHost(t, kernelImage+"ffffffffc0000000 t bpf_old\t[bpf]\nffffffffc0100000 t ftrace_trampoline\t[__builtin__ftrace]\n")
	k := h.load(Options{Live: true})
	h.expect(k, 0xc0100000, "ftrace_trampoline [] core")
	k.AddCode("bpf_new", 0xffffffffc0000200, 0x40, true)
	h.expect(k, 0xc00001ff, "bpf_old [bpf] bpf")
	h.expect(k, 0xc0000200, "bpf_new [bpf] bpf")
	h.expect(k, 0xc0000240, "nothing")
	k.AddCode("bpf_old", 0xffffffffc0000000, 0x80, true)
	h.expect(k, 0xc0000080, "nothing")
	k.RemoveCode(0xffffffffc0000200)
	h.expect(k, 0xc0000200, "nothing")
	h.expect(k, 0xc000007f, "bpf_old [bpf] bpf")
}

func TestKernelSavedListWhileSampling(t *testing.T) {
	h := newFakeHost(t, strings.ReplaceAll(kernelImage, "ffffffff8", "ffffffff9")+"ffffffffc0000000 t now\t[live]\n")
	saved := strings.Replace(kernelImage, "extent", "extent\t[tagged]", 1) + "ffffffffc0000000 t then\t[old]\n"
	k := h.load(Options{Live: true, Kallsyms: h.write("saved", saved)})
	h.expect(k, 0x91000300, "mb_find_extent [tagged] builtin fs/ext4")
	h.expect(k, 0xc0000000, "now [live] loadable live")

	other := h.write("other", strings.Replace(kernelImage, "81000600", "81000640", 1))
	if _, err := Load(Options{Live: true, Kallsyms: other, root: h.root}); err == nil || !strings.Contains(err.Error(), "another build") {
		t.Errorf("got %v, want it refused", err)
	}
}

func TestKernelHiddenAddresses(t *testing.T) {
	h := newFakeHost(t, "0000000000000000 T _stext\n")
	for level, fix := range map[string]string{"1": "CAP_SYSLOG", "2": "sysctl kernel.kptr_restrict=1"} {
		h.write("proc/sys/kernel/kptr_restrict", level+"\n")
		if _, err := Load(Options{root: h.root}); !errors.Is(err, ErrHiddenAddresses) || !strings.Contains(err.Error(), fix) {
			t.Errorf("kptr_restrict=%s: %v", level, err)
		}
	}
}

func TestKernelMetadata(t *testing.T) {
	h := newFakeHost(t, kernelImage)
	h.write("sys/kernel/notes", "\x04\x00\x00\x00\x01\x00\x00\x00\x03\x00\x00\x00Xen\x00x\x00\x00\x00"+"\x04\x00\x00\x00\x04\x00\x00\x00\x03\x00\x00\x00GNU\x00\x01\x02\xab\xcd")
	h.write("lib/modules/1.0/modules.builtin.modinfo", "jbd2.description=A journal\x00")
	k := h.load(Options{})
	if start, end, anchor := k.Text(); start != 0xffffffff81000000 || end != 0xffffffff81000700 || anchor != "_text" {
		t.Errorf("text is %x-%x from %s", start, end, anchor)
	}
	if id := k.BuildID(); id != "0102abcd" {
		t.Errorf("the build ID is %q", id)
	}
	if jbd2, ext4 := k.Description("jbd2"), k.Description("ext4"); jbd2 != "A journal" || ext4 != "Fourth Extended Filesystem" {
		t.Errorf("descriptions: %q, %q", jbd2, ext4)
	}
	if s, _ := k.Lookup(0xffffffff81000600); !s.Helper || s.File != "lib/string.c" {
		t.Errorf("strpbrk is %+v", s)
	}
}
