package resolve

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/symtab/kernel"
)

const image, program = 0xffff800080000000, 0xffff800090000000

// kernelStack names a sample's frames, leaf first, in a small arm64 kernel that has one BPF program of 32 KiB.
func kernelStack(t *testing.T, link uint64, addresses ...uint64) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kallsyms")
	err := os.WriteFile(path, []byte(`ffff800080000000 T _stext
ffff800080000100 T submit
ffff800080000200 T driver
ffff800080000300 T memcpy
ffff800080000400 T kretprobe_trampoline
ffff800080000500 T _etext
ffff800090000000 t bpf_prog_0123456789abcdef_long	[bpf]
`), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	table, err := kernel.Load(kernel.Options{Kallsyms: path, NoLines: true, Warn: t.Logf})
	if err != nil {
		t.Fatal(err)
	}
	config := &Config{Kernel: table, BPFFunctions: maps.All(map[uint64]uint64{program: 32 << 10}), Machine: event.Machine{AddressMask: 1<<48 - 1}}
	var names []string
	for _, frame := range newKernelCode(config, newLocations()).stack(&event.Sample{Source: new(event.Source), Kernel: addresses, Caller: link}) {
		names = append(names, frame.function)
	}
	return strings.Join(names, " ")
}

func TestLinkRegisterGivesTheCallerOfALeafWithNoFrame(t *testing.T) {
	for name, c := range map[string]struct {
		link uint64
		want string
	}{
		"no frame":                   {image + 0x210, "memcpy driver submit"},
		"signed":                     {image&^(0x7f<<48) | 0x2a<<48 + 0x210, "memcpy driver submit"},
		"frame already made":         {image + 0x110, "memcpy submit"},
		"after a call of its own":    {image + 0x308, "memcpy submit"},
		"holding a function pointer": {image + 0x300, "memcpy submit"},
		"holding a number":           {image&(1<<48-1) + 0x210, "memcpy submit"},
		"holding data's address":     {image + 0x100000, "memcpy submit"},
		"hooked return":              {image + 0x410, "memcpy submit"},
		"no link register":           {0, "memcpy submit"},
	} {
		if got := kernelStack(t, c.link, image+0x310, image+0x110); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestReturnAddressThatWasPassedDownIsNoCaller(t *testing.T) {
	if got := kernelStack(t, image+0x110, image+0x310, image+0x210, image+0x110); got != "memcpy driver submit" {
		t.Errorf("got %q", got)
	}
}

func TestOlderBPFProgramIsNamedToItsEnd(t *testing.T) {
	if got := kernelStack(t, 0, program+31<<10); got != "bpf_prog_0123456789abcdef_long" {
		t.Errorf("near its end, got %q", got)
	}
	if got := kernelStack(t, 0, program+33<<10); got != "" {
		t.Errorf("past its end, got %q", got)
	}
}
