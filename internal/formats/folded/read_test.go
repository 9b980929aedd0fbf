package folded_test

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/pprof/profile"
	"golang.org/x/text/encoding/unicode"

	"github.com/kprof/kprof/internal/formats/folded"
	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/flame"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

// describe spells each sample as LABELS | FRAMES | VALUES, with a frame's mapping after an @.
func describe(p pprof.Stream) string {
	var lines []string
	for sample := range p.All() {
		var labels, frames []string
		for _, name := range []string{schema.LabelComm, schema.LabelThread, schema.LabelWaker, schema.LabelState} {
			labels = append(labels, sample.Label[name]...)
		}
		for _, name := range slices.Sorted(maps.Keys(sample.NumLabel)) {
			labels = append(labels, fmt.Sprint(name, sample.NumLabel[name][0]))
		}
		for _, location := range slices.Backward(sample.Location) {
			name := location.Line[0].Function.Name
			if location.Mapping != nil && location.Mapping.File != "" {
				name += "@" + strings.Replace(location.Mapping.File, schema.CoreMapping, "k", 1)
			}
			frames = append(frames, name)
		}
		lines = append(lines, fmt.Sprintf("%s|%s|%d", strings.Join(labels, ","), strings.Join(frames, ","), sample.Value))
	}
	return strings.Join(lines, " ")
}

var dialects = map[string]struct{ text, want string }{
	"plain":              {"main;f 3\nmain;g 1\nmain;f 2", "|main,f|[5] |main,g|[1]"},
	"a process":          {"app;main;f 3\nmain;_start;main 1", "app|main,f|[3] main|_start,main|[1]"},
	"no process":         {"_start;main;f 3", "|_start,main,f|[3]"},
	"annotated":          {"dd;write;vfs_write_[k];copy_[i] 2\ndd;vfs_write;f_[i] 1", "dd|write,vfs_write@k,copy@k|[2] dd|vfs_write,f|[1]"},
	"not annotated":      {"dd;write;do_syscall_64;f.isra.0+0x1c 2\ndd;f 1", "dd|write,do_syscall_64@k,f@k|[2] dd|f|[1]"},
	"marks decide":       {"um;do_syscall_64;f 2\num;g_[k] 1", "um|do_syscall_64,f|[2] um|g@k|[1]"},
	"IDs":                {"a-b-12/13;f 2\nc-?/7;g 1", "a-b,pid12,tid13|f|[2] c,tid7|g|[1]"},
	"no IDs":             {"worker-1;_start 2", "worker-1|_start|[2]"},
	"bcc":                {"dd;write;-;vfs_write 2\nswapper/0;-;idle 1", "dd|write,vfs_write@k|[2] swapper/0|idle@k|[1]"},
	"bcc's wakers":       {"cat;read;-;schedule;--;wake;pipe_write;-;write;dd 9", "cat,dd|read,schedule@k,[woken by],write,pipe_write@k,wake@k|[9]"},
	"a waker's marks":    {"cat;schedule_[k];wake_[w];write_[w] 9", "cat|schedule@k,[woken by],write,wake|[9]"},
	"async-profiler":     {"[GC 1 tid=7];java/lang/Thread.run_[j];write;sys_[k] 4", "GC 1,tid7|java/lang/Thread.run@[anon],write,sys@k|[4]"},
	"py-spy":             {"process 5:\"/bin/python3 a.py\";thread (6): Main;<module> (a.py:1);f (a.py:2) 4\n 2", "python3,Main,pid5,tid6|<module>@[python],f@[python]|[4] ||[2]"},
	"DTrace":             {"libc.so.1`_start;a.out`main 4", "|_start@libc.so.1,main@a.out|[4]"},
	"kprof":              {"a;f;a:b`g_[k];[writeback];h_[k];[woken by];i;[sleeping] 4", "a,sleeping|f,g@[a] [b],[writeback],h@k,[woken by],i|[4000]"},
	"two counts":         {"main;f 3 4\nmain;g 1 0", "|main,f|[4]"},
	"an old fraction":    {"main;f 1.5 4", "|main,f|[4000]"},
	"a number in a name": {"main;job 3 4\nmain;g 1", "|main,job 3|[4] |main,g|[1]"},
	"fractions":          {"main;f 1.5\nmain;g 2e0\nmain;h .0004\nmain;i .0004", "|main,f|[1500] |main,g|[2000] |main,i|[1]"},
	"no real fraction":   {"main;f 2.0", "|main,f|[2]"},
	"a large count":      {"main;f 9007199254740993", "|main,f|[9007199254740993]"},
	"semicolons":         {`main;La/B;::c;<[u8; 4] as T>::f;a\x3bb;;[x] 1`, "|main,La/B;::c,<[u8; 4] as T>::f,a;b,[x]|[1]"},
	"comments":           {"# made in 2026\n\n#x\nmain;operator new(int, int)\t 1 \n", "|main,operator new(int, int)|[1]"},
}

func TestDialects(t *testing.T) {
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	for name, test := range dialects {
		wide, _ := utf16.String(strings.ReplaceAll(test.text, "\n", "\r\n"))
		for _, text := range []string{test.text, "\ufeff" + strings.ReplaceAll(test.text, "\n", "\r"), wide} {
			p, err := folded.Read(strings.NewReader(text), folded.Options{})
			if err != nil || !folded.Is([]byte(text)) {
				t.Fatalf("%s: %q: %v", name, text, err)
			}
			if got := describe(p); got != test.want {
				t.Errorf("%s: got %s, want %s", name, got, test.want)
			}
		}
	}
}

func TestBadText(t *testing.T) {
	for text, want := range map[string]string{
		"# only this\n":                    "no stacks",
		"a;b 1\na;c 1,234\n":               `line 2 ends in "1,234"`,
		"a;b -3\n":                         "not a count",
		"a;b 1e300\n":                      "not a count",
		"a 2e18\nb 2e18\n":                 "too large",
		"dd 1 cpu-clock:\n\tffff f (k)\n":  "perf script",
		strings.Repeat("a", 17<<20) + " 1": "line 1 is longer",
	} {
		if _, err := folded.Read(strings.NewReader(text), folded.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
	p, err := folded.Read(strings.NewReader("Tracing...\na;b 1\na;c 2\na;cut"), folded.Options{})
	if err != nil || !strings.Contains(strings.Join(p.Comments, "\n"), "left out: 2, of which the first is line 1") {
		t.Errorf("got %v, %+v", err, p.Profile)
	}
}

func fold(t *testing.T, set *stacks.Set, value stacks.Value) []byte {
	t.Helper()
	var out bytes.Buffer
	graph, err := flame.New(set, "", value)
	if err == nil {
		err = graph.WriteFolded(&out)
	}
	if err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func shares(set *stacks.Set, name stacks.Value, by stacks.By) map[string]string {
	value, _ := set.Choose(name)
	rows := map[string]string{}
	for _, row := range set.Tally(value, by.Grouping()) {
		if value.Of(row.Total) > 0 {
			rows[row.Name] = fmt.Sprintf("%.4f %.4f", set.Share(value, row.Self), set.Share(value, row.Total))
		}
	}
	return rows
}

func TestRoundTrip(t *testing.T) {
	disguised := stackstest.Profile(stackstest.Stack("main f_[k]", 1), stackstest.Stack("main lib`a`b_[w]", 2), stackstest.Stack("main ext4`f", 2))
	disguised.Sample[0].Label[schema.LabelComm] = []string{"# x"}
	for _, test := range []struct {
		p      *profile.Profile
		values string
	}{
		{stackstest.Profile(stackstest.Mixed()...), "cpu off-cpu wall"},
		{stackstest.Caused(), "cpu off-cpu wall waits samples"},
		{stackstest.Events(), "locks lock_waits allocs alloc_objects func:vfs_read"},
		{stackstest.Profile(stackstest.HostileRows()...), "cpu"},
		{disguised, "cpu"},
	} {
		set := stackstest.Sum(t, test.p)
		for name := range strings.FieldsSeq(test.values) {
			value := stacks.Value(name)
			text := fold(t, set, value)
			p, err := folded.Read(bytes.NewReader(text), folded.Options{Value: name})
			if err != nil {
				t.Fatal(err)
			}
			again := stackstest.Sum(t, p.Collect())
			if diff := cmp.Diff(string(text), string(fold(t, again, value))); diff != "" {
				t.Errorf("%s: %s", name, diff)
			}
			for _, by := range []stacks.By{stacks.ByModule, stacks.ByProcess, stacks.ByFunction} {
				if diff := cmp.Diff(shares(set, value, by), shares(again, value, by)); diff != "" {
					t.Errorf("%s by %s: %s", name, by, diff)
				}
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, test := range dialects {
		f.Add([]byte(test.text), "", false)
	}
	f.Fuzz(func(t *testing.T, data []byte, value string, old bool) {
		p, err := folded.Read(bytes.NewReader(data), folded.Options{Value: value, Old: old})
		if err != nil {
			return
		}
		if _, err := pprof.Decode(bytes.NewReader(p.Pack())); err != nil {
			t.Fatal(err)
		}
		graph, err := flame.New(stackstest.Sum(t, p.Collect()), "", "")
		if err != nil || graph.WriteFolded(io.Discard) != nil {
			t.Fatal(err)
		}
	})
}

// BenchmarkRead reads 100,000 distinct stacks of 30 frames.
func BenchmarkRead(b *testing.B) {
	var text bytes.Buffer
	for i := range 100_000 {
		text.WriteString("app;_start")
		for depth := range 30 {
			fmt.Fprintf(&text, ";function_%d_%d", depth, i>>(30-depth)%1000+i%997*(depth/28)+i/997*(depth/29)*1000)
		}
		text.WriteString(" 1\n")
	}
	b.SetBytes(int64(text.Len()))
	for b.Loop() {
		if _, err := folded.Read(bytes.NewReader(text.Bytes()), folded.Options{}); err != nil {
			b.Fatal(err)
		}
	}
}
