//go:build guest

// Package guest tests kprof on Debian's kernels under QEMU, where it may change sysctls, CPUs and modules.
package guest

import (
	"archive/tar"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

type kernel struct {
	name, suite, arch string
	// Newer releases have the image and the modules in two packages.
	image, modules string
}

var kernels = []kernel{
	{"5.10", "bullseye", "amd64", `linux-image-5\.10\.0-[0-9]+-cloud-amd64-unsigned`, ""},
	{"6.1", "bookworm", "amd64", `linux-image-6\.1\.0-[0-9]+-cloud-amd64-unsigned`, ""},
	{"6.12", "bookworm-security", "amd64", `linux-image-6\.12\..*-cloud-amd64-unsigned`, ""},
	{"newest", "trixie-backports", "amd64", `linux-binary-unsigned-.*-cloud-amd64`, `linux-modules-.*-cloud-amd64`},
	{"arm64", "bookworm", "arm64", `linux-image-6\.1\.0-[0-9]+-cloud-arm64-unsigned`, ""},
}

type machine struct {
	compiler, emulator, console string
	emulatorArgs, compilerArgs  []string
}

var machines = map[string]machine{
	"amd64": {compiler: "x86_64-linux-gnu-gcc", emulator: "qemu-system-x86_64", console: "ttyS0"},
	"arm64": {
		compiler: "aarch64-linux-gnu-gcc", emulator: "qemu-system-aarch64", console: "ttyAMA0",
		emulatorArgs: []string{"-M", "virt", "-cpu", "max,pauth-impdef=on,sve=off"},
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

// boot runs scripts of testdata in a guest, one after another.
func (k kernel) boot(t *testing.T, scripts ...string) results {
	imagePackage := unpack(t, k.suite, k.arch, k.image)
	modulePackage := imagePackage
	if k.modules != "" {
		modulePackage = unpack(t, k.suite, k.arch, k.modules)
	}
	initramfs := k.initramfs(t, findOne(t, modulePackage, "lib/modules/*", "usr/lib/modules/*"), scripts)

	m := machines[k.arch]
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	// With a thread for each CPU, QEMU can run a breakpoint that the kernel has already patched out, and the guest dies.
	console, err := exec.CommandContext(ctx, testenv.Tool(t, m.emulator), append(m.emulatorArgs,
		"-accel", "tcg,thread=single", "-smp", "2", "-m", "1024", "-nic", "none", "-nographic", "-no-reboot",
		"-kernel", findOne(t, imagePackage, "boot/vmlinuz-*", "usr/lib/modules/*/vmlinuz*"), "-initrd", initramfs,
		"-append", "console="+m.console+" quiet loglevel=1 panic=-1 mitigations=off")...).CombinedOutput()
	log, rest, began := strings.Cut(string(console), "BEGIN RESULTS")
	encoded, _, ended := strings.Cut(rest, "END RESULTS")
	t.Log(log)
	if err != nil || !began || !ended {
		t.Fatalf("the guest did not finish: %v", err)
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

// refusal returns what a recording that had to fail said.
func (r results) refusal(t *testing.T, name string) string {
	t.Helper()
	if r[name+".status"] != "1\n" || r[name+".pb.gz"] != "" {
		t.Errorf("recording %s ended with status %s and %d bytes", name, r[name+".status"], len(r[name+".pb.gz"]))
	}
	return r[name+".log"]
}

func (k kernel) initramfs(t *testing.T, moduleDir string, scripts []string) string {
	root, m := t.TempDir(), machines[k.arch]
	harness.Must(t, os.Chmod(root, 0o755))
	harness.Copy(t, findOne(t, unpack(t, "bookworm", k.arch, "busybox-static"), "bin/busybox", "usr/bin/busybox"), root+"/bin/busybox")
	harness.Copy(t, harness.Go(t, k.arch, "./cmd/kprof"), root+"/bin/kprof")
	harness.Copy(t, harness.Go(t, k.arch, "./test/workloads/gowork", "-ldflags=-s"), root+"/bin/gowork")
	for _, name := range []string{"cpu", "kernel", "waits", "limited"} {
		harness.Copy(t, harness.Compile(t, m.compiler, name+".c", append(m.compilerArgs, "-static")...), root+"/bin/"+name)
	}
	harness.Copy(t, "testdata/init", root+"/init")
	for _, script := range scripts {
		harness.Copy(t, "testdata/"+script, root+"/scripts/"+script)
	}
	addModules(t, moduleDir, root)

	payload := t.TempDir()
	harness.Copy(t, root+"/bin/cpu", payload+"/on-btrfs")
	testenv.Run(t, "mkfs.ext4", "-q", root+"/ext4.img", "16M")
	testenv.Run(t, "truncate", "-s", "32M", root+"/btrfs.img")
	testenv.Run(t, "mkfs.btrfs", "-q", "--mixed", "--rootdir", payload, root+"/btrfs.img")

	archive := filepath.Join(t.TempDir(), "initramfs")
	testenv.Tool(t, "cpio")
	testenv.Run(t, "sh", "-c", `cd "$0" && find . | cpio --quiet -o -H newc -R 0:0 >"$1"`, root, archive)
	return archive
}

// addModules puts each module and those that it needs in /modules/NAME, numbered in the order to load them.
func addModules(t *testing.T, moduleDir, root string) {
	release, base := filepath.Base(moduleDir), t.TempDir()
	// The newest packages have it elsewhere, so that guest infers from kallsyms alone, as a container does.
	if _, err := os.Stat(moduleDir + "/modules.builtin"); err == nil {
		harness.Copy(t, moduleDir+"/modules.builtin", root+"/lib/modules/"+release+"/modules.builtin")
	}
	harness.Must(t, os.MkdirAll(base+"/lib/modules", 0o755))
	testenv.Run(t, "cp", "-rs", moduleDir, base+"/lib/modules/")
	testenv.Run(t, "depmod", "-b", base, release)
	for _, name := range []string{"loop", "brd", "overlay", "btrfs"} {
		steps := testenv.Run(t, "modprobe", "-d", base, "-S", release, "--show-depends", name)
		for i, step := range strings.Split(strings.TrimSpace(steps), "\n") {
			if fields := strings.Fields(step); fields[0] == "insmod" {
				module := harness.Copy(t, fields[1], filepath.Join(root, "modules", name, string(rune('a'+i))+"-"+filepath.Base(fields[1])))
				if strings.HasSuffix(module, ".xz") {
					testenv.Run(t, "xz", "-d", module)
				}
			}
		}
	}

	// A renamed copy has the same size, so it is loaded where the first one lay. Its signature no longer holds.
	brd, err := os.ReadFile(findOne(t, root, "modules/brd/*brd.ko"))
	harness.Must(t, err)
	twin := strings.NewReplacer("brd", "twn", "~Module signature appended~\n", "").Replace(string(brd))
	harness.Must(t, os.WriteFile(root+"/modules/twn.ko", []byte(twin), 0o600))
}
