package dwarfline

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/objfile/debugfile"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/objfile/source/sourcetest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func build(t *testing.T, compiler string, flags ...string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "program")
	testenv.Run(t, compiler, append([]string{"-O2", "-g", "-o", program, "testdata/main.c", "testdata/count.cc", "-lstdc++"}, flags...)...)
	return program
}

// addressesIn returns every address of the functions whose names start with a prefix.
func addressesIn(program, prefix string) (addresses []uint64) {
	file := must(elf.Open(program))
	defer file.Close()
	for _, symbol := range must(file.Symbols()) {
		if elf.ST_TYPE(symbol.Info) == elf.STT_FUNC && strings.HasPrefix(symbol.Name, prefix) {
			for offset := range symbol.Size {
				addresses = append(addresses, symbol.Value+offset)
			}
		}
	}
	slices.Sort(addresses)
	return addresses
}

// expectInlineChain checks the lines of the store in outer against what the source says.
func expectInlineChain(t *testing.T, table *Table, program string) {
	t.Helper()
	const want = "inner inner.h:5, middle main.c:8, outer main.c:13"
	var chains []string
	for _, address := range addressesIn(program, "outer") {
		var chain []string
		for _, line := range must(table.Lookup(address)) {
			chain = append(chain, fmt.Sprintf("%s %s:%d", line.Function, filepath.Base(line.File), line.Line))
		}
		chains = append(chains, strings.Join(chain, ", "))
	}
	if !slices.Contains(chains, want) {
		t.Errorf("no address of outer has %q: %q", want, slices.Compact(chains))
	}
}

func TestAgreesWithLLVMSymbolizer(t *testing.T) {
	for _, compiler := range []string{"gcc", "clang-19"} {
		for _, flags := range []string{"-gdwarf-4", "-gdwarf-5", "-gdwarf-5 -gdwarf64 -gz -ffunction-sections"} {
			t.Run(compiler+" "+flags, func(t *testing.T) {
				program := build(t, compiler, strings.Fields(flags)...)
				table := must(New(must(elffile.Open(program)), nil))
				expectInlineChain(t, table, program)
				// Most instructions have three bytes or more, so this still reaches nearly all of them.
				addresses := slices.DeleteFunc(addressesIn(program, ""), func(address uint64) bool { return address%3 != 0 })
				sourcetest.ExpectAgreement(t, program, addresses, func(address uint64) []Line { return must(table.Lookup(address)) })
			})
		}
	}
}

func TestUnitsAndUncoveredAddresses(t *testing.T) {
	table := must(New(must(elffile.Open(build(t, "gcc"))), nil))
	names, last := map[string]bool{}, uint64(0)
	for unit := range table.Units() {
		if unit.Start < last || unit.End <= unit.Start {
			t.Errorf("%+v is empty or out of order", unit)
		}
		names[unit.Name], last = true, unit.End
	}
	if len(names) != 2 || !names["testdata/main.c"] || !names["testdata/count.cc"] {
		t.Errorf("the units are %v", names)
	}
	for _, address := range []uint64{0, last, 1 << 63} {
		if lines, err := table.Lookup(address); lines != nil || err != nil {
			t.Errorf("%#x is in no unit, but has %v, %v", address, lines, err)
		}
	}
}

func TestNamesInADwzSupplement(t *testing.T) {
	program := build(t, "gcc")
	testenv.Run(t, "cp", program, program+".twin")
	testenv.Run(t, "dwz", "-m", program+".shared", program, program+".twin")
	expectInlineChain(t, must(New(must(elffile.Open(program)), must(elffile.Open(program+".shared")))), program)
}

func TestBrokenUnitHeaderIsAnError(t *testing.T) {
	file := must(elffile.Parse("broken", must(os.ReadFile(build(t, "gcc")))))
	const versionAt = 4
	file.Raw(file.Section(".debug_info"))[versionAt] = 99
	if _, err := New(file, nil); err == nil {
		t.Error("DWARF version 99 was accepted")
	}
}

func TestSplitDWARF(t *testing.T) {
	for _, command := range []string{"gcc -gdwarf-4", "gcc -gdwarf-5", "clang-19 -gdwarf-4", "clang-19 -gdwarf-5"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			words := strings.Fields(command)
			program := build(t, words[0], words[1], "-gsplit-dwarf")
			open := func() *Table {
				file := must(elffile.Open(program))
				table := must(New(file, nil))
				table.Split = (&debugfile.Finder{Warn: t.Errorf}).SplitFor(file, nil)
				return table
			}
			expectInlineChain(t, open(), program)

			if command == "gcc -gdwarf-5" {
				return // llvm-dwp never ends on these files
			}
			objects := must(filepath.Glob(program + "*.dwo"))
			testenv.Run(t, "llvm-dwp-19", append(objects, "-o", program+".dwp")...)
			for _, object := range objects {
				must(0, os.Remove(object))
			}
			expectInlineChain(t, open(), program)
		})
	}
}
