package kbuild

import (
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

func TestObjects(t *testing.T) {
	tree := fstest.MapFS{
		"virt/common.mk": {Data: []byte("COMMON ?= ../virt\nvm-y := $(COMMON)/main.o\n")},
		"d/Makefile": {Data: []byte(`
obj-y := core_$(BITS).o sub/ # not.o
include $(srctree)/virt/common.mk
obj-$(CONFIG_VM) += vm.o
ifeq ($(CONFIG_OLD),y)
late = old.o
else
late = new.o
endif
vm-$(CONFIG_X) += $(addprefix x/, a.o \
	b.o) $(late)
sources := one.c two.c
nic-objs := $(sources:.c=.o) $(filter-out no.o,no.o $(patsubst %,%_ops.o,rx))
obj-$(subst m,y,$(CONFIG_NIC)) += nic.o
define format
obj-y += fmt_$(1).o

endef
$(eval $(foreach f,p q,$(call format,$(f))))
loop = $(loop)
lib-y += $(loop)
`)},
	}
	want := []Object{
		{"d/core_64", []string{"d/core_64"}},
		{"d/vm", []string{"virt/main", "d/x/a", "d/x/b", "d/old", "d/new"}},
		{"d/nic", []string{"d/one", "d/two", "d/rx_ops"}},
		{"d/fmt_p", []string{"d/fmt_p"}},
		{"d/fmt_q", []string{"d/fmt_q"}},
	}
	if diff := cmp.Diff(want, Objects(tree, "d", "x86")); diff != "" {
		t.Error(diff)
	}
}
