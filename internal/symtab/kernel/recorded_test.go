package kernel

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/base/bootcache"
	"github.com/kprof/kprof/internal/base/testenv"
)

const (
	// These are the build IDs "this" and "old!", as notes and in hex.
	noteOfBuildID       = "\x04\x00\x00\x00\x04\x00\x00\x00\x03\x00\x00\x00GNU\x00"
	thisBuild, oldBuild = "74686973", "6f6c6421"
	listedModule        = "ffffffffc0000000 t nft_do_chain\t[nf_tables]\n"
)

func hostOfRecordings(t *testing.T) fakeHost {
	h := newFakeHost(t, kernelImage+listedModule)
	t.Setenv("HOME", h.root)
	t.Setenv(bootcache.Variable, filepath.Join(h.root, "cache"))
	h.write("proc/sys/kernel/random/boot_id", "boot\n")
	h.write("proc/modules", "nf_tables 4096 0 - Live 0xffffffffc0000000\n")
	h.write("sys/kernel/notes", noteOfBuildID+"this")
	h.write("sys/module/nf_tables/notes/.note.gnu.build-id", noteOfBuildID+"this")
	return h
}

// recordedAt describes a kernel of kernelImage's length and a module, both moved by slide.
func recordedAt(slide uint64, buildID, moduleBuildID string) Recorded {
	start, module := 0xffffffff81000000+slide, 0xffffffffc0000000+slide
	return Recorded{
		BuildID: buildID, Anchor: "_text", Start: start, End: start + 0x700, MayBeThisBoot: true,
		Modules: []RecordedModule{{Name: "nf_tables", BuildID: moduleBuildID, Start: module, End: module + 0x1000, IsSampled: true, IsUnchanged: true}},
	}
}

func TestRecordedKernelHasNamesOnlyFromItsOwnBuild(t *testing.T) {
	const moved = 0x200000
	h := hostOfRecordings(t)
	saved := h.write("saved", strings.Replace(kernelImage, "vfs_read", "saved_read", 1)+listedModule)
	h.write(".debug/.build-id/ca/c4ed/kallsyms", strings.Replace(kernelImage, "vfs_read", "cached_read", 1)+listedModule)
	with := func(r Recorded, change func(*Recorded)) Recorded {
		change(&r)
		return r
	}
	for name, test := range map[string]struct {
		recorded       Recorded
		kallsyms, want string
	}{
		"this boot":               {recordedAt(0, thisBuild, thisBuild), "", "vfs_read nft_do_chain boot"},
		"another boot":            {recordedAt(moved, thisBuild, thisBuild), "", "vfs_read nft_do_chain "},
		"a rebuilt module":        {recordedAt(0, thisBuild, oldBuild), "", "vfs_read  boot"},
		"another boot, no module": {recordedAt(moved, thisBuild, ""), "", "vfs_read  "},
		"another build":           {recordedAt(0, oldBuild, oldBuild), "", "  "},
		"another build, saved":    {recordedAt(moved, oldBuild, oldBuild), saved, "saved_read nft_do_chain "},
		"perf's cache":            {recordedAt(0, "cac4ed", oldBuild), "", "cached_read  "},
		"no IDs, this boot":       {recordedAt(0, "", ""), "", "vfs_read nft_do_chain boot"},
		"no IDs, another place":   {recordedAt(moved, "", ""), "", "  "},
		"no IDs, another length":  {with(recordedAt(0, "", ""), func(r *Recorded) { r.End += 16 }), "", "  "},
		"no IDs, another release": {with(recordedAt(0, "", ""), func(r *Recorded) { r.Release = "2.0" }), "", "  "},
		"no IDs, another host":    {with(recordedAt(0, "", ""), func(r *Recorded) { r.MayBeThisBoot = false }), "", "  "},
		"no IDs, a newer module":  {with(recordedAt(0, "", ""), func(r *Recorded) { r.Modules[0].IsUnchanged = false }), "", "vfs_read  boot"},
	} {
		warned := false
		k, err := LoadRecorded(Options{Kallsyms: test.kallsyms, root: h.root, Warn: func(string, ...any) { warned = true }}, test.recorded)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		core, _ := k.Lookup(test.recorded.Start + 0x110)
		module, _ := k.Lookup(test.recorded.Modules[0].Start + 0x10)
		if got := core.Name + " " + module.Name + " " + k.BootID(); got != test.want || fmt.Sprint(module.Modules) != "[nf_tables]" || warned != (module.Name == "") {
			t.Errorf("%s: got %q in %v, want %q; warned: %v", name, got, module.Modules, test.want, warned)
		}
	}

	longer := with(recordedAt(0, oldBuild, ""), func(r *Recorded) { r.End += 16 })
	if _, err := LoadRecorded(Options{Kallsyms: saved, root: h.root}, longer); err == nil || !strings.Contains(err.Error(), "another build") {
		t.Errorf("with a list of another length, the error is %v", err)
	}
}

// Newer kernels round their length up to 2 MiB, and older releases of perf do not record it.
func TestRecordedKernelIsToldFromAnotherOfItsLength(t *testing.T) {
	h := hostOfRecordings(t)
	listing := func(shift uint64) string {
		list := "ffffffff81000000 T _text\nffffffff81000700 T _etext\n"
		for at := 0xffffffff81000100 + shift; at < 0xffffffff81000700; at += 0x100 {
			list += fmt.Sprintf("%x t __pfx_f%[2]x\n%[2]x t f%[2]x\n", at-16, at)
		}
		return list
	}
	// The last of these follows a call that ends its function.
	recorded := recordedAt(0, "", "")
	for at := recorded.Start + 0x100; at < recorded.End-0x100; at += 0x100 {
		recorded.Returns = append(recorded.Returns, at+0x35, at+0x75, at+0xf0)
	}
	var warnings string
	load := func(path string) (*Table, error) {
		warnings = ""
		return LoadRecorded(Options{Kallsyms: path, root: h.root, Warn: func(format string, _ ...any) { warnings += format }}, recorded)
	}
	same, shifted := h.write("same", listing(0)), h.write("shifted", listing(0x40))
	if _, err := load(same); err != nil || strings.Contains(warnings, "right only if") {
		t.Errorf("with its own list, the error is %v, and the warnings %q", err, warnings)
	}
	if _, err := load(shifted); err == nil || !strings.Contains(err.Error(), "another build") {
		t.Errorf("with a rebuilt kernel's list, the error is %v", err)
	}
	h.write("proc/kallsyms", listing(0x40))
	if k, err := load(""); err != nil || k.HasSymbols() {
		t.Errorf("the rebuilt kernel that now runs was not passed over; the error is %v", err)
	}
	recorded.End = 0
	if _, err := load(same); err != nil || !strings.Contains(warnings, "right only if") {
		t.Errorf("with no length, the error is %v, and the warnings %q", err, warnings)
	}
}

func TestRecordedKernelAndModuleAreNamedFromTheirFiles(t *testing.T) {
	h := hostOfRecordings(t)
	const function = ".type %s, %%function\n%[1]s: .zero %d\n.size %[1]s, .-%[1]s\n"
	code := h.write("code.s", ".text\n_text:\n_stext:\n"+fmt.Sprintf(function, "first", 0x100)+fmt.Sprintf(function, "second", 0x600)+"_etext:\n")
	vmlinux, module := h.write("vmlinux", ""), h.write(".debug/.build-id/6f/6c6421/elf", "")
	testenv.Run(t, "gcc", "-nostdlib", "-static", "-Wl,-e0,-Ttext=0xffffffff81000000,--build-id=0x0badc0de", "-o", vmlinux, code)
	testenv.Run(t, "gcc", "-nostdlib", "-r", "-Wl,--build-id=0x"+oldBuild, "-o", module, code)

	options := Options{Vmlinux: vmlinux, root: h.root, Warn: t.Logf}
	k, err := LoadRecorded(options, recordedAt(0x200000, "0badc0de", oldBuild))
	if err != nil {
		t.Fatal(err)
	}
	core, _ := k.Lookup(0xffffffff81200010)
	loaded, _ := k.Lookup(0xffffffffc0200110)
	if core.Name != "first" || loaded.Name != "second" || loaded.ModuleBuildID() != oldBuild {
		t.Errorf("got %+v and %+v", core, loaded)
	}
	if _, err := LoadRecorded(options, recordedAt(0, oldBuild, "")); err == nil || !strings.Contains(err.Error(), "another build") {
		t.Errorf("with another build's vmlinux, the error is %v", err)
	}
}
