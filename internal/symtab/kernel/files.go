package kernel

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
)

// parseFile opens and parses a file, and adds its name to any error.
func parseFile[T any](path string, parse func(io.Reader) (T, error)) (parsed T, err error) {
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		parsed, err = parse(file)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && !errors.Is(err, syscall.EMFILE) {
		return parsed, fmt.Errorf("%s: %w; check the path and its permissions", path, pathErr.Err)
	} else if err != nil {
		return parsed, fmt.Errorf("%s: %w", path, err)
	}
	return parsed, nil
}

// modulesDir returns the folder of the modules.builtin files, or "" for a saved kernel that was given none.
func (k *Table) modulesDir() string {
	if k.options.ModulesDir == "" && k.host.running() {
		return k.host.path("lib/modules/" + k.host.release)
	}
	return k.options.ModulesDir
}

// readModulesFile parses a file of the modules folder. With no such folder or file, the error is fs.ErrNotExist.
func readModulesFile[T any](k *Table, name string, parse func(io.Reader) (T, error)) (parsed T, err error) {
	dir := k.modulesDir()
	if dir == "" {
		return parsed, fs.ErrNotExist
	}
	return parseFile(filepath.Join(dir, name), parse)
}

// readSaved sets k.list to the symbols in a file.
func (k *Table) readSaved(path string) (err error) {
	k.list, err = parseFile(path, kallsyms.Parse)
	if errors.Is(err, ErrHiddenAddresses) {
		return fmt.Errorf("%w: they are all zero, as when it is saved without privilege or with kernel.kptr_restrict at 2; save it again with: sudo cat /proc/kallsyms", err)
	}
	return err
}

func (k *Table) readSymbols() (err error) {
	if path := k.options.Kallsyms; path != "" {
		if err := k.readSaved(path); err != nil {
			return err
		}
	}
	current := k.list
	if k.host.running() {
		if current, err = k.host.symbols(); err != nil {
			return err
		}
	}
	var loaded kallsyms.Table
	k.image, loaded = current.Functions()
	k.loaded = newLoadedCode(current, loaded)
	if k.list == nil || k.list == current {
		k.list = current
		return nil
	}
	if err := k.list.Rebase(current); err != nil {
		return fmt.Errorf("%s is from another build than the running kernel: %w; leave out --kallsyms, or give this build's file", k.options.Kallsyms, err)
	}
	k.image, _ = k.list.Functions()
	return nil
}
