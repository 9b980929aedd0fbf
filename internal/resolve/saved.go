package resolve

import (
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/unwind"
)

// followSavedChain takes a chain of frame pointers as far as it is plausible. Past a function that keeps no frame record,
// the chain has skipped at least that function's caller, so an unknown frame stands there and the stack is not complete.
func (w *userWalk) followSavedChain(sample *event.Sample) unwind.Outcome {
	arch, outcome, skips := w.walker.Arch, unwind.Complete, false
	for i, address := range sample.User {
		frame, before := unwind.Frame{Address: address & w.walker.AddressMask, IsReturn: i > 0}, len(w.frames)
		if skips {
			w.addresses, w.frames = append(w.addresses, unwind.Frame{}), append(w.frames, userFrame{Location: w.user.locations.unknown})
			outcome = unwind.BrokenChain
		}
		site, ok := w.visitPlausible(frame)
		if ok && i == 0 && returnsThroughLink(site.Rule, arch, &sample.Registers) {
			caller := unwind.Frame{Address: sample.Registers.Values[arch.Return] & w.walker.AddressMask, IsReturn: true}
			if callerSite, found := w.visitPlausible(caller); found {
				site = callerSite
			}
		}
		switch rule := site.Rule; {
		case w.waitFor != nil, !ok && i == 0:
			return unwind.NotMapped
		case !ok:
			w.truncate(before)
			return unwind.BrokenChain
		case rule == nil:
			outcome, skips = unwind.NoFile, false
		case rule.Kind == unwind.Start:
			return outcome
		default:
			skips = rule.Kind == unwind.Computed && !rule.KeepsRecord(arch)
		}
	}
	if outcome == unwind.NoFile {
		return outcome
	}
	return unwind.BrokenChain
}

// visitPlausible is visit, but leaves out a return address that no call could have pushed.
func (w *userWalk) visitPlausible(frame unwind.Frame) (unwind.Site, bool) {
	site, ok := w.visit(frame)
	if ok && site.IsJunk(frame) {
		w.truncate(len(w.frames) - 1)
		return site, false
	}
	return site, ok
}

// returnsThroughLink reports whether a leaf's return address is still in the link register, and that register was recorded.
func returnsThroughLink(rule *unwind.Rule, arch *unwind.Arch, registers *unwind.Registers) bool {
	if rule == nil || !arch.HasLinkRegister || registers.Known&(1<<arch.Return) == 0 {
		return false
	}
	simple := rule.Simplify(arch)
	return simple.Kind == unwind.Computed && simple.ReturnAt == 0
}

// followSavedCalls takes a leaf and the call instructions that led to it.
func (w *userWalk) followSavedCalls(addresses []uint64) unwind.Outcome {
	for _, address := range addresses {
		site, ok := w.visit(unwind.Frame{Address: address})
		if !ok {
			return unwind.NotMapped
		} else if site.Rule != nil && site.Rule.Kind == unwind.Start {
			return unwind.Complete
		}
	}
	return unwind.NotRecorded
}
