package annotate

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/objfile/debugfile"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab/code"
)

var userMapping = profile.Mapping{File: "/no/such/program", Start: 0x1000, Limit: 0x2000}

// sampled returns a recording with one sample, at the multiplication in hot.
func (b *built) sampled(t testing.TB, multiply string) *recording {
	r := newRecording()
	at, _ := b.at(t, "hot", multiply)
	r.add(1, at)
	return r
}

const hasCode, onlyOffsets = `^100.0% \+0x\w+ i?mul`, `^100.0% \+0x\w+$`

func TestOnlyTheRecordedBuildIsShown(t *testing.T) {
	path, kept := t.TempDir()+"/sample.so", t.TempDir()
	b := compile(t, x86, path)
	r := b.sampled(t, "imul")
	testenv.Run(t, x86+"objcopy", "--only-keep-debug", path, kept+"/sample.debug")
	testenv.Run(t, x86+"objcopy", "--strip-all", path, kept+"/sample.so")
	compile(t, x86, path, "-DSTEP=6")
	with := func(options code.Options) string { return r.text(t, query{name: "hot", code: options}) }

	expect(t, with(code.Options{}), `sample.so is of another build`, onlyOffsets)
	expect(t, with(code.Options{Files: []string{kept + "/sample.debug"}}), `^No code`, onlyOffsets)
	expect(t, with(code.Options{DebugDirs: []string{kept}}), hasCode, `\$0x5,`, `!sample.c`)
	expect(t, with(code.Options{Files: []string{kept + "/sample.debug", kept + "/sample.so"}}), hasCode, `sample.c:6`, `call callee$`)
	expect(t, with(code.Options{Files: []string{"testdata/sample.c"}}), `^error: testdata/sample.c: not an ELF file; give`)

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		name := map[string]string{"executable": "sample.so", "debuginfo": "sample.debug"}[filepath.Base(request.URL.Path)]
		http.ServeFile(w, request, filepath.Join(kept, name))
	}))
	defer server.Close()
	t.Setenv("DEBUGINFOD_URLS", server.URL)
	t.Setenv("DEBUGINFOD_CACHE_PATH", t.TempDir())
	expect(t, with(code.Options{Servers: debugfile.ClientFromEnvironment(func(string) {})}), hasCode, `sample.c:6`)
}

func TestAFileWithNoBuildIDMustBeUnchanged(t *testing.T) {
	path, older := t.TempDir()+"/sample.so", t.TempDir()+"/sample.so"
	compile(t, x86, older, "-Wl,--build-id=none", "-DSTEP=6")
	r := compile(t, x86, path, "-Wl,--build-id=none").sampled(t, "imul")
	expect(t, r.text(t, query{name: "hot"}), hasCode)

	boot := &r.notes.Metadata[0].Value
	*boot += "0"
	expect(t, r.text(t, query{name: "hot"}), `not recorded in this boot`, onlyOffsets)
	*boot = (*boot)[:len(*boot)-1]

	time.Sleep(20 * time.Millisecond) // files are stamped by a coarse clock
	copyFile(t, older, path)
	must(t, os.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0)))
	expect(t, r.text(t, query{name: "hot"}), `has changed since the recording began`, onlyOffsets)
	must(t, os.Remove(path))
	must(t, os.Symlink(older, path))
	expect(t, r.text(t, query{name: "hot"}), `has changed since the recording began`, onlyOffsets)
}

func TestAnotherToolsAddressesAreTheProcesses(t *testing.T) {
	b, r := compile(t, x86, t.TempDir()+"/sample.so"), newRecording()
	b.slide = 0x7f0000000000
	b.mapping.Start, b.mapping.Limit = b.mapping.Start+b.slide, b.mapping.Limit+b.slide
	_, caller := b.at(t, "hot", "call")
	leaf, _ := b.at(t, "callee", "ret")
	caller.address, caller.extent.Size = caller.address-1, 0
	r.add(1, leaf, caller)
	expect(t, r.text(t, query{name: "hot"}), `^100.0% \+0x\w+ call callee$`, `^\+0x0 `)
}

func TestEditedSourceIsLeftOut(t *testing.T) {
	sources := t.TempDir()
	here, err := filepath.Abs("testdata")
	must(t, err)
	r := compile(t, x86, t.TempDir()+"/sample.so", "-fdebug-prefix-map="+here+"="+sources).sampled(t, "imul")
	copyFile(t, "testdata/sample.c", sources+"/sample.c")
	must(t, os.Chtimes(sources+"/sample.c", time.Time{}, time.Now().Add(time.Minute)))
	expect(t, r.text(t, query{name: "hot"}), `sample.c has changed since`, `^; sample.c:18$`)
	expect(t, r.text(t, query{name: "hot", sources: Sources{Dirs: []string{"testdata"}}}), `^; sample.c:18 callee\(\);$`, `!has changed`)
}

func TestVmlinuxOfAnotherBoot(t *testing.T) {
	const linked, slide = 0xffffffff81000000, 0x2a00000
	flags := []string{"-static", "-fno-pie", "-mcmodel=kernel", fmt.Sprintf("-Wl,-Ttext=%#x,-e,hot,--defsym=elsewhere=hot", uint64(linked)), "-Wl,--defsym=_stext=complain"}
	b, other := compile(t, x86, t.TempDir()+"/vmlinux", flags...), compile(t, x86, t.TempDir()+"/vmlinux", append(flags, "-DSTEP=6")...)
	core := &profile.Mapping{File: schema.CoreMapping + "_stext", BuildID: b.mapping.BuildID, Start: linked + slide, Limit: linked + slide + 0x1000}
	b.slide, b.mapping = slide, &profile.Mapping{File: "[ext4]", Start: core.Start, Limit: core.Limit}
	r := b.sampled(t, "imul")
	r.Mapping, r.notes.Modules = append(r.Mapping, core), []schema.Module{{Name: "ext4", Kind: schema.KindBuiltin}}
	r.notes.Metadata[0].Value = "another"

	expect(t, r.text(t, query{name: "hot", code: code.Options{Files: []string{b.path}}}), `^hot \[ext4\]`, `before the kernel patched it`, hasCode, `call callee$`, `sample.c:6`, `# counter$`)
	expect(t, r.text(t, query{name: "hot", code: code.Options{Files: []string{other.path}}}), `another boot.*vmlinux is of another build.*--vmlinux`, onlyOffsets)
}

func moduleRecording(t testing.TB, tools, multiply string) (*built, *recording) {
	b := compile(t, tools, t.TempDir()+"/my-module.ko", "-r", "-fno-pie")
	b.slide, b.mapping = 0xffffffffc0001000, &profile.Mapping{File: "[my_module]", BuildID: b.mapping.BuildID, Start: schema.KernelSpace, Limit: math.MaxUint64}
	r := b.sampled(t, multiply)
	r.notes.Metadata[0].Value, r.notes.Modules = "another", []schema.Module{{Name: "my_module", Kind: schema.KindLoadable}}
	return b, r
}

func TestModuleFiles(t *testing.T) {
	for _, test := range []struct{ tools, multiply, call, packer string }{{x86, "imul", "call", "xz"}, {arm64, "mul", "bl", "gzip"}} {
		b, r := moduleRecording(t, test.tools, test.multiply)
		testenv.Run(t, test.packer, b.path)
		q := query{name: "hot", code: code.Options{ModulesDir: filepath.Dir(b.path)}}
		expect(t, r.text(t, q), hasCode, test.call+` callee$`, test.call+` elsewhere$`, `# counter$`, `sample.c:6`)
		b.mapping.BuildID = "0123456789"
		expect(t, r.text(t, q), `my-module.ko.[gx]z is of another build`, onlyOffsets)
	}
}

// A damaged file may lose code or names, but must not crash kprof.
func FuzzFiles(f *testing.F) {
	module, inModule := moduleRecording(f, x86, "imul")
	library := compile(f, x86, f.TempDir()+"/sample.so", "-Wl,-z,noseparate-code,-z,norelro")
	recordings := []*recording{inModule, library.sampled(f, "imul")}
	var originals [][]byte
	for _, b := range []*built{module, library} {
		data, err := os.ReadFile(b.path)
		must(f, err)
		must(f, os.Remove(b.path))
		originals = append(originals, data)
	}
	path := f.TempDir() + "/fuzzed"
	f.Add([]byte{1, 2, 3})
	f.Fuzz(func(t *testing.T, edits []byte) {
		for i, r := range recordings {
			data := append([]byte(nil), originals[i]...)
			for rest := edits; len(rest) >= 3; rest = rest[3:] {
				data[(int(rest[0])<<8|int(rest[1]))%len(data)] = rest[2]
			}
			must(t, os.WriteFile(path, data, 0o600))
			expect(t, r.text(t, query{name: "hot", code: code.Options{Files: []string{path}}}), `^100.0% |^error: .*/fuzzed: `, "!\x1b")
		}
	})
}
