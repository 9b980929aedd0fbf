package sym

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
)

// side says whose code a frame is. Only the kernel's get a note.
type side int

const (
	unproven side = iota
	kernelSide
	userSide
)

// frame is a place in a trace: a name, perhaps with an offset, or an address, or both.
type frame struct {
	text    string // as the trace has it
	ref     reference
	address uint64
	side    side
	// hasOffset is false for a bare name.
	hasOffset bool
	// needsMatch says that the tag may be a program's name, so the frame is the kernel's only if that module has it.
	needsMatch bool
	// isDelimiter is set for the dashes that bcc can print between a kernel stack and a user stack.
	isDelimiter bool
}

// newFrame reads name[+OFFSET[/SIZE]][ [module]].
func newFrame(place string, side side) *frame {
	f := &frame{text: place, side: side, hasOffset: strings.Contains(place, "+")}
	if !f.hasOffset {
		name, tag, _ := strings.Cut(place, " ")
		place = name + "+0 " + tag
	}
	f.ref, _ = parseReference(place) // a place that cannot be read then has no match
	if f.ref.module == "kernel" {
		f.ref.module, f.side = "", kernelSide
	}
	return f
}

func isKernelAddress(address uint64) bool {
	const vsyscallPage = 0xffffffffff600
	return address>>56 == 0xff && address>>12 != vsyscallPage
}

// addressFrame returns nil unless the text is an address.
func addressFrame(text string) *frame {
	address, ok := parseAddress(text)
	switch {
	case !ok:
		return nil
	case isKernelAddress(address):
		return &frame{text: text, address: address, side: kernelSide}
	}
	return &frame{text: text, side: userSide}
}

// setBinary takes what perf prints in parentheses, which outranks the address: that may be relative to the file.
func (f *frame) setBinary(binary string) {
	file := path.Base(strings.TrimSpace(binary))
	module, _, isModule := strings.Cut(file, ".ko")
	// A release follows the name of many images. With any other ending, such as vmlinux-tool, the file may be a program.
	ending, isImage := strings.CutPrefix(file, "vmlinux")
	isSurelyImage := isImage && (ending == "" || len(ending) > 1 && ending[0] == '-' && unicode.IsDigit(rune(ending[1])))
	switch {
	case binary == "" || strings.HasPrefix(binary, "[unknown"):
	case strings.HasPrefix(binary, "[kernel.") || binary == "/proc/kcore" || isSurelyImage || isImage && f.side == kernelSide:
		f.side = kernelSide
	case isModule && slices.Contains([]string{"", ".xz", ".gz", ".zst", ".debug"}, file[len(module+".ko"):]):
		f.side, f.ref.module = kernelSide, kallsyms.ModuleName(module)
	case strings.HasPrefix(binary, "[guest") || binary == "inlined":
		f.side = userSide // neither has a symbol in this kernel
	case binary[0] == '[' && f.side == kernelSide:
		f.ref.module = kallsyms.ModuleName(strings.Trim(binary, "[]"))
	default:
		f.side = userSide
	}
}

// addressedFrame takes a match of patterns.addressed.
func addressedFrame(found []string) *frame {
	address, _ := parseAddress("0x" + strings.TrimPrefix(found[1], "0x"))
	f := &frame{text: found[1]}
	if _, isNumber := parseAddress(found[2]); isNumber {
		return &frame{side: userSide} // a dump of memory
	} else if found[2] != "[unknown]" {
		f = newFrame(found[2], unproven)
	}
	if isKernelAddress(address) {
		f.side, f.address = kernelSide, address
	} else if f.side == unproven {
		f.side = userSide
	}
	f.setBinary(found[3])
	if f.address == 0 && f.ref.name == "" {
		f.side = userSide
	}
	return f
}

// stackFrame returns the frame that a line consists of, as in a stack of perf script, bpftrace or bcc, or else nil.
func (p *patterns) stackFrame(content string) *frame {
	trimmed := strings.TrimLeft(content, " \t")
	if trimmed == "" || strings.Contains(trimmed, "/0x") {
		return nil
	}
	if trimmed != content && (trimmed == "-" || trimmed == "--") {
		return &frame{side: userSide, isDelimiter: true}
	}
	if f := addressFrame(trimmed); f != nil && strings.Trim(trimmed, "0123456789") != "" {
		f.ref.isReturn = true
		return f
	}
	first, _, hasSpace := strings.Cut(trimmed, " ")
	if hasSpace && strings.Trim(first, "0123456789abcdefx") == "" {
		if found := p.addressed.FindStringSubmatch(trimmed); found != nil && found[0] == trimmed {
			return addressedFrame(found)
		}
	}
	if f := p.namedFrame(trimmed); f != nil {
		f.ref.isReturn = strings.Contains(trimmed, "+0x")
		return f
	}
	// These must not end a stack, since they are the evidence that it is a program's.
	isUserName := strings.Contains(trimmed, "::") || !hasSpace && strings.ContainsAny(trimmed[1:], "@+") && !strings.Contains(trimmed, "=")
	if trimmed != content && (isUserName || strings.HasPrefix(trimmed, "[unknown]") || strings.HasPrefix(trimmed, "[Missed ")) && !strings.ContainsAny(trimmed, "%;") {
		return &frame{side: userSide}
	}
	return nil
}

// namedFrame returns nil unless the text could be the name of a kernel function, with what bpftrace and bcc add to one.
func (p *patterns) namedFrame(text string) *frame {
	found := p.alone.FindStringSubmatch(text)
	if found == nil {
		return nil
	}
	f := newFrame(found[1]+found[2]+found[3], unproven)
	if found[4] != "" {
		f.side = kernelSide
	}
	f.setBinary(found[5])
	return f
}

// anyFrame reads an item that is known to be a frame.
func (p *patterns) anyFrame(text string) *frame {
	if f := addressFrame(text); f != nil {
		return f
	} else if f := p.namedFrame(text); f != nil {
		return f
	}
	return &frame{text: text, side: userSide, isDelimiter: text == "-"}
}

// foldedFrames returns nil unless a line is a folded stack.
func (p *patterns) foldedFrames(content string) (frames []*frame) {
	if !strings.Contains(content, ";") || strings.Contains(content, "/0x") || strings.Contains(content, "  ") && strings.Contains(content, ");") {
		return nil
	}
	if found := p.folded.FindStringSubmatch(strings.TrimSpace(content)); found != nil {
		for item := range strings.SplitSeq(strings.Join(found[1:], ""), ";") {
			frames = append(frames, p.anyFrame(item))
		}
	}
	return frames
}
