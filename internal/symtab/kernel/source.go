package kernel

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/kprof/kprof/internal/symtab/kernel/modules"
	"github.com/kprof/kprof/internal/symtab/kernel/srcindex"
)

// absentError says why a kernel lacks a module source, which is normal unless it was asked for.
type absentError string

func (e absentError) Error() string { return string(e) }

// findBuiltins takes the module source that was asked for, or else the best that works.
func (k *Table) findBuiltins() error {
	if dir := k.options.ModulesDir; dir != "" {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return fmt.Errorf("%s is not a folder; give --modules-dir the one that holds modules.builtin", dir)
		}
	}
	if source := k.options.Source; source != modules.Auto {
		if err := k.useSource(source); err != nil {
			return fmt.Errorf("the module source %s is unavailable: %w", source, err)
		}
		return nil
	}
	for source := modules.Kallmodsyms; ; source++ {
		err := k.useSource(source)
		if err == nil {
			return nil
		}
		if !errors.As(err, new(absentError)) {
			k.options.Warn("not using the module source %s: %v", source, err)
		}
	}
}

func (k *Table) useSource(source modules.Source) (err error) {
	k.source = source
	switch source {
	case modules.Kallmodsyms:
		if !k.list.HasBuiltIns() {
			return absentError("the symbol list names no built-in module, as only Oracle's UEK kernels do; leave out --module-source")
		}
		if k.list.Inferred {
			return absentError("the symbol list's modules are marked as inferred; leave out --module-source")
		}
		k.builtins = modules.FromKallmodsyms(k.list, k.image)
	case modules.Ranges:
		k.builtins, err = readModulesFile(k, "modules.builtin.ranges", func(r io.Reader) (modules.Map, error) {
			return modules.ReadRanges(r, k.list)
		})
		if errors.Is(err, fs.ErrNotExist) {
			return absentError("there is no modules.builtin.ranges; give its folder with --modules-dir, or leave out --module-source")
		}
	case modules.DWARF:
		if k.debug.vmlinux == nil {
			return absentError("the kernel's debug file was not found; install the kernel's debug package, or give the file with --vmlinux")
		}
		units, err := k.debug.vmlinux.Units(k.image)
		if err != nil {
			return err
		}
		k.inference = modules.FromDWARF(k.index, k.image, units, k.listedBuiltins())
		k.builtins = k.inference.Map()
	case modules.Inferred:
		if k.list.Inferred && k.list.HasBuiltIns() {
			k.builtins = modules.FromKallmodsyms(k.list, k.image)
		} else {
			k.builtins = k.infer().Map()
		}
	}
	return err
}

func (k *Table) infer() *modules.Inference {
	if k.inference == nil {
		k.inference = modules.Infer(k.index, k.image, k.listedBuiltins())
		srcindex.Evict()
	}
	return k.inference
}

func (k *Table) listedBuiltins() []string {
	paths, err := readModulesFile(k, "modules.builtin", modules.ReadBuiltin)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			k.options.Warn("not using %v", err)
		}
		return nil
	}
	return paths
}
