package sampler

import (
	"reflect"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/sampler/event"
)

// AddPython copies one over the other.
func TestPythonLayoutsAreTwins(t *testing.T) {
	ours, kernels := reflect.TypeFor[event.PythonLayout](), reflect.TypeOf(bpfPythonProcess{}.Layout)
	if ours.Size() != kernels.Size() {
		t.Fatalf("%d bytes against %d", ours.Size(), kernels.Size())
	}
	for field := range ours.Fields() {
		twin, ok := kernels.FieldByNameFunc(func(name string) bool { return strings.EqualFold(name, field.Name) })
		if field.IsExported() && (!ok || twin.Offset != field.Offset) {
			t.Errorf("%s is not where bpf/pythontypes.h has it", field.Name)
		}
	}
}
