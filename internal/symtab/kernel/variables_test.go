package kernel

import "testing"

func TestVariables(t *testing.T) {
	k := newFakeHost(t, kernelImage+`ffffffff82000000 D __start_rodata
ffffffff82100000 D _sdata
ffffffff82100000 d first_lock
ffffffff82100040 b lock.3
ffffffff82100080 B __bss_stop
ffffffffc0000000 t start_loop	[loop]
ffffffffc0004000 d loop_ctl_mutex	[loop]
`).load(Options{Live: true})
	for address, want := range map[uint64]string{
		0xffffffff82100000: "first_lock", 0xffffffff82100008: "first_lock+0x8", 0xffffffff82100040: "lock", 0xffffffffc0004000: "loop_ctl_mutex",
		0xffffffff81000108: "", 0xffffffff82000100: "", 0xffffffff82100088: "", 0xffffffffc0004100: "", 0xffff888000000000: "",
	} {
		if got := k.Variable(address); got != want {
			t.Errorf("%#x is %q, want %q", address, got, want)
		}
	}
	k.ModuleUnloaded("loop")
	if got := k.Variable(0xffffffffc0004000); got != "" {
		t.Errorf("a module that is gone still has %s", got)
	}
}
