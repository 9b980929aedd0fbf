// Package csource finds the functions that a kernel source file defines, without configuring
// or compiling it. It follows the file's own includes, and expands the macros that make functions.
package csource

import (
	"io/fs"
	"path"
	"regexp"
	"strings"
)

// Unit is what one source file compiles to.
type Unit struct {
	Functions   []string // spelled as srcindex.Key spells symbols
	Includes    []string
	Licensed    bool // it declares MODULE_LICENSE, which makes its object a module
	Description string
}

// Tree reads the files of one kernel release.
type Tree struct {
	files   fs.FS
	byBase  map[string][]string // every file, by its last name
	headers map[string]*parsed
	macros  map[string]*macro // of the public headers
	inlines map[string]bool   // functions of the public headers
}

type parsed struct {
	tokens []string
	macros map[string]*macro // by directive
}

// NewTree prepares to scan a tree, given the paths of all its source files and headers.
func NewTree(files fs.FS, paths []string) *Tree {
	t := &Tree{files: files, byBase: map[string][]string{}, headers: map[string]*parsed{}, macros: map[string]*macro{}}
	inlines := map[string]bool{}
	for _, name := range paths {
		t.byBase[path.Base(name)] = append(t.byBase[path.Base(name)], name)
		if !isPublic(name) || strings.HasPrefix(name, "include/trace/") {
			continue
		}
		file := t.parse(name)
		for _, token := range file.tokens {
			// Of the variants for different configurations, the longest makes the most functions.
			if m := file.macros[token]; m != nil && !m.plain && (t.macros[m.name] == nil || len(m.body) > len(t.macros[m.name].body)) {
				t.macros[m.name] = m
			}
		}
		s := newScanner(t, name)
		s.follow = false
		s.scanFile(name, file)
		for _, function := range s.unit.Functions {
			inlines[function] = true
		}
	}
	t.inlines = inlines
	return t
}

func isPublic(name string) bool {
	return strings.HasPrefix(name, "include/") || strings.HasPrefix(name, "arch/") && strings.Contains(name, "/include/")
}

// Scan reads a C or assembly file.
func (t *Tree) Scan(name string) Unit {
	if strings.HasSuffix(name, ".S") {
		return t.scanAssembly(name, 0)
	}
	s := newScanner(t, name)
	s.scanFile(name, t.parse(name))
	return s.unit
}

func (t *Tree) parse(name string) *parsed {
	if file := t.headers[name]; file != nil {
		return file
	}
	data, _ := fs.ReadFile(t.files, name) // the walk has just found it
	file := &parsed{tokens: lex(string(data)), macros: map[string]*macro{}}
	isHeader := strings.HasSuffix(name, ".h")
	for i, token := range file.tokens {
		if isHeader {
			token = strings.Clone(token) // lets go of headers that are megabytes of register numbers
			file.tokens[i] = token
		}
		if keyword, rest := cutWord(token[1:]); isDirective(token) && keyword == "define" && !strings.Contains(rest, createTracePoints) {
			file.macros[token] = parseMacro(rest)
		}
	}
	if isHeader {
		t.headers[name] = file
	}
	return file
}

// resolve finds an included file. The Makefile's -I options are not known, so the nearest of that name stands in.
func (t *Tree) resolve(included, from string) (best string) {
	beside, nearest := path.Join(path.Dir(from), included), 0
	suffix := "/" + strings.TrimLeft(included, "./")
	for _, candidate := range t.byBase[path.Base(included)] {
		if candidate == beside && candidate != from {
			return candidate
		}
		if !strings.HasSuffix("/"+candidate, suffix) || candidate == from {
			continue
		}
		shared := 0
		for shared < min(len(from), len(candidate)) && from[shared] == candidate[shared] {
			shared++
		}
		nearness := strings.Count(from[:shared], "/")
		if candidate == "include"+suffix || !strings.HasSuffix(included, ".h") {
			nearness += 2
		}
		if nearness > max(1, nearest) {
			best, nearest = candidate, nearness
		}
	}
	return best
}

var assemblyName = regexp.MustCompile(`(?m)^\s*(?:\w*(?:FUNC_START|CODE_START|FUNC_ALIAS|INNER_LABEL|ENTRY)\w*\(\s*(\w+)|#\s*include\s+"(.*\.S)")`)

func (t *Tree) scanAssembly(name string, depth int) (unit Unit) {
	data, _ := fs.ReadFile(t.files, name)
	for _, match := range assemblyName.FindAllStringSubmatch(string(data), -1) {
		if match[1] != "" {
			unit.Functions = append(unit.Functions, strings.TrimPrefix(match[1], "__pi_"))
		} else if included := t.resolve(match[2], name); included != "" && depth < maxDepth {
			unit.Functions = append(unit.Functions, t.scanAssembly(included, depth+1).Functions...)
			unit.Includes = append(unit.Includes, included)
		}
	}
	return unit
}
