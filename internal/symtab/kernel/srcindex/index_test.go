package srcindex

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestEveryDefinitionIsFound(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	releases := make([]Release, MaxReleases)
	for i := range releases {
		releases[i].Files = map[string]SourceFile{}
		for range 200 {
			var file SourceFile
			for range 20 {
				file.Functions = append(file.Functions, fmt.Sprint("f", random.IntN(10000)))
			}
			releases[i].Files[fmt.Sprintf("d%d/f%d.c", random.IntN(15), random.IntN(30))] = file
		}
	}
	data, err := Encode(releases)
	if err != nil {
		t.Fatal(err)
	}
	if again, _ := Encode(releases); again != data {
		t.Error("the same releases gave other bytes")
	}
	index := Open(data)
	for i, release := range releases {
		for name, file := range release.Files {
			id := index.FindFile(name)
			if index.Path(id) != name {
				t.Fatalf("%s is found as %s", name, index.Path(id))
			}
			for _, function := range file.Functions {
				if !slices.ContainsFunc(index.AppendDefinitions(nil, function+".cold"), func(d Definition) bool { return d.File == id && d.Releases.Has(i) }) {
					t.Fatalf("%s is not in %s of release %d", function, name, i)
				}
			}
		}
	}
}

func TestEmbedded(t *testing.T) {
	if len(embedded) > 6_000_000 {
		t.Errorf("the index has grown to %d bytes", len(embedded))
	}
	index := Embedded()
	for symbol, want := range map[string]string{
		"vfs_read": "fs/read_write.c", "__arm64_sys_openat": "fs/open.c", "mb_find_extent": "fs/ext4/mballoc.c",
		"perf_trace_jbd2_commit": "fs/jbd2/journal.c", "entry_SYSCALL_64": "arch/x86/entry/entry_64.S",
	} {
		if !slices.Contains(index.AppendDefinitions(nil, symbol), Definition{index.FindFile(want), 1<<len(index.Releases()) - 1}) {
			t.Errorf("%s is not in %s in all of %q", symbol, want, index.Releases())
		}
	}
}
