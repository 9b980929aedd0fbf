package sampler

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
)

// loadObjects makes the maps and loads the sources' programs.
func (s *Sampler) loadObjects(spec *ebpf.CollectionSpec, types *btf.Cache) (err error) {
	if err := s.fitMaps(spec); err != nil {
		return err
	}
	var programs []program
	for _, source := range s.sources {
		programs = append(programs, source.programs...)
	}
	onlyMaps := *spec
	onlyMaps.Programs = nil
	if s.objects, err = ebpf.NewCollection(&onlyMaps); err != nil {
		return err
	}
	// Putting a ring in place waits for an RCU grace period, during which the programs are verified.
	failures := make([]error, len(s.rings))
	var updates sync.WaitGroup
	for i, r := range s.rings {
		updates.Go(func() { failures[i] = s.objects.Maps[bpfMapRings].Put(uint32(i), r.object) })
	}
	s.programs = map[string]ebpf.ProgramSpec{}
	for _, p := range programs {
		original := spec.Programs[p.name]
		s.programs[p.key()] = ebpf.ProgramSpec{Type: original.Type, AttachType: original.AttachType, AttachTo: cmp.Or(p.target, original.AttachTo)}
	}
	s.objects.Programs, err = s.loadPrograms(spec.Programs, programs, s.unusedFunctions(s.pythonWalker.isLeftOut), types)
	updates.Wait()
	return errors.Join(append(failures, err)...)
}

func (s *Sampler) readObject() (*ebpf.CollectionSpec, error) {
	if s.config.onlyCPUTime() {
		return loadClock()
	}
	return loadBpf()
}

// fitMaps sets the programs' constants and the sizes of their maps.
func (s *Sampler) fitMaps(spec *ebpf.CollectionSpec) error {
	for name, value := range map[string]any{
		bpfVarLayout: s.layout, bpfVarPositions: s.positions, bpfVarSettings: s.settings,
		bpfVarEventSettings: s.events, bpfVarSyscallEvents: s.syscalls, bpfVarSlabMap: s.slabs,
	} {
		// The clock's object has only some of the constants.
		if variable := spec.Variables[name]; variable != nil {
			if err := variable.Set(value); err != nil {
				return err
			}
		}
	}
	spec.Maps[bpfMapRings].MaxEntries = uint32(len(s.rings))
	spec.Maps[bpfMapRings].InnerMap.MaxEntries = s.settings.RingSize
	spec.Maps[bpfMapWantedCpus].MaxEntries = maxCPUs / 64
	s.slots, spec.Maps[bpfMapBlocks].MaxEntries = nil, 1
	if s.settings.UnwindInKernel {
		spec.Maps[bpfMapBlocks].MaxEntries = 1<<s.settings.BlockBits + blockWays
		s.slots = make([]slot, spec.Maps[bpfMapBlocks].MaxEntries)
	}
	for _, source := range s.sources {
		for name, entries := range source.maps {
			spec.Maps[name].MaxEntries = max(spec.Maps[name].MaxEntries, entries)
		}
	}
	return nil
}

// loadPrograms returns copies of programs by their keys. They use the sampler's maps, and lack the unused functions.
func (s *Sampler) loadPrograms(specs map[string]*ebpf.ProgramSpec, programs []program, unused []string, types *btf.Cache) (map[string]*ebpf.Program, error) {
	var mutex sync.Mutex
	var loading sync.WaitGroup
	var failure error
	loaded := map[string]*ebpf.Program{}
	load := func(key string, spec *ebpf.ProgramSpec, types *btf.Cache) {
		alone := &ebpf.CollectionSpec{Programs: map[string]*ebpf.ProgramSpec{key: spec}}
		collection, err := ebpf.NewCollectionWithOptions(alone, ebpf.CollectionOptions{Cache: types})
		mutex.Lock()
		defer mutex.Unlock()
		if err != nil {
			failure = cmp.Or(failure, err)
			return
		}
		maps.Copy(loaded, collection.Programs)
	}
	seen := map[string]bool{}
	for _, p := range programs {
		if seen[p.key()] {
			continue
		}
		seen[p.key()] = true
		spec := p.copyOf(specs[p.name], unused)
		s.associateMaps(spec)
		// Programs are verified side by side, but for those that need the kernel's types, which goroutines cannot share.
		if spec.Type == ebpf.Tracing {
			load(p.key(), spec, types)
		} else {
			loading.Go(func() { load(p.key(), spec, nil) })
		}
	}
	loading.Wait()
	if failure != nil {
		(&ebpf.Collection{Programs: loaded}).Close()
		return nil, failure
	}
	return loaded, nil
}

func (s *Sampler) associateMaps(spec *ebpf.ProgramSpec) {
	for i := range spec.Instructions {
		if instruction := &spec.Instructions[i]; instruction.IsLoadFromMap() {
			_ = instruction.AssociateMap(s.objects.Maps[instruction.Reference()]) // It fails only for other instructions.
		}
	}
}

// unusedFunctions names the large functions that this recording never calls. The verifier passes over a branch that is
// never taken, but it first analyses all that a program holds.
func (s *Sampler) unusedFunctions(withoutPython bool) (names []string) {
	if withoutPython || !s.settings.WalksPython {
		names = append(names, "find_python_thread", "python_round")
	}
	if !s.settings.UnwindInKernel {
		names = append(names, "unwind_stack")
	}
	return names
}

// withoutFunctions returns a copy in which each call to those functions gives zero, without the functions that nothing calls then.
func withoutFunctions(instructions asm.Instructions, names []string) asm.Instructions {
	bodies, end := map[string]asm.Instructions{}, len(instructions)
	for i := range slices.Backward(instructions) {
		if name := instructions[i].Symbol(); name != "" {
			bodies[name], end = instructions[i:end], i
		}
	}
	kept := make(asm.Instructions, 0, len(instructions))
	for queue := []string{instructions[0].Symbol()}; len(queue) > 0; queue = queue[1:] {
		for _, instruction := range bodies[queue[0]] {
			if instruction.IsFunctionCall() && slices.Contains(names, instruction.Reference()) {
				instruction = asm.Mov.Imm(asm.R0, 0).WithMetadata(instruction.Metadata).WithReference("")
			} else if instruction.IsFunctionReference() {
				queue = append(queue, instruction.Reference())
			}
			kept = append(kept, instruction)
		}
		delete(bodies, queue[0])
	}
	return kept
}
