package main

import (
	"github.com/spf13/pflag"

	"github.com/kprof/kprof/internal/symtab/kernel"
	"github.com/kprof/kprof/internal/symtab/kernel/modules"
)

// kernelFlags choose the kernel's description, alike in every command that names kernel code.
type kernelFlags struct {
	kallsyms, modulesDir, vmlinux, source string
}

func (f *kernelFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.kallsyms, "kallsyms", "", "take the kernel's symbols from a saved kallsyms, kallmodsyms or System.map `FILE`")
	flags.StringVar(&f.modulesDir, "modules-dir", "", "the `DIR` of modules.builtin and modules.builtin.ranges (default /lib/modules/RELEASE)")
	flags.StringVar(&f.vmlinux, "vmlinux", "", "the kernel's debug `FILE` (default: searched by build ID and release)")
	flags.StringVar(&f.source, "module-source", "auto", "the `SOURCE` of built-in modules: auto, kallmodsyms, ranges, dwarf, inferred or none")
}

func (f *kernelFlags) options(con *console) (kernel.Options, error) {
	source, err := modules.ParseSource(f.source)
	if err != nil {
		return kernel.Options{}, usageErrorf("--module-source: %w", err)
	}
	return kernel.Options{Kallsyms: f.kallsyms, ModulesDir: f.modulesDir, Vmlinux: f.vmlinux, Source: source, Warn: con.warnf}, nil
}
