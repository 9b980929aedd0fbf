package kernel

import (
	"debug/elf"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/symtab/kernel/modules"
)

// kernelSource calls an inlined function on line 3. The functions' names are not in the index, but the files' are.
const kernelSource = `volatile int sink;
static inline __attribute__((always_inline)) void poke(void) { sink = 1; }
void NAME(void) { poke(); }
void NAME_too(void) { sink = 2; }
`

func compileKernelFile(h fakeHost, file, name string, flags ...string) string {
	source := h.write("src/"+file, strings.NewReplacer("NAME", name, "sink", name+"_sink").Replace(kernelSource))
	object := strings.TrimSuffix(source, ".c") + ".o"
	// Kernels are built with both compilers, which spell paths differently.
	compiler := "gcc"
	if strings.Contains(file, "xfs") {
		compiler = "clang-19"
	}
	testenv.Run(h.TB, compiler, append(flags, "-g", "-O2", "-fno-pic", "-c", source, "-o", object)...)
	return object
}

// listFunctions prints a file's symbols as kallsyms would, had it been loaded at base.
func listFunctions(h fakeHost, path string, base uint64, tag string) (text string, addresses map[string]uint64) {
	file, err := elf.Open(path)
	if err != nil {
		h.Fatal(err)
	}
	defer file.Close()
	symbols, _ := file.Symbols()
	addresses = map[string]uint64{}
	for _, s := range symbols {
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC || s.Name == "_stext" || s.Name == "_etext" {
			addresses[s.Name] = base + s.Value
			text += fmt.Sprintf("%x T %s%s\n", base+s.Value, s.Name, tag)
		}
	}
	return text, addresses
}

func linkVmlinux(h fakeHost, path, alignment string) {
	script := h.write("vmlinux.lds", "SECTIONS { . = 0x1000000; .text : { _stext = .; *(.text) . = ALIGN(1024); _etext = .; } }")
	testenv.Run(h.TB, "ld", "-T", script, "--build-id", "-o", path,
		compileKernelFile(h, "mm/memory.c", "zz_core", alignment), compileKernelFile(h, "fs/ext4/inode.c", "zz_fs", alignment))
}

func expectLines(h fakeHost, k *Table, addr uint64, want string) {
	h.Helper()
	symbol, _ := k.Lookup(addr)
	var got []string
	for _, line := range k.Lines(symbol, addr) {
		got = append(got, fmt.Sprintf("%s %s:%d", line.Function, line.File, line.Line))
	}
	if strings.Join(got, ", ") != want {
		h.Errorf("the lines of %s are %q, want %q", symbol.Name, got, want)
	}
}

func TestKernelDebugFiles(t *testing.T) {
	h := newFakeHost(t, "")
	debugDir := filepath.Join(h.root, "debug")
	vmlinux := h.write("debug/boot/vmlinux-1.0", "")
	linkVmlinux(h, vmlinux, "-falign-functions=64")
	image, at := listFunctions(h, vmlinux, 0xffffffff9a000000, "")
	module := h.write("debug/lib/modules/1.0/kernel/fs/xfs/xfs.ko", "")
	testenv.Run(t, "ld", "-r", "-o", module, compileKernelFile(h, "fs/xfs/xfs_file.c", "zz_first"), compileKernelFile(h, "fs/xfs/xfs_log.c", "zz_log"))
	loaded, loadedAt := listFunctions(h, module, 0xffffffffc0123000, "\t[xfs]")
	h.write("proc/kallsyms", image+loaded)

	k := h.load(Options{DebugDirs: []string{debugDir}, Warn: t.Errorf})
	if k.Source() != modules.DWARF || k.VmlinuxPath() != vmlinux {
		t.Fatalf("the source is %s, from %q", k.Source(), k.VmlinuxPath())
	}
	h.expect(k, at["zz_core"], "zz_core [] core mm")
	h.expect(k, at["zz_fs"], "zz_fs [ext4] builtin fs/ext4")
	if hole, ok := k.Lookup(at["zz_fs_too"] - 1); ok || hole.Kind != modules.Builtin {
		t.Errorf("past the true size of zz_fs is %+v", hole)
	}
	expectLines(h, k, at["zz_fs"], "poke fs/ext4/inode.c:2, zz_fs fs/ext4/inode.c:3")
	expectLines(h, k, loadedAt["zz_log"], "poke fs/xfs/xfs_log.c:2, zz_log fs/xfs/xfs_log.c:3")
	expectLines(h, h.load(Options{Vmlinux: vmlinux, NoLines: true}), at["zz_fs"], "")

	t.Run("another build", func(t *testing.T) {
		h := fakeHost{t, h.root}
		var warnings string
		options := Options{DebugDirs: []string{debugDir}, Warn: func(format string, args ...any) { warnings += fmt.Sprintf(format, args...) }}
		linkVmlinux(h, vmlinux, "-falign-functions=128")
		testenv.Run(t, "ld", "-r", "-o", module, compileKernelFile(h, "fs/xfs/xfs_log.c", "zz_log"), compileKernelFile(h, "fs/xfs/xfs_file.c", "zz_first"))
		k := h.load(options)
		expectLines(h, k, at["zz_fs"], "")
		expectLines(h, k, loadedAt["zz_log"], "")
		if strings.Count(warnings, "from another build") != 2 || k.Source() != modules.Inferred {
			t.Errorf("the source is %s, with the warnings: %s", k.Source(), warnings)
		}
		if _, err := Load(Options{Vmlinux: vmlinux, root: h.root}); err == nil || !strings.Contains(err.Error(), "another build") {
			t.Errorf("got %v, want it refused", err)
		}
	})
}
