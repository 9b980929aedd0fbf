package modules

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
	"github.com/kprof/kprof/internal/symtab/kernel/srcindex"
)

// testIndex has two releases. In the second, net/unix is no longer a module.
func testIndex(t *testing.T) *srcindex.Index {
	file := func(order int, objects, functions string) srcindex.SourceFile {
		return srcindex.SourceFile{LinkOrder: order, Objects: strings.Fields(objects), Functions: strings.Fields(functions)}
	}
	files := map[string]srcindex.SourceFile{
		"fs/open.c":           file(1, "fs/open", "vfs_open vfs_close init_once"),
		"fs/dax.c":            file(2, "fs/dax", "dax_fault dax_read"),
		"fs/foo/inode.c":      file(1, "fs/foo/foo", "foo_get foo_put init_once"),
		"fs/foo/super.c":      file(1, "fs/foo/foo", "foo_mount "+srcindex.TracepointKey("foo_sync")),
		"fs/nls/nls_z.c":      file(1, "fs/nls/nls_z", "uni2char init_z"),
		"fs/nls/nls_a.c":      file(2, "fs/nls/nls_a", "uni2char init_a"),
		"lib/string.c":        file(1, "lib/string", "strlen strcmp"),
		"drivers/nic/main.c":  file(1, "drivers/nic/nic", "nic_probe nic_open"),
		"drivers/nic/vf.c":    file(2, "drivers/nic/nic-vf", "vf_probe vf_open"),
		"drivers/nic/share.c": file(1, "drivers/nic/nic drivers/nic/nic-vf", "nic_send nic_poll"),
		"drivers/far/far.c":   file(1, "drivers/far/far", "chance"),
		"net/unix/unix.c":     file(1, "net/unix/unix", "unix_send unix_bind"),
		"kernel/sys.c":        file(1, "kernel/sys", srcindex.SystemCallKey("getpid")+" uname"),
	}
	modules := map[string]string{
		"fs/foo/foo": "The foo file system", "fs/nls/nls_a": "", "fs/nls/nls_z": "", "drivers/nic/nic": "", "drivers/nic/nic-vf": "", "drivers/far/far": "",
	}
	old := srcindex.Release{Version: "1", Files: maps.Clone(files), Modules: maps.Clone(modules)}
	old.Files["mm/slab.c"], old.Modules["net/unix/unix"] = file(1, "mm/slab", "old_alloc old_free"), ""
	files["mm/slub.c"] = file(1, "mm/slub", "new_alloc new_free")
	data, err := srcindex.Encode([]srcindex.Release{old, {Version: "2", Files: files, Modules: modules}})
	if err != nil {
		t.Fatal(err)
	}
	return srcindex.Open(data)
}

func layOut(t *testing.T, names []string) kallsyms.Table {
	var text strings.Builder
	for i, name := range append(names, "_etext") {
		fmt.Fprintf(&text, "ffffffff81%06x t %s\n", i*0x100, name)
	}
	functions, _ := mustParse(t, text.String()).Functions()
	return functions
}

func TestInfer(t *testing.T) {
	index := testIndex(t)
	// Each kernel is its functions in order, each with the modules that it should get.
	for name, c := range map[string]struct{ builtin, kernel string }{
		"a common name takes its run's file":   {"", "vfs_open init_once vfs_close foo_get=foo init_once=foo foo_put=foo"},
		"new names inside a module":            {"", "foo_get=foo new=foo __traceiter_foo_sync=foo foo_mount.isra.0=foo"},
		"new names at an edge":                 {"", "vfs_open vfs_new unknown foo_new=foo foo_get=foo"},
		"a name that matches by chance":        {"", "vfs_open vfs_close chance strlen strcmp"},
		"a cold part follows its function":     {"", "uname new.cold=foo vfs_open foo_get=foo new=foo foo_put=foo"},
		"equal names, in the Makefile's order": {"", "uni2char=nls_z uni2char=nls_a uname __x64_sys_getpid init_z=nls_z init_a=nls_a"},
		"shared code":                          {"", "nic_send=nic+nic_vf nic_probe=nic vf_probe=nic_vf"},
		"shared code with one user":            {"", "nic_send=nic nic_probe=nic"},
		"the older release":                    {"", "old_alloc old_free unix_send=unix"},
		"the newer release":                    {"", "new_alloc new_free unix_send"},
		"between releases that disagree":       {"", "old_alloc old_free new_alloc unix_send"},
		"modules.builtin decides":              {"net/unix/unix", "new_alloc new_free foo_get foo_put unix_send=unix"},
		"a base name is not a module":          {"drivers/dax/dax", "dax_fault dax_read"},
		"a module that has moved":              {"fs/new/foo", "vfs_open foo_get=foo foo_put=foo"},
	} {
		var names, want, builtin []string
		for function := range strings.FieldsSeq(c.kernel) {
			function, modules, _ := strings.Cut(function, "=")
			names, want = append(names, function), append(want, modules)
		}
		if c.builtin != "" {
			builtin = []string{c.builtin}
		}
		functions := layOut(t, names)
		m := Infer(index, functions, builtin).Map()
		for i, f := range functions {
			if got := strings.Join(m.At(f.Addr), "+"); got != want[i] {
				t.Errorf("%s: %s is in %q, want %q", name, f.Name, got, want[i])
			}
		}
	}
}

func TestOrigins(t *testing.T) {
	index := testIndex(t)
	functions := layOut(t, strings.Fields("uname __x64_sys_getpid unknown foo_get new foo_mount strlen strcmp"))
	inference := Infer(index, functions, nil)
	for i, want := range map[int]Origin{
		1: {"kernel/sys.c", "kernel", false}, 2: {}, 3: {"fs/foo/inode.c", "fs/foo", false}, 4: {"", "fs/foo", false}, 6: {"lib/string.c", "lib", true},
	} {
		if got := inference.Origin(functions[i].Addr); got != want {
			t.Errorf("%s: got %v, want %v", functions[i].Name, got, want)
		}
	}
	for _, c := range []struct{ got, want Origin }{
		{OriginOf("arch/x86/lib/memcpy_64.S"), Origin{"arch/x86/lib/memcpy_64.S", "arch/x86", true}},
		{OriginOf("drivers/net/ethernet/lib/x.c"), Origin{"drivers/net/ethernet/lib/x.c", "drivers/net", false}},
		{FindLoadable(index, "foo", false).Origin("init_once"), Origin{"fs/foo/inode.c", "fs/foo", false}},
		{FindLoadable(index, "nic_vf", false).Origin("vfs_open"), Origin{"", "drivers/nic", false}},
		{FindLoadable(index, "foo", true).Origin("foo_get"), Origin{"", "foo", false}},
		{FindLoadable(index, "zfs", false).Origin("strlen"), Origin{"", "zfs", false}},
	} {
		if c.got != c.want {
			t.Errorf("got %v, want %v", c.got, c.want)
		}
	}
	if got := Describe(index, "foo"); got != "The foo file system" {
		t.Errorf("foo is described as %q", got)
	}
}
