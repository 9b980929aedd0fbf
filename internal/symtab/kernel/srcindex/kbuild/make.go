package kbuild

import (
	"io/fs"
	"path"
	"regexp"
	"strings"
)

// maxDepth bounds includes and variables that refer to themselves.
const maxDepth = 16

var assignment = regexp.MustCompile(`^(?:(?:export|override)\s+)?((?:[^\s:=+?$]|\$[({](?:[^()]|\([^()]*\))*[)}])+)\s*([:+?]?=)\s*(.*)$`)

// makefile evaluates as much of GNU make as lists of objects need. It reads a Makefile for all
// configurations at once: every option is on, and both sides of each condition are taken.
type makefile struct {
	tree      fs.FS
	variables map[string]string // unexpanded
	depth     int
}

func (m *makefile) read(name string) {
	data, err := fs.ReadFile(m.tree, path.Clean(name))
	if err == nil {
		m.run(strings.ReplaceAll(string(data), "\\\n", " "))
	}
}

func (m *makefile) run(text string) {
	if m.depth > maxDepth {
		return
	}
	m.depth++
	defer func() { m.depth-- }()
	conditions, defining := 0, ""
	for line := range strings.SplitSeq(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		line = strings.TrimSpace(line)
		keyword := line[:strings.IndexAny(line+" ", " \t(")]
		switch {
		case keyword == "define":
			defining = strings.TrimSpace(line[len(keyword):])
		case keyword == "endef":
			defining = ""
		case defining != "":
			m.variables[defining] += line + "\n"
		case keyword == "ifdef" || keyword == "ifndef" || keyword == "ifeq" || keyword == "ifneq":
			conditions++
		case keyword == "endif":
			conditions--
		case keyword == "include" || keyword == "-include":
			for _, included := range m.words(line[len(keyword):]) {
				m.read(included)
			}
		default:
			if parts := assignment.FindStringSubmatch(line); parts != nil {
				m.assign(parts[1], parts[2], parts[3], conditions > 0)
			} else if keyword == "$" {
				m.expand(line) // for the $(eval ...) in it
			}
		}
	}
}

func (m *makefile) assign(target, operator, value string, conditional bool) {
	name := strings.TrimSpace(m.expand(target))
	old, defined := m.variables[name]
	if operator == "?=" && defined {
		return
	}
	if operator == ":=" {
		value = m.expand(value)
	}
	// The index covers every configuration, so a conditional assignment adds to the value and does not replace it.
	if defined && (operator == "+=" || conditional || name != target || strings.HasSuffix(name, "-y")) {
		value = old + " " + value
	}
	m.variables[name] = value
}

func (m *makefile) words(text string) []string { return strings.Fields(m.expand(text)) }

func (m *makefile) expand(text string) string {
	if m.depth > maxDepth {
		return ""
	}
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "$")
		out.WriteString(before)
		if !found || after == "" {
			return out.String()
		}
		reference, rest := after[:1], after[1:]
		if reference == "(" || reference == "{" {
			reference, rest = cutOutsideBrackets(rest, ")}")
		}
		m.depth++
		out.WriteString(m.evaluate(reference))
		m.depth--
		text = rest
	}
}

// cutOutsideBrackets cuts at the first separator that is not inside a nested reference.
func cutOutsideBrackets(text, separators string) (before, after string) {
	depth := 0
	for i, c := range text {
		switch {
		case depth == 0 && strings.ContainsRune(separators, c):
			return text[:i], text[i+1:]
		case c == '(' || c == '{':
			depth++
		case c == ')' || c == '}':
			depth--
		}
	}
	return text, ""
}

// evaluate gives the value of what stands inside $(...).
func (m *makefile) evaluate(reference string) string {
	if function, arguments := cutOutsideBrackets(reference, " \t"); arguments != "" {
		return m.call(function, arguments)
	}
	name, substitution, _ := strings.Cut(m.expand(reference), ":")
	value, defined := m.variables[name]
	if !defined && strings.HasPrefix(name, "CONFIG_") {
		value = "y"
	}
	value = m.expand(value)
	if from, to, ok := strings.Cut(substitution, "="); ok {
		if !strings.Contains(from, "%") {
			from, to = "%"+from, "%"+to
		}
		return mapWords(value, func(word string) string { return substitute(from, to, word) })
	}
	return value
}
