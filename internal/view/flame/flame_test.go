package flame

import (
	"encoding/xml"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

func graphOf(t testing.TB, rows []stackstest.Row, module string, value stacks.Value) *Graph {
	t.Helper()
	g, err := New(stackstest.Sum(t, stackstest.Profile(rows...)), module, value)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func written(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var out strings.Builder
	if err := write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestFolded(t *testing.T) {
	const sync = "app;main;commit;fsync;vfs_fsync_[k];ext4`ext4_sync_file_[k];"
	for value, want := range map[stacks.Value]string{
		stacks.CPU:    sync + "ext4`ext4_writepages_[k];memcpy_[k] 25\n" + sync + "jbd2`jbd2_journal_stop_[k] 15\n",
		stacks.OffCPU: sync + "jbd2`jbd2_log_wait_commit_[k];schedule_[k];__schedule_[k];[uninterruptible] 3000000\n",
	} {
		if diff := cmp.Diff(want, written(t, graphOf(t, stackstest.Mixed(), "ext4", value).WriteFolded)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", value, diff)
		}
	}
}

func TestEventsHaveTrueUnits(t *testing.T) {
	const mmap = "app;main;grow;mmap;vm_mmap_pgoff_[k]"
	for value, want := range map[stacks.Value]struct{ folded, svg []string }{
		"locks": {
			[]string{mmap + " 100000\n", mmap + ";[held by];main;guard;mprotect;do_mprotect_pkey_[k] 600000\n"},
			[]string{"[mmap_lock]: 700 ms of lock wait time, 70.0%", "do_mprotect_pkey [vmlinux]: 600 ms", "This frame is the holder's", "the holder's stack"},
		},
		"allocs":        {[]string{"ext4`ext4_alloc_inode_[k] 3145728\n"}, []string{"[ext4_inode_cache]: 3.00 MiB", "Large allocations are not seen."}},
		"alloc_objects": {[]string{"ext4`ext4_alloc_inode_[k] 3072\n"}, []string{"3,072 allocated objects"}},
		"func:vfs_read": {[]string{"ksys_read_[k];vfs_read_[k] 9000\n"}, []string{"ksys_read [vmlinux]: 9,000 vfs_read, 90.0%"}},
	} {
		g, err := New(stackstest.Sum(t, stackstest.Events()), "", value)
		if err != nil {
			t.Fatal(err)
		}
		_, svg := readSVG(t, written(t, g.WriteSVG))
		for got, parts := range map[string][]string{written(t, g.WriteFolded): want.folded, svg: want.svg} {
			for _, part := range parts {
				if !strings.Contains(got, part) || strings.Contains(got, "compute") {
					t.Errorf("%s: want %q and no CPU time in\n%s", value, part, got)
				}
			}
		}
	}
}

func TestFoldedNamesStayNames(t *testing.T) {
	for _, name := range stackstest.Hostile {
		line := written(t, graphOf(t, []stackstest.Row{{Frames: []string{name}, Process: name, Samples: 7}}, "", "").WriteFolded)
		stack, ok := strings.CutSuffix(line, " 7\n")
		if !ok || strings.Count(stack, ";") != 1 || text.Printable(stack) != stack || regexp.MustCompile(`\s[\d.]+\s*$`).MatchString(stack) {
			t.Errorf("%q gave %q", name, line)
		}
	}
}

// readSVG parses strictly, and returns the names of the elements and all the text.
func readSVG(t *testing.T, svg string) (elements []string, content string) {
	t.Helper()
	for decoder := xml.NewDecoder(strings.NewReader(svg)); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			slices.Sort(elements)
			return slices.Compact(elements), content
		} else if err != nil {
			t.Fatal(err)
		}
		switch token := token.(type) {
		case xml.StartElement:
			elements = append(elements, token.Name.Local)
		case xml.CharData:
			content += string(token) + "\n"
		}
	}
}

func TestSVGNamesStayText(t *testing.T) {
	elements, content := readSVG(t, written(t, graphOf(t, stackstest.HostileRows(), "", "").WriteSVG))
	if want := []string{"defs", "g", "pattern", "rect", "svg", "text", "title"}; !slices.Equal(elements, want) {
		t.Errorf("elements are %q, want %q", elements, want)
	}
	for _, name := range stackstest.Hostile {
		if !strings.Contains(content, text.Printable(name)) {
			t.Errorf("%q is missing", name)
		}
	}
}

func TestSVG(t *testing.T) {
	for value, wants := range map[stacks.Value][]string{
		stacks.CPU:  {"testhost", "ext4 (built-in) 25.0% self, 40.0% total", "nf_tables (loadable)", "memcpy [vmlinux]: 250 ms of CPU time, 25.0%"},
		stacks.Wall: {"waiting\n", "ext4_sync_file [ext4]: 3.45 s of wall time, 69.0%"},
	} {
		svg := written(t, graphOf(t, stackstest.Mixed(), "", value).WriteSVG)
		_, content := readSVG(t, svg)
		for _, want := range wants {
			if !strings.Contains(content, want) {
				t.Errorf("%s: %q is missing", value, want)
			}
		}
		if hatched := strings.Contains(svg, "url(#waiting)"); hatched != (value == stacks.Wall) {
			t.Errorf("%s: hatched is %v", value, hatched)
		}
	}
	if empty := written(t, graphOf(t, nil, "", "").WriteSVG); strings.Contains(empty, "NaN") {
		t.Errorf("an empty profile gives %s", empty)
	}
}

func TestSplitStaysInItsFolder(t *testing.T) {
	var rows []stackstest.Row
	for _, module := range []string{"../out", "index", "a/b", "a.b", "x:y"} {
		rows = append(rows, stackstest.Stack(module+"`f", 1))
	}
	dir := t.TempDir()
	if _, err := graphOf(t, rows, "", "").Split(dir); err != nil {
		t.Fatal(err)
	}
	got := namesIn(dir)
	if want := []string{"___out.html", "a_b.2.html", "a_b.html", "index.2.html", "index.html", "x.html", "y.html"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSplitRemovesOnlyItsOwnPages(t *testing.T) {
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	earlier := graphOf(t, []stackstest.Row{stackstest.Stack("xfs`f a.b`g a/b`h nfs`i", 1)}, "", "")
	_, err := earlier.Split(dir)
	err = errors.Join(err,
		os.Rename(in("nfs.html"), in("nfs-before.html")), os.Symlink("nfs-before.html", in("nfs.html")), os.Mkdir(in("folder.html"), 0o755),
		os.WriteFile(in("notes.html"), []byte("<title>Stacks through notes · kprof</title>"), 0o600),
		os.WriteFile(in("jbd2.html"), []byte(written(t, graphOf(t, stackstest.Mixed(), "jbd2", "").WriteHTML)), 0o600),
		// The first release put a page's metadata before its index.
		os.WriteFile(in("btrfs.html"), []byte(dataElement+`{"title":"Stacks through btrfs","metadata":[["host"]],"index":"index.html","value":"cpu"`), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := graphOf(t, []stackstest.Row{stackstest.Stack("ext4`f", 1)}, "", "").Split(dir); err != nil {
		t.Fatal(err)
	}
	if got, want := namesIn(dir), []string{"ext4.html", "folder.html", "index.html", "jbd2.html", "nfs-before.html", "nfs.html", "notes.html"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func namesIn(dir string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// BenchmarkWrite writes a profile of 100,000 distinct stacks.
func BenchmarkWrite(b *testing.B) {
	p := stackstest.Profile(stackstest.Random(rand.New(rand.NewPCG(1, 0)), 100_000, 64)...)
	for name, write := range map[string]func(io.Writer) error{
		"html":   func(w io.Writer) error { return WriteHTML(w, p) },
		"svg":    func(w io.Writer) error { return WriteSVG(w, p) },
		"folded": func(w io.Writer) error { return WriteFolded(w, p) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := write(io.Discard); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
