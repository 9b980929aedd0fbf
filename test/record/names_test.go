package record

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	h "github.com/kprof/kprof/test/harness"
)

// prepared copies a workload to "program" in a folder of its own, and runs a script there.
func prepared(t *testing.T, script string, flags ...string) (dir string) {
	dir = t.TempDir()
	h.Copy(t, h.Workload(t, "cpu.c", flags...), dir+"/program")
	testenv.Run(t, "sh", "-ec", "cd $0; "+script, dir)
	return dir
}

const (
	split      = "objcopy --only-keep-debug program debug; strip program; "
	byBuildID  = `id=$(readelf -n program | awk '/Build ID/ { print $3 }'); at=.build-id/$(echo $id | cut -c1-2); mkdir -p $at; mv debug $at/${id#??}.debug; `
	withInline = fromMain + `inlining;inlined_outer;inlined_inner`
	unnamed    = `^program\+0x\w+;.*;program\+0x\w+;program\+0x\w+$`
)

func TestMiniDebugInfo(t *testing.T) {
	t.Parallel()
	dir := prepared(t, split+`
		nm -D program --format=posix --defined-only | cut -d' ' -f1 | sort >dynamic
		nm debug --format=posix --defined-only | awk '$2 ~ /^[Tt]$/ { print $1 }' | sort >functions
		comm -13 dynamic functions >kept
		objcopy -S --remove-section .comment --keep-symbols=kept debug mini; rm debug
		xz mini
		objcopy --add-section .gnu_debugdata=mini.xz program`, "-g", "-rdynamic")
	h.Record(t, "--", dir+"/program", "split", "0.3").Profile().ExpectMostly(t, fromMain+`split;(seventy|thirty)`, 0.95)
}

func TestStrippedCodeSplitsIntoFunctions(t *testing.T) {
	t.Parallel()
	dir := prepared(t, `nm program | awk '$3 == "seventy" { print $1 }' >address; strip program`, "-rdynamic")
	address, err := os.ReadFile(dir + "/address")
	h.Must(t, err)
	all := h.Record(t, "--", dir+"/program", "split", "0.5").Profile()
	all.ExpectMostly(t, fromMain+`program\+0x\w+;program\+0x\w+`, 0.95)
	all.ExpectMostly(t, `;program\+0x`+strings.TrimLeft(strings.TrimSpace(string(address)), "0")+`$`, 0.55)
}

func TestLinesAndInlinedCalls(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ script, flags string }{
		"DWARF 5":            {":", "-gdwarf-5"},
		"DWARF 4":            {":", "-gdwarf-4"},
		"zlib":               {"objcopy --compress-debug-sections=zlib program", "-g"},
		"zstd":               {"objcopy --compress-debug-sections=zstd program", "-g"},
		"debuglink":          {split + "objcopy --add-gnu-debuglink=debug program", "-g"},
		"debuglink by CRC":   {split + "objcopy --add-gnu-debuglink=debug program", "-g -Wl,--build-id=none"},
		"build ID":           {split + byBuildID, "-g"},
		"supplement":         {split + "cp debug twin; mkdir .dwz; dwz -m .dwz/common -M /usr/lib/debug/.dwz/common debug twin; " + byBuildID, "-g"},
		"link-time compiled": {":", "-g -flto"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := prepared(t, c.script, strings.Fields(c.flags)...)
			all := h.Record(t, "--debug-dir", dir, "--", dir+"/program", "inline", "0.2").Profile()
			all.ExpectMostly(t, withInline, 0.9)
			source, err := os.ReadFile(h.Root() + "/test/workloads/cpu.c")
			h.Must(t, err)
			for _, line := range all.Matching(`inlined_inner$`).Rows[0].Location[0].Line {
				if text := strings.Split(string(source), "\n")[line.Line-1]; !strings.Contains(text, " "+line.Function.Name+"(void)") || filepath.Base(line.Function.Filename) != "cpu.c" {
					t.Errorf("%s is at %s:%d", line.Function.Name, line.Function.Filename, line.Line)
				}
			}
		})
	}
	h.Record(t, "--no-lines", "--", h.Workload(t, "cpu.c", "-g"), "inline", "0.2").Profile().ExpectMostly(t, fromMain+`inlining$`, 0.9)
}

func TestDebugFileOfAnotherBuildIsRefused(t *testing.T) {
	t.Parallel()
	dir := prepared(t, split+"objcopy --add-gnu-debuglink=debug program; cp "+h.Workload(t, "waits.c", "-g")+" debug", "-g")
	run := h.Record(t, "--", dir+"/program", "inline", "0.2")
	run.Profile().ExpectMostly(t, unnamed, 0.9)
	h.ExpectText(t, run.Err.String(), `debug is of another build`)
}

func TestAnotherUsersDebugFileIsRefused(t *testing.T) {
	t.Parallel()
	testenv.NeedRoot(t)
	dir := prepared(t, split+"objcopy --add-gnu-debuglink=debug program; chown 4242 debug", "-g")
	run := h.Record(t, "--", dir+"/program", "inline", "0.2")
	run.Profile().ExpectMostly(t, unnamed, 0.9)
	h.ExpectText(t, run.Err.String(), `debug has another owner`)
}

func TestDebugFileInsideTheTargetsRoot(t *testing.T) {
	t.Parallel()
	dir := prepared(t, split+byBuildID+"mkdir -p usr/lib/debug; mv .build-id usr/lib/debug", "-g", "-static", "-Wl,--build-id")
	h.Record(t, "--", "chroot", dir, "/program", "inline", "0.5").Profile().ExpectMostly(t, withInline, 0.9)
}

func TestDebuginfod(t *testing.T) {
	t.Parallel()
	dir := prepared(t, split+"mkdir served; mv debug served", "-g")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	h.Must(t, err)
	// A network of its own keeps debuginfod, which listens on every address, to loopback.
	script := `ip link set lo up; debuginfod -p 8002 -d :memory: -F $0/served >/dev/null 2>&1 &
		id=$(readelf -n $0/program | awk '/Build ID/ { print $3 }')
		export DEBUGINFOD_URLS=http://127.0.0.1:8002
		for i in $(seq 300); do curl -sf -o /dev/null $DEBUGINFOD_URLS/buildid/$id/debuginfo && break; sleep 0.1; done
		$1 -F 999 -- $0/program inline 0.2; kill $!`
	record := func(p *h.Process, server, cache string) *h.Process {
		p.Env = append(p.Env, "DEBUGINFOD_CACHE_PATH="+dir+cache, "DEBUGINFOD_URLS="+server, "DEBUGINFOD_TIMEOUT=1")
		return p
	}
	for _, tool := range []string{"debuginfod", "ip", "curl"} {
		testenv.Tool(t, tool)
	}
	record(h.Command(t, "unshare", "-n", "sh", "-c", script, dir, h.Record(t).Path), "", "/cache").Profile().ExpectMostly(t, withInline, 0.9)

	// This server never answers: the cache serves, and without it the profile still comes.
	silent := &http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })}
	go silent.Serve(listener) //nolint:errcheck // it ends at Close
	defer silent.Close()
	url := "http://" + listener.Addr().String()
	record(h.Record(t, "--", dir+"/program", "inline", "0.2"), url, "/cache").Profile().ExpectMostly(t, withInline, 0.9)
	run := record(h.Record(t, "--", dir+"/program", "inline", "0.2"), url, "/empty")
	run.Profile().ExpectMostly(t, unnamed, 0.9)
	h.ExpectText(t, run.Err.String(), `debuginfod at \S+ failed: no answer in 1s`)
}

func TestDemangling(t *testing.T) {
	t.Parallel()
	rows := h.Record(t, "--", h.Compile(t, "g++", "names.cc")).Profile().Matching(`;shop::Basket::total$`).Rows
	if len(rows) == 0 || rows[0].Location[0].Line[0].Function.SystemName != "_ZN4shop6BasketIiE5totalEd" {
		t.Errorf("got %v", rows)
	}
}

func TestGoPrograms(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"", "-ldflags=-s", "-buildmode=pie -ldflags=-s"} {
		t.Run(flags, func(t *testing.T) {
			run := h.Record(t, "--", h.Go(t, runtime.GOARCH, "./test/workloads/gowork", strings.Fields(flags)...))
			all := run.Profile()
			all.InUserMode().ExpectShare(t, "complete", all.InUserMode().Complete(), 0.98)
			all.Matching(`main.mix$`).ExpectMostly(t, `^runtime.goexit;runtime.main;main.main;main.compute;main.frameless;main.mix$`, 1)
			if flags != "-ldflags=-s" {
				return
			}
			// The compiler logs the calls that the profile shows to be hot.
			build := h.Command(t, "go", "build", "-o", os.DevNull, "-pgo", run.Dir+"/cpu.pb.gz", "-n", "./test/workloads/gowork")
			build.Dir, build.Env = h.Root(), os.Environ()
			h.ExpectText(t, build.Succeed().Err.String(), `-pgoprofile`)
			h.ExpectText(t, testenv.Run(t, "go", "tool", "preprofile", "-i", run.Dir+"/cpu.pb.gz"), `main.frameless\nmain.mix\n2 \d+\n`)
		})
	}
}

func TestJITMaps(t *testing.T) {
	t.Parallel()
	needX86(t)
	// Each case has a /tmp and PIDs of its own. The process is number 1 there.
	record := func(t *testing.T, prepare, mapPath string) *h.Process {
		script := fmt.Sprintf(`exec 3<$0; mount -t tmpfs none /tmp; cd /tmp; cp /proc/self/fd/3 lives; %s; exec ./lives jit '%s'`, prepare, mapPath)
		return h.Record(t, "--", "unshare", "-m", "-p", "-f", "sh", "-ec", script, h.Workload(t, "lives.c"))
	}
	record(t, ":", "/tmp/perf-1.map").Profile().InUserMode().ExpectMostly(t, `;JS:\*hot loop$`, 0.9)

	const secret = `echo 0 7fffffffffffffff secret >`
	for name, c := range map[string]struct{ prepare, warning string }{
		"FIFO":           {"mkfifo perf-1.map", "not a regular file"},
		"device":         {"mknod perf-1.map c 1 5", "not a regular file"},
		"link":           {secret + "other; ln -s /tmp/other perf-1.map", "a symbolic link"},
		"hard link":      {secret + "other; ln other perf-1.map", "a hard link"},
		"another user's": {secret + "perf-1.map; chown 4242 perf-1.map", "belongs to user 4242"},
		"left over":      {secret + "perf-1.map; touch -d yesterday perf-1.map", "older than the process"},
	} {
		t.Run(name, func(t *testing.T) {
			run := record(t, c.prepare, "")
			run.Profile().InUserMode().ExpectMostly(t, `;\[anon\]\+0x\w+$`, 0.9)
			h.ExpectText(t, run.Err.String(), `/tmp/perf-1.map is not used: .*`+c.warning)
		})
	}
}
