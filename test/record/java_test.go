package record

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/test/harness"
)

// javaFrames lists a row's Java frames, leaf first, as "method(file:line)". Native methods have no line, and stubs no file.
func javaFrames(row harness.Stack) (frames []string) {
	for _, location := range row.Location {
		if location.Mapping == nil || location.Mapping.File != schema.MappingJava {
			continue
		}
		for _, line := range location.Line {
			frames = append(frames, fmt.Sprintf("%s(%s:%d)", line.Function.Name, line.Function.Filename, line.Line))
		}
	}
	return frames
}

func TestJavaMethodsAndLinesLieBeneathExt4(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile(filepath.Join(harness.Root(), "test/workloads/java/Writer.java"))
	harness.Must(t, err)
	var want []string
	for _, method := range []string{"append", "save", "main"} {
		before, _, _ := strings.Cut(string(text), "// "+method+"\n")
		want = append(want, fmt.Sprintf("shop.Writer.%s(Writer.java:%d)", method, 1+strings.Count(before, "\n")))
	}

	// It runs in a PID namespace of its own, as in a container.
	path := filepath.Join(harness.Mount(t, "ext4", "noauto_da_alloc"), "data")
	folder, err := os.Open(filepath.Dir(path))
	harness.Must(t, err)
	defer folder.Close()
	java := harness.Command(t, "unshare", "--pid", "--fork", "--mount-proc", "java", "-cp", harness.JavaClasses(t), "shop.Writer", "/proc/self/fd/3/data")
	java.Env, java.ExtraFiles = []string{"PATH=" + os.Getenv("PATH")}, []*os.File{folder}
	java.Begin()
	harness.Eventually(t, "Java to start", func() bool { return java.Out.String() != "" })
	child, err := os.ReadFile("/proc/" + java.PID() + "/task/" + java.PID() + "/children")
	harness.Must(t, err)

	all := harness.Record(t, "-d", "1", "-p", strings.TrimSpace(string(child))).Profile()
	writes := all.Matching(`ext4_\w+_write_iter`).Complete()
	all.Matching(`ext4_\w+_write_iter`).ExpectShare(t, "the program's lines", writes.Filter(func(row harness.Stack) bool {
		frames := javaFrames(row)
		return len(frames) > len(want) && slices.Equal(frames[len(frames)-len(want):], want)
	}), 0.97)
	all.Matching("ext4_").ExpectMostly(t, `JavaMain;.*;shop\.Writer\.main;shop\.Writer\.save;.*java\.io\.File`, 0.97)
}

func TestJavaFramesAgreeWithJstack(t *testing.T) {
	t.Parallel()
	// The first flag has methods compiled before the program goes on, and the second keeps them in jstack's list.
	java := harness.Java(t, "-Xbatch", "-XX:+UnlockDiagnosticVMOptions", "-XX:+ShowHiddenFrames", "shop.Parked")
	waits := harness.Record(t, "--off-cpu", "-d", "0.3", "-o", "cpu.pb.gz", "-p", java.PID()).Profile()
	var got []string
	for _, row := range waits.Complete().Rows {
		frames := slices.DeleteFunc(javaFrames(row), func(frame string) bool { return !strings.Contains(frame, ".") })
		got = append(got, regexp.MustCompile(`\([^()]*:0\)`).ReplaceAllString(strings.Join(frames, " "), ""))
	}

	compared := 0
	frame := regexp.MustCompile(`\tat (.*)\((?:.*/)?(.*)\)`)
	for thread := range strings.SplitSeq(harness.Command(t, "jstack", java.PID()).Succeed().Out.String(), "\n\n") {
		if !strings.HasPrefix(thread, `"parked-`) && !strings.HasPrefix(thread, `"Finalizer`) {
			continue
		}
		var want []string
		for _, match := range frame.FindAllStringSubmatch(thread, -1) {
			name := regexp.MustCompile(`/(0x)?[0-9a-f]+`).ReplaceAllString(match[1], "")
			if strings.Contains(match[2], ":") {
				name += "(" + match[2] + ")"
			}
			want = append(want, name)
		}
		if compared++; !slices.Contains(got, strings.Join(want, " ")) {
			t.Errorf("no stack is\n%s\namong\n%s", strings.Join(want, " "), strings.Join(got, "\n"))
		}
	}
	if compared != 6 {
		t.Errorf("jstack showed %d threads, want 6", compared)
	}
}

func TestUnloadedJavaCodeKeepsNoName(t *testing.T) {
	t.Parallel()
	java := harness.Java(t, "-XX:+UseSerialGC", "shop.Reloader")
	turns := harness.Record(t, "-d", "1.5", "-p", java.PID()).Profile().Matching(`\$Turn\d+\.`)
	names := map[string]bool{}
	turns.Filter(func(row harness.Stack) bool {
		names[row.Tag(schema.LabelThread)] = true
		return !strings.Contains(row.Path, "$"+row.Tag(schema.LabelThread)+".")
	}).ExpectNone(t, "methods of another class than the one that ran")
	if len(names) < 3 {
		t.Errorf("only the classes %v were seen", names)
	}
}

func TestJavaWebServerHasCompleteStacks(t *testing.T) {
	t.Parallel()
	java := harness.Java(t, "shop.Server")
	harness.Browse(t, strings.TrimSpace(java.Out.String()))
	all := harness.Record(t, "-d", "2", "-p", java.PID()).Profile()
	// The benchmark holds a warm server to 99%. This one is starting, and has few samples.
	all.ExpectShare(t, "complete stacks", all.Complete(), 0.97)
	all.Complete().Matching(`shop\.Server\.answer`).ExpectMostly(t, `java\.lang\.Thread\.run;.*ThreadPoolExecutor\.runWorker;.*Filter\$Chain\.doFilter;.*shop\.Server\.answer`, 1)

	plain := harness.Record(t, "--no-runtimes", "-d", "0.2", "-p", java.PID()).Profile()
	plain.Matching(`java\.lang\.`).ExpectNone(t, "Java methods with --no-runtimes")
}

func TestJavaStacksSkipNoCaller(t *testing.T) {
	t.Parallel()
	// Two methods stay interpreted, so their frame pointers are left over in the compiled code that they call.
	java := harness.Java(t, "-XX:-Inline", "-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,shop.Chain::a", "-XX:CompileCommand=exclude,shop.Chain::d", "shop.Chain")
	all := harness.Record(t, "-F", "4999", "-d", "1", "-p", java.PID()).Profile().Matching(`shop\.Chain`)
	all.ExpectMostly(t, `JavaMain;.*;shop\.Chain\.main`, 0.9)
	method := regexp.MustCompile(`shop\.Chain[$\w]*\.(\w+)`)
	all.Filter(func(row harness.Stack) bool {
		var calls string
		for _, match := range method.FindAllStringSubmatch(row.Path, -1) {
			calls += match[1]
		}
		return !strings.Contains("mainabcdef", calls)
	}).ExpectNone(t, "calls that were never made")
}
