package symtab

import (
	"fmt"
	"strings"
	"testing"
)

func TestFunctionName(t *testing.T) {
	for raw, want := range map[string]string{
		"ext4_map_blocks.part.0.isra.0.cold": "ext4_map_blocks", "f.llvm.123": "f", "exp2@@GLIBC_2.29": "exp2", "a.b.1": "a.b.1",
		"_ZN4shop6BasketIiE5totalEd.cold": "shop::Basket::total", "_Znwm@plt": "operator new@plt", "_Zbroken": "_Zbroken",
		"_ZN4core3fmt5write17h0123456789abcdefE": "core::fmt::write", "_RNvNtCs1234_7mycrate3foo3bar": "mycrate::foo::bar",
		"_ZN1r13gr$uf6$$udf$e17h16834ba16154a2c7E": "r::größe", "_ZN1r15_$u65e5$$u672c$17h0000000000000000E.llvm.12": "r::日本",
		"_ZN34_$LT$r..$ue9$$u20$as$u20$r..T$GT$x1f17hdcad3c45c270453aE": "<r::é as r::T>x::f", "_ZN1r6a$u1b$17hdcad3c45c270453aE": "r::a$u1b$",
		"_ZN51_$LT$fn$LP$$RP$$u20$.$GT$$u20$R$u20$as$u20$r..T$GT$1f17hdcad3c45c270453aE": "<fn() -> R as r::T>::f",
		"_RINvCs6GmmlP4bgsG_1ru9gre_6ka8iNCNvB2_4main0EB2_":                              "r::größe::<r::main::{closure#0}>",
	} {
		if got := FunctionName(raw); got != want {
			t.Errorf("%s is shown as %q, want %q", raw, got, want)
		}
	}
}

// Each parameter is a pair of the one before, so the whole name would have 2^30 parts.
func TestDemanglingIsBounded(t *testing.T) {
	raw := "_ZN1acv1pIii"
	for i := range 30 {
		raw += strings.ToUpper(fmt.Sprintf("S0_IS%[1]s_S%[1]s_E", string("123456789abcdefghijklmnopqrstuv"[i])))
	}
	if got := FunctionName(raw + "EEv"); len(got) > 1<<maxDemangledBits {
		t.Errorf("the name has %d bytes", len(got))
	}
}
