//go:build guest

package guest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/test/harness"
)

// initramfs builds a root file system with kprof and all that the topics need, and returns the archive's path.
func (k kernel) initramfs(t *testing.T, moduleDir string, topics []topic) string {
	root, m := t.TempDir(), machines[k.arch]
	harness.Must(t, os.Chmod(root, 0o755))
	harness.Copy(t, findOne(t, unpack(t, "bookworm", k.arch, "busybox-static"), "bin/busybox", "usr/bin/busybox"), root+"/bin/busybox")
	harness.Copy(t, harness.Go(t, k.arch, "./cmd/kprof"), root+"/bin/kprof")
	harness.Copy(t, harness.Go(t, k.arch, "./test/workloads/gowork", "-ldflags=-s"), root+"/bin/gowork")
	harness.Copy(t, "testdata/init", root+"/init")
	workloads, modules := []string{"cpu", "kernel"}, []string{"brd"}
	// The other kernels have these built in.
	if k.name == "rt" {
		modules = append(modules, "crc32c_generic", "ext4")
	}
	for i, topic := range topics {
		harness.Copy(t, "testdata/"+topic.script, fmt.Sprintf("%s/scripts/%02d-%s", root, i, topic.script))
		workloads, modules = append(workloads, topic.workloads...), append(modules, topic.modules...)
		if topic.script == stressScript {
			addProgram(t, "stress-ng", root)
		}
		if topic.script == pythonScript {
			addPython(t, k.arch, root)
		}
		if topic.script == cgoScript {
			addGoswitch(t, k.arch, root)
		}
	}
	for _, name := range workloads {
		harness.Copy(t, harness.Compile(t, m.compiler, name+".c", append(m.compilerArgs, "-static")...), root+"/bin/"+name)
	}
	slices.Sort(modules)
	addModules(t, moduleDir, root, slices.Compact(modules))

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

// addProgram copies one of this machine's programs, with its libraries.
func addProgram(t *testing.T, name, root string) {
	program := testenv.Tool(t, name)
	harness.Copy(t, program, root+"/bin/"+name)
	for word := range strings.FieldsSeq(testenv.Run(t, "ldd", program)) {
		if strings.HasPrefix(word, "/") {
			harness.Copy(t, word, root+word)
		}
	}
}

// addModules puts each module and those that it needs in /modules/NAME, numbered in the order to load them.
func addModules(t *testing.T, moduleDir, root string, names []string) {
	release, base := filepath.Base(moduleDir), t.TempDir()
	// The newest packages have it elsewhere, so that guest infers from kallsyms alone, as a container does.
	if _, err := os.Stat(moduleDir + "/modules.builtin"); err == nil {
		harness.Copy(t, moduleDir+"/modules.builtin", root+"/lib/modules/"+release+"/modules.builtin")
	}
	harness.Must(t, os.MkdirAll(base+"/lib/modules", 0o755))
	testenv.Run(t, "cp", "-rs", moduleDir, base+"/lib/modules/")
	testenv.Run(t, "depmod", "-b", base, release)
	for _, name := range names {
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
