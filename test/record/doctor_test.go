package record

import (
	"syscall"
	"testing"

	h "github.com/kprof/kprof/test/harness"
)

func TestDoctor(t *testing.T) {
	t.Parallel()
	kprof := h.Record(t).Path
	report := h.Command(t, kprof, "doctor").Succeed().Out.String()
	for _, topic := range []string{"kernel", "privileges", "BTF", "ring buffer", "causes", "perf_event_paranoid", "kptr_restrict", "lockdown", "PMU", "module source", "kernel debug info", "user debug info"} {
		h.ExpectText(t, report, `(?m)^(ok +`+topic+`  .+|note +`+topic+`  .+\n +Fix: .+)$`)
	}

	plain := h.Command(t, kprof, "doctor")
	plain.Dir, plain.SysProcAttr.Credential = "/", &syscall.Credential{Uid: 65534, Gid: 65534}
	if plain.Status() != 1 {
		t.Error("it says that any user can record")
	}
	h.ExpectText(t, plain.Out.String(), `FAIL +privileges.*\n +Fix: .*sudo`)
}
