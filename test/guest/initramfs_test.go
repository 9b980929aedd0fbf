//go:build guest

package guest

import (
	"fmt"
	"os"
	"path/filepath"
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
	// The cloud kernels have these built in.
	modules = append(modules, modulesMatching(moduleDir, "crypto/crc32c_generic", "fs/ext4/ext4")...)
	for i, topic := range topics {
		harness.Copy(t, "testdata/"+topic.script, fmt.Sprintf("%s/scripts/%02d-%s", root, i, topic.script))
		workloads, modules = append(workloads, topic.workloads...), append(modules, topic.modules...)
		if topic.script == stressScript {
			addProgram(t, "stress-ng", root)
		}
		if topic.script == pythonScript || topic.script == walkerScript {
			addPython(t, k.arch, root)
		}
		if topic.script == cgoScript {
			addGoswitch(t, k.arch, root)
		}
	}
	for _, name := range workloads {
		harness.Copy(t, harness.Compile(t, m.compiler, name+".c", append(m.compilerArgs, "-static")...), root+"/bin/"+name)
	}
	groups := map[string][]string{}
	for _, name := range modules {
		groups[name] = []string{name}
	}
	if topics[0].script == crowdScript {
		groups[crowdScript] = modulesMatching(moduleDir, "fs/nls/*", "net/sched/*", "net/netfilter/nft_*")
	}
	addModules(t, moduleDir, root, groups)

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

// modulesMatching returns the names of the loadable modules whose paths, with no ending, match any of the patterns.
func modulesMatching(moduleDir string, patterns ...string) (names []string) {
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(filepath.Join(moduleDir, "kernel", pattern+".ko*"))
		for _, path := range paths {
			name, _, _ := strings.Cut(filepath.Base(path), ".")
			names = append(names, name)
		}
	}
	return names
}

// addModules puts each group of modules and those that it needs in /modules/GROUP, numbered in the order to load them.
func addModules(t *testing.T, moduleDir, root string, groups map[string][]string) {
	release, base := filepath.Base(moduleDir), t.TempDir()
	// The newest packages have it elsewhere, so that guest infers from kallsyms alone, as a container does.
	if _, err := os.Stat(moduleDir + "/modules.builtin"); err == nil {
		harness.Copy(t, moduleDir+"/modules.builtin", root+"/lib/modules/"+release+"/modules.builtin")
	}
	harness.Must(t, os.MkdirAll(base+"/lib/modules", 0o755))
	harness.Must(t, os.Symlink(moduleDir, base+"/lib/modules/"+release))
	// depmod takes long over thousands of compressed modules, so its lists stay with the package. It writes this one after modules.dep.bin.
	if _, err := os.Stat(moduleDir + "/modules.devname"); err != nil {
		testenv.Run(t, "depmod", "-b", base, release)
	}
	for group, names := range groups {
		steps := testenv.Run(t, "modprobe", append([]string{"-d", base, "-S", release, "--show-depends", "--all"}, names...)...)
		added := map[string]bool{}
		for i, step := range strings.Split(strings.TrimSpace(steps), "\n") {
			if fields := strings.Fields(step); fields[0] == "insmod" && !added[fields[1]] {
				added[fields[1]] = true
				module := harness.Copy(t, fields[1], fmt.Sprintf("%s/modules/%s/%03d-%s", root, group, i, filepath.Base(fields[1])))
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
