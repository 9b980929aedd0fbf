package kallsyms

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

// Limits on a list. The largest distribution kernels, with all their modules loaded, have under a million symbols.
const (
	MaxSymbols  = 4 << 20
	MaxFileSize = 512 << 20
	maxTags     = math.MaxUint16 - 1
)

// ErrHiddenAddresses means that the kernel printed zeros in place of its addresses.
var ErrHiddenAddresses = errors.New("the kernel's addresses are hidden")

var errNotSymbol = errors.New(`want "ADDRESS [SIZE] TYPE NAME [MODULE]..."; fix or delete the line`)

// Parse reads a list in any dialect. It passes over what surrounds a pasted one, such as a shell's prompts.
func Parse(r io.Reader) (*List, error) {
	lines, err := NewLines(r, MaxFileSize)
	if err != nil {
		return nil, err
	}
	p := parser{list: &List{Tags: []Tag{{}}}, tags: map[string]uint16{}}
	var stray error // a line after the first symbol that is only harmless if no symbol follows
	for lines.Next() {
		line := lines.Bytes()
		switch symbol, err := p.parseLine(line); {
		case err == nil && stray != nil:
			return nil, stray
		case err == nil && p.count == MaxSymbols:
			return nil, fmt.Errorf("more than %d symbols, which no kernel has", MaxSymbols)
		case err == nil:
			p.add(symbol)
		case line[0] == '#':
			p.list.Inferred = p.list.Inferred || strings.Join(strings.Fields(string(line)), " ") == InferredMark
		case isUndefined(line):
		case startsWithAddress(line):
			return nil, lines.Blame(err)
		case p.count > 0 && stray == nil:
			stray = lines.Blame(err)
		}
	}
	if err := lines.Err(); err != nil {
		return nil, err
	}
	return p.finish()
}

type parser struct {
	list  *List
	count int
	// Symbols and names are kept in blocks, since the length of a file in /proc is not known ahead.
	blocks [][]Symbol
	names  strings.Builder
	tags   map[string]uint16
	sized  bool // the dialect has a SIZE column
}

func (p *parser) add(s Symbol) {
	const blockLength = 2048
	if p.count%blockLength == 0 {
		p.blocks = append(p.blocks, make([]Symbol, 0, blockLength))
	}
	last := &p.blocks[len(p.blocks)-1]
	*last = append(*last, s)
	p.count++
}

func (p *parser) keep(name []byte) string {
	if p.names.Cap()-p.names.Len() < len(name) {
		p.names = strings.Builder{}
		p.names.Grow(64 << 10)
	}
	p.names.Write(name)
	return p.names.String()[p.names.Len()-len(name):]
}

func (p *parser) finish() (*List, error) {
	l := p.list
	l.Symbols = slices.Concat(p.blocks...)
	if len(l.Symbols) == 0 {
		return nil, errors.New("no symbols in it; give a copy of /proc/kallsyms, /proc/kallmodsyms or System.map")
	}
	// Per-CPU and absolute symbols may be zero, or stay visible; code never does.
	isText := func(s Symbol) bool { return s.IsText() }
	if slices.ContainsFunc(l.Symbols, isText) && !slices.ContainsFunc(l.Symbols, func(s Symbol) bool { return s.IsText() && s.Addr != 0 }) {
		return nil, ErrHiddenAddresses
	}
	l.arrange()
	return l, nil
}

func (p *parser) parseLine(line []byte) (s Symbol, err error) {
	address, rest := cutField(line)
	var ok bool
	s.Addr, ok = parseHex(address)
	if !ok && string(address) != "(null)" {
		return s, errNotSymbol
	}
	// A size may look like a type, so only the count of fields before the annotations tells the dialect.
	var fields [3][]byte
	count := 0
	for ; len(rest) > 0 && rest[0] != '[' && rest[0] != '{'; count++ {
		if count == len(fields) {
			return s, errNotSymbol
		}
		fields[count], rest = cutField(rest)
	}
	kind, name := fields[0], fields[1]
	if size, isHex := parseHex(fields[0]); isHex && len(fields[1]) == 1 && (count == 3 || p.sized) {
		s.Size, kind, name = uint32(min(size, math.MaxUint32)), fields[1], fields[2]
		p.sized = true
	} else if count == 3 {
		return s, errNotSymbol
	}
	if len(kind) != 1 || !isType(kind[0]) || len(address) < 6 && p.count == 0 && len(name) == 0 {
		return s, errNotSymbol
	}
	s.Type, s.Name = kind[0], p.keep(name)
	if len(rest) > 0 {
		s.Tag, err = p.parseTag(rest)
	}
	return s, err
}

// parseTag reads "[mod_a] [mod_b] {dir/object.o}".
func (p *parser) parseTag(annotations []byte) (uint16, error) {
	annotations, _, _ = bytes.Cut(annotations, []byte("{"))
	if len(annotations) == 0 {
		return 0, nil
	}
	if index, ok := p.tags[string(annotations)]; ok {
		return index, nil
	}
	tag := Tag{Owner: Loadable}
	for rest := string(annotations); rest != ""; rest = strings.TrimLeft(rest, " \t") {
		inside, after, closed := strings.Cut(rest[1:], "]")
		names := strings.Fields(inside) // a build ID may follow the name
		if rest[0] != '[' || !closed || len(names) == 0 {
			return 0, errNotSymbol
		}
		tag.Names, rest = append(tag.Names, ModuleName(names[0])), after
	}
	slices.Sort(tag.Names)
	tag.Names = slices.Compact(tag.Names)
	if tag.Names[0] == "bpf" {
		tag.Owner = BPF
	} else if strings.HasPrefix(tag.Names[0], "__builtin__") {
		tag.Owner = Generated
	}
	if len(p.list.Tags) == maxTags {
		return 0, fmt.Errorf("more than %d modules, which no kernel has", maxTags)
	}
	index := uint16(len(p.list.Tags))
	p.list.Tags = append(p.list.Tags, tag)
	p.tags[string(annotations)] = index
	return index, nil
}

// ModuleName spells a module's file name, without its ending, as the kernel does.
func ModuleName(base string) string { return strings.ReplaceAll(base, "-", "_") }

func cutField(line []byte) (field, rest []byte) {
	end := bytes.IndexByte(line, ' ')
	if end < 0 {
		end = len(line)
	}
	if tab := bytes.IndexByte(line[:end], '\t'); tab >= 0 {
		end = tab
	}
	field, rest = line[:end], line[end:]
	for len(rest) > 0 && (rest[0] == ' ' || rest[0] == '\t') {
		rest = rest[1:]
	}
	return field, rest
}

func parseHex(digits []byte) (value uint64, ok bool) {
	if len(digits) > 2 && digits[0] == '0' && digits[1]|0x20 == 'x' {
		digits = digits[2:]
	}
	for _, c := range digits {
		digit := c - '0'
		if digit > 9 {
			digit = c | 0x20 - 'a'
			if digit > 5 {
				return 0, false
			}
			digit += 10
		}
		value = value<<4 | uint64(digit)
	}
	return value, len(digits) > 0 && len(digits) <= 16
}

func isType(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' || c == '?' || c == '-' }

// isUndefined recognizes nm's lines for symbols that have no address.
func isUndefined(line []byte) bool {
	kind, name := cutField(line)
	_, rest := cutField(name)
	return len(kind) == 1 && strings.Contains("Uvw", string(kind)) && len(name) > 0 && len(rest) == 0
}

// startsWithAddress tells a damaged symbol from a prompt, which may begin with a container's 12-digit name.
func startsWithAddress(line []byte) bool {
	field, _ := cutField(line)
	_, ok := parseHex(field)
	return ok && len(field) >= 8 || bytes.HasPrefix(field, []byte("ffff"))
}
