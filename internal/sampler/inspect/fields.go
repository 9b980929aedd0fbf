// Package inspect learns what the BPF programs must be told of the running kernel, from its BTF and its memory.
package inspect

import (
	"fmt"
	"strings"

	"github.com/cilium/ebpf/btf"
)

// Fields finds the members of the kernel's structures, and remembers one that is missing.
type Fields struct {
	Kernel  *btf.Spec
	Missing error
}

// Bit returns the offset in bits of the first of some members that a structure has.
func (f *Fields) Bit(structure string, paths ...string) uint32 {
	// A module's driver may have a type of the same name, but the kernel's own comes first.
	candidates, _ := f.Kernel.AnyTypesByName(structure)
	for _, candidate := range candidates {
		if _, isStruct := candidate.(*btf.Struct); !isStruct {
			continue
		}
		for _, path := range paths {
			if at, ok := fieldOffset(candidate, strings.Split(path, ".")); ok {
				return at
			}
		}
	}
	f.Missing = fmt.Errorf("struct %s has no %s", structure, paths[0])
	return 0
}

// Offset is Bit in bytes.
func (f *Fields) Offset(structure string, paths ...string) uint32 {
	return f.Bit(structure, paths...) / 8
}

// Size returns a structure's size in bytes.
func (f *Fields) Size(structure string) uint32 {
	var found *btf.Struct
	if err := f.Kernel.TypeByName(structure, &found); err != nil {
		f.Missing = fmt.Errorf("it has no struct %s", structure)
		return 0
	}
	return found.Size
}

// Argument returns the position of a tracepoint's argument that points to a structure.
func (f *Fields) Argument(tracepoint, structure string) uint32 {
	arguments := TracepointArguments(f.Kernel, tracepoint)
	for i, argument := range arguments {
		if pointer, ok := btf.As[*btf.Pointer](argument.Type); ok && btf.UnderlyingType(pointer.Target).TypeName() == structure {
			return uint32(i)
		}
	}
	f.Missing = fmt.Errorf("the tracepoint %s passes no %s", tracepoint, structure)
	if arguments == nil {
		f.Missing = fmt.Errorf("it has no tracepoint %s", tracepoint)
	}
	return 0
}

// Constant returns the value of an enumerator.
func (f *Fields) Constant(enum, name string) uint32 {
	var values *btf.Enum
	if f.Kernel.TypeByName(enum, &values) == nil {
		for _, value := range values.Values {
			if value.Name == name {
				return uint32(value.Value)
			}
		}
	}
	f.Missing = fmt.Errorf("enum %s has no %s", enum, name)
	return 0
}

// fieldOffset counts in bits.
func fieldOffset(outer btf.Type, path []string) (uint32, bool) {
	if len(path) == 0 {
		return 0, true
	}
	var members []btf.Member
	switch composite := btf.UnderlyingType(outer).(type) {
	case *btf.Struct:
		members = composite.Members
	case *btf.Union:
		members = composite.Members
	}
	for _, member := range members {
		rest := path
		if member.Name == path[0] {
			rest = path[1:]
		} else if member.Name != "" {
			continue
		}
		if inner, ok := fieldOffset(member.Type, rest); ok {
			return uint32(member.Offset) + inner, true
		}
	}
	return 0, false
}

// TracepointArguments returns a tracepoint's arguments, or nil if the kernel lacks it.
func TracepointArguments(kernel *btf.Spec, name string) []btf.FuncParam {
	var handler *btf.Typedef
	if kernel.TypeByName("btf_trace_"+name, &handler) != nil {
		return nil
	}
	if pointer, ok := btf.As[*btf.Pointer](handler); ok {
		if prototype, ok := btf.As[*btf.FuncProto](pointer.Target); ok && len(prototype.Params) > 0 {
			return prototype.Params[1:] // the first is the handler's own data
		}
	}
	return nil
}

// HasType reports whether the kernel has a type or a function of that name.
func HasType(kernel *btf.Spec, name string) bool {
	types, _ := kernel.AnyTypesByName(name)
	return len(types) > 0
}
