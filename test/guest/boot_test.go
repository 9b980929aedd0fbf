//go:build guest

// Package guest tests kprof on Debian's kernels under QEMU, where it may change sysctls, CPUs and modules.
package guest

import (
	"archive/tar"
	"context"
	"encoding/base64"
	"errors"
	"flag"
	"io"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/test/harness"
)

var patience = flag.Duration("patience", 8*time.Minute, "how long a guest may run")

func TestMain(m *testing.M) { harness.Main(m) }

type kernel struct {
	name, suite, arch string
	// Newer releases have the image and the modules in two packages.
	image, modules string
	// options is added to the kernel's command line.
	options string
}

var kernels = []kernel{
	{"5.10", "bullseye", "amd64", `linux-image-5\.10\.0-[0-9]+-cloud-amd64-unsigned`, "", ""},
	{"6.1", "bookworm", "amd64", `linux-image-6\.1\.0-[0-9]+-cloud-amd64-unsigned`, "", ""},
	{"6.12", "bookworm-security", "amd64", `linux-image-6\.12\..*-cloud-amd64-unsigned`, "", ""},
	{"newest", "trixie-backports", "amd64", `linux-binary-unsigned-.*-cloud-amd64`, `linux-modules-.*-cloud-amd64`, "preempt=full"},
	{"rt", "bookworm", "amd64", `linux-image-6\.1\.0-[0-9]+-rt-amd64-unsigned`, "", ""},
	{"arm64", "bookworm", "arm64", `linux-image-6\.1\.0-[0-9]+-cloud-arm64-unsigned`, "", ""},
	{"arm64-5.10", "bullseye", "arm64", `linux-image-5\.10\.0-[0-9]+-cloud-arm64-unsigned`, "", ""},
	{"arm64-6.12", "bookworm-security", "arm64", `linux-image-6\.12\..*-cloud-arm64-unsigned`, "", ""},
	{"arm64-newest", "trixie-backports", "arm64", `linux-binary-unsigned-.*-cloud-arm64`, `linux-modules-.*-cloud-arm64`, ""},
	{"arm64-rt", "trixie-backports", "arm64", `linux-binary-unsigned-.*-rt-arm64`, `linux-modules-.*-rt-arm64`, ""},
	{"arm64-16k", "bookworm-security", "arm64", `linux-image-6\.12\..*-arm64-16k-unsigned`, "", ""},
	{"generic", "bookworm-security", "amd64", `linux-image-6\.12\.[0-9]+\+deb12-amd64-unsigned`, "", ""},
}

type machine struct {
	compiler, emulator, console string
	emulatorArgs, compilerArgs  []string
}

var machines = map[string]machine{
	"amd64": {
		compiler: "x86_64-linux-gnu-gcc", emulator: "qemu-system-x86_64", console: "ttyS0",
		emulatorArgs: []string{"-cpu", "qemu64,+svm,+npt"},
	},
	"arm64": {
		compiler: "aarch64-linux-gnu-gcc", emulator: "qemu-system-aarch64", console: "ttyAMA0",
		emulatorArgs: []string{"-M", "virt,gic-version=3", "-cpu", "max,pauth-impdef=on,sve=off"},
		compilerArgs: []string{"-mbranch-protection=pac-ret"},
	},
}

func unpack(t *testing.T, suite, arch, pattern string) string {
	return strings.TrimSpace(testenv.Run(t, filepath.Join(harness.Root(), "scripts/debian-package"), suite, arch, pattern))
}

func findOne(t *testing.T, root string, patterns ...string) string {
	for _, pattern := range patterns {
		if found, _ := filepath.Glob(filepath.Join(root, pattern)); len(found) > 0 {
			return found[0]
		}
	}
	t.Fatalf("%s has none of %q", root, patterns)
	return ""
}

// results is the files that a guest left in /out.
type results map[string]string

// boot runs the topics' scripts in a guest, one after another.
func (k kernel) boot(t *testing.T, topics []topic) results {
	imagePackage := unpack(t, k.suite, k.arch, k.image)
	modulePackage := imagePackage
	if k.modules != "" {
		modulePackage = unpack(t, k.suite, k.arch, k.modules)
	}
	initramfs := k.initramfs(t, findOne(t, modulePackage, "lib/modules/*", "usr/lib/modules/*"), topics)

	m := machines[k.arch]
	ctx, cancel := context.WithTimeout(t.Context(), *patience)
	defer cancel()
	// With a thread for each CPU, QEMU can run a breakpoint that the kernel has already patched out, and the guest dies.
	console, err := exec.CommandContext(ctx, testenv.Tool(t, m.emulator), append(m.emulatorArgs,
		"-accel", "tcg,thread=single", "-smp", "2", "-m", "1024", "-nic", "none", "-nographic", "-no-reboot",
		"-kernel", findOne(t, imagePackage, "boot/vmlinuz-*", "usr/lib/modules/*/vmlinuz*"), "-initrd", initramfs,
		"-append", "console="+m.console+" quiet loglevel=1 panic=-1 mitigations=off "+k.options)...).CombinedOutput()
	log, rest, began := strings.Cut(string(console), "BEGIN RESULTS")
	encoded, _, ended := strings.Cut(rest, "END RESULTS")
	t.Log(log)
	if err != nil || !began || !ended {
		t.Fatalf("the guest did not finish: %v; its results end in %q", err, rest[max(0, len(rest)-500):])
	}
	return readResults(t, encoded)
}

func readResults(t *testing.T, encoded string) results {
	files := results{}
	for archive := tar.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded))); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		harness.Must(t, err)
		contents, err := io.ReadAll(archive)
		harness.Must(t, err)
		files[filepath.Base(header.Name)] = string(contents)
	}
}

// profile returns what the guest's "record NAME" wrote.
func (r results) profile(t *testing.T, name string) harness.Stacks {
	t.Helper()
	if r[name+".status"] != "0\n" {
		t.Fatalf("recording %s ended with status %s%s", name, r[name+".status"], r[name+".log"])
	}
	t.Log(r[name+".log"])
	return harness.Parse(t, []byte(r[name+".pb.gz"]))
}

// numbers returns the numbers in a file, and stops the test if there are fewer than count.
func (r results) numbers(t *testing.T, name string, count int) (numbers []float64) {
	t.Helper()
	for field := range strings.FieldsSeq(r[name]) {
		number, err := strconv.ParseFloat(field, 64)
		harness.Must(t, err)
		numbers = append(numbers, number)
	}
	if len(numbers) < count {
		t.Fatalf("%s holds %q, want %d numbers", name, r[name], count)
	}
	return numbers
}

// isOldest reports whether the guest ran Linux 5.10.
func (r results) isOldest() bool { return r["release"] == "5.10\n" }

func (r results) pageSize(t *testing.T) int { return int(r.numbers(t, "page-kb", 1)[0]) << 10 }

// kindOf returns the module_kind of a module that was in use until the guest's end.
func (r results) kindOf(module string) string {
	if strings.Contains("\n"+r["modules"], "\n"+module+" ") {
		return "loadable"
	}
	return "builtin"
}

// refusal returns what a recording that had to fail said.
func (r results) refusal(t *testing.T, name string) string {
	t.Helper()
	if r[name+".status"] != "1\n" || r[name+".pb.gz"] != "" {
		t.Errorf("recording %s ended with status %s and %d bytes", name, r[name+".status"], len(r[name+".pb.gz"]))
	}
	return r[name+".log"]
}
