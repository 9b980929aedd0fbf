package schema

import (
	"path"
	"strings"
)

// Code is what the rule of who is charged needs to know of a frame.
type Code struct {
	Function string
	// Module and Kind are values of LabelModule and LabelModuleKind. Module is "" for a frame that is not code.
	Module, Kind string
	Subsystem    string
	Helper       bool // its time is its caller's subsystem's
}

func (c Code) inKernel() bool { return c.Module != "" && c.Module != ModuleUser }

// Frame is a frame of a stack, in whichever form a stage keeps it.
type Frame interface{ Code() Code }

// Charge says whose time a sample is, in the values of LabelModule, LabelModuleKind and LabelSubsystem.
type Charge struct{ Module, Kind, Subsystem string }

// Running returns how many frames, from the leaf, lie on the leaf's side of the nearest interrupt entry, counting the entry.
// The others were only interrupted, and did not ask for the work.
func Running[F Frame](frames []F) int {
	for i, frame := range frames {
		if code := frame.Code(); code.inKernel() && IsInterruptEntry(code.Function) {
			return i + 1
		}
	}
	return len(frames)
}

// ChargeOf is the one rule of who is charged for a stack, whose leaf comes first. The module is that of the innermost
// running frame that is in one. The subsystem is that of the innermost frame that is no helper, nor in a wait the scheduler's.
func ChargeOf[F Frame](frames []F, waiting bool) Charge {
	if len(frames) == 0 || !frames[0].Code().inKernel() {
		return Charge{Module: ModuleUser, Kind: KindUser}
	}
	charge, placed := Charge{ModuleCore, KindCore, frames[0].Code().Subsystem}, false
	preempted := false
	for _, frame := range frames {
		code := frame.Code()
		if !code.inKernel() {
			break
		}
		if charge.Module == ModuleCore && code.Module != ModuleCore {
			charge.Module, charge.Kind = code.Module, code.Kind
		}
		if !placed && !code.Helper && (!waiting || code.Subsystem != "kernel/sched" && !IsScheduler(code.Function)) {
			charge.Subsystem, placed = code.Subsystem, true
		}
		// Once its interrupt has been handled, a thread that is preempted is its own code's again.
		preempted = preempted || IsInterruptExit(code.Function)
		if begun := contextBegunBy(code.Function); begun != "" && (begun != ContextHardirq || !preempted) {
			break
		}
	}
	return charge
}

// SubsystemOf returns up to two leading folders of a file of the kernel's source. A helper is a file in lib or arch/*/lib.
func SubsystemOf(file string) (subsystem string, helper bool) {
	folders := strings.Split(path.Dir(file), "/")
	helper = folders[0] == "lib" || len(folders) >= 3 && folders[0] == "arch" && folders[2] == "lib"
	return strings.TrimPrefix(strings.Join(folders[:min(len(folders), 2)], "/"), "."), helper
}
