// Package schema is the vocabulary of kprof's profiles, shared by the code that writes and reads them.
// Users' scripts and stored profiles depend on every string here.
package schema

import "strings"

// Sample labels.
const (
	LabelModule      = "module"
	LabelModuleKind  = "module_kind"
	LabelSubsystem   = "subsystem"
	LabelComm        = "comm"
	LabelThread      = "thread"
	LabelPID         = "pid"
	LabelTID         = "tid"
	LabelCgroup      = "cgroup"
	LabelContainer   = "container"
	LabelSystemdUnit = "systemd_unit"
	LabelPodUID      = "pod_uid"
	LabelState       = "state"
	LabelContext     = "context"
	LabelSyscall     = "syscall"
	LabelSoftirq     = "softirq"
	LabelWorkqueue   = "workqueue"
	LabelCause       = "cause"
	LabelWaker       = "waker"
	LabelWakerPID    = "waker_pid"
	// LabelWaitLength is a number of nanoseconds: the result of WaitBucket for each of a row's waits.
	LabelWaitLength = "wait_length"
)

// Values of LabelState.
const (
	StateSleeping        = "sleeping"
	StateUninterruptible = "uninterruptible"
	StateRunnable        = "runnable"
)

// Values of LabelModuleKind.
const (
	KindBuiltin  = "builtin"
	KindLoadable = "loadable"
	KindBPF      = "bpf"
	KindCore     = "core"
	KindUser     = "user"
	KindGuest    = "guest"
)

// Values of LabelModule that are not a module's name.
const (
	ModuleCore  = "vmlinux"
	ModuleUser  = "user"
	ModuleBPF   = "bpf"
	ModuleGuest = "guest"
)

// Sample types. Another event, such as page-faults, takes the place of TypeCPU under its own name.
const (
	TypeSamples = "samples"
	TypeCPU     = "cpu"
	TypeOffCPU  = "off_cpu"
	TypeWaits   = "waits"
)

// ValueType is what one of a sample's values counts.
type ValueType struct{ Type, Unit string }

// Thousandths is the unit of counts that have fractions, which pprof's whole numbers cannot hold otherwise.
const Thousandths = "thousandths"

// The value types that are the same in every recording.
var (
	Samples = ValueType{TypeSamples, "count"}
	OffCPU  = ValueType{TypeOffCPU, "nanoseconds"}
	Waits   = ValueType{TypeWaits, "count"}
)

// Truncated names the root frame of a stack that could not be followed to its end. It has no mapping.
const Truncated = "[truncated]"

// Guest names the leaf frame, and its mapping, of a thread that was running a virtual machine's code.
const Guest = "[guest]"

// CoreMapping starts the name of the core kernel's mapping, which ends in _text or _stext.
const CoreMapping = "[kernel.kallsyms]"

// ModuleMapping names the mapping of code that belongs to these modules.
func ModuleMapping(modules []string) string {
	return "[" + strings.Join(modules, "] [") + "]"
}

// MappingModules undoes ModuleMapping. It suits only kernel mappings: [vdso] is no module.
func MappingModules(mapping string) []string {
	if strings.HasPrefix(mapping, CoreMapping) || !strings.HasPrefix(mapping, "[") || !strings.HasSuffix(mapping, "]") {
		return nil
	}
	return strings.Split(mapping[1:len(mapping)-1], "] [")
}

// ModuleLabel is the value of LabelModule for code that belongs to these modules.
func ModuleLabel(modules []string) string { return strings.Join(modules, ":") }

// KernelSpace is where kernel addresses begin. A mapping that starts at or above it is the kernel's.
const KernelSpace = 1 << 63
