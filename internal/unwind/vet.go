package unwind

// Vet checks the addresses that the kernel found by following frame pointers, leaf first. It returns how many can be trusted:
// those up to the first function that keeps no frame record.
func (w Walker) Vet(addresses []uint64, firstIsReturn bool, code Code) (int, Outcome) {
	for i, address := range addresses {
		frame := Frame{address & w.AddressMask, i > 0 || firstIsReturn}
		site, ok := code(frame)
		if !ok || site.IsJunk(frame) {
			return i, NoTable
		}
		if outcome, ends := site.ends(); ends {
			return i + 1, outcome
		}
		if !site.Rule.KeepsRecord(w.Arch) {
			return i + 1, NoMemory
		}
	}
	return len(addresses), NoMemory
}

// KeepsRecord reports whether the frame pointer leads to the caller of a frame with this rule.
func (r *Rule) KeepsRecord(arch *Arch) bool {
	simple := r.Simplify(arch)
	if simple.Kind != Computed {
		return simple.Kind == FrameRecord
	}
	if r.InGo {
		return simple.FPAt != 0
	}
	// On arm64 a table does not tell a record from a saved pair; on x86-64 the register may be saved for any use.
	return simple.FPAt != 0 && simple.ReturnAt == simple.FPAt+8 && (simple.FromFP || arch.HasLinkRegister && !r.NoRecord)
}
