package main

import (
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/kprof/kprof/internal/symtab/kernel/srcindex"
)

func TestReadRelease(t *testing.T) {
	tree := fstest.MapFS{}
	for name, text := range map[string]string{
		"include/linux/seq.h": `
#define DEFINE_SHOW(name) \
static int name ## _open(void) { return 0; }
#define PASTE(a, b) a ## b
#define JOIN(a, b) PASTE(a, b)
static inline int list_add(void) { return 0; }`,
		"include/trace/events/foo.h": `
#define FOO_EVENT(name) DEFINE_EVENT(foo_class, name, TP_PROTO(int x))
DECLARE_EVENT_CLASS(foo_class, TP_PROTO(int x), TP_fast_assign({ x; }));
FOO_EVENT(foo_sync);`,
		"fs/foo/Makefile": "obj-y += core.o\nobj-$(CONFIG_FOO) += foo.o\nfoo-y := main.o fast.o\n",
		"fs/foo/core.c": `
#include <trace/events/foo.h>
#include "core_test.c"
struct thing { int (*op)(void); };
static const struct thing things[] = { ITEM(1), { "}" } };
int declared(void);
/* int commented(void) { } */
static int list_add(void) { return 1; }
#ifdef CONFIG_A
static void *locked(int a) __acquires(lock) {
#else
static void *locked(long a) {
#endif
	if (a) { return "{"; }
}
#ifdef MODULE
int only_loadable(void) { }
#endif
SYSCALL_DEFINE1(foo, int, x) { }`,
		"fs/foo/core_test.c": `MODULE_LICENSE("GPL");`,
		"fs/foo/main.c": `
#define CREATE_TRACE_POINTS
#include <trace/events/foo.h>
#define BITS b64
#define NAME(x) JOIN(BITS, _##x)
#include "part.c"
DEFINE_SHOW(stats);`,
		"fs/foo/part.c":   "static int NAME(walk)(int x) { }\nMODULE_LICENSE(\"GPL\");\nMODULE_DESCRIPTION(\"The foo \" \"driver\");",
		"fs/foo/fast.S":   "SYM_FUNC_START(foo_copy)\n",
		"fs/foo/mktool.c": "int main(void) { }",
		"arch/vax/boot.c": "int other(void) { }",
	} {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	got, err := readRelease(tree, "1.0")
	if err != nil {
		t.Fatal(err)
	}
	foo := []string{"fs/foo/foo"}
	want := srcindex.Release{
		Version: "1.0",
		Files: map[string]srcindex.SourceFile{
			"fs/foo/core.c": {Functions: []string{"locked", srcindex.SystemCallKey("foo")}, Objects: []string{"fs/foo/core"}, LinkOrder: 1},
			"fs/foo/fast.S": {Functions: []string{"foo_copy"}, Objects: foo, LinkOrder: 2},
			"fs/foo/main.c": {
				Functions: []string{srcindex.TracepointKey("foo_class"), srcindex.TracepointKey("foo_sync"), "b64_walk", "stats_open"},
				Objects:   foo, LinkOrder: 2,
			},
		},
		Modules: map[string]string{"fs/foo/foo": "The foo driver"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
