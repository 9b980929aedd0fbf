package csource

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kprof/kprof/internal/symtab/kernel/srcindex"
)

const (
	// The file that defines this before it includes a trace header gets that header's functions.
	createTracePoints = "CREATE_TRACE_POINTS"
	// maxDepth bounds nested macros and includes.
	maxDepth = 12
)

var (
	systemCall = regexp.MustCompile(`^(?:(?:COMPAT_)?SYSCALL(?:32)?_DEFINE\d|COND_SYSCALL(?:_COMPAT)?)$`)
	attribute  = regexp.MustCompile(`^__(?:(?:cond_)?(?:acquires|releases)(?:_shared)?|must_(?:not_)?hold(?:_shared)?|context_unsafe|attribute__)$`)
)

// scanner reads one compilation unit.
type scanner struct {
	tree       *Tree
	unit       Unit
	follow     bool // includes
	main, file string
	seen       map[string]bool
	macros     map[string]*macro
	makers     map[*macro]bool
	creating   bool // tracepoints
	depth      int

	// Of the declaration that is being read:
	name                          string // the last that a parameter list followed
	static, inline, isInitializer bool
	previous                      string
}

func newScanner(t *Tree, name string) *scanner {
	return &scanner{tree: t, follow: true, main: name, seen: map[string]bool{name: true}, macros: map[string]*macro{}, makers: map[*macro]bool{}}
}

func (s *scanner) scanFile(name string, file *parsed) {
	outer := s.file
	s.file = name
	s.scan(file.tokens, file)
	s.file = outer
}

func (s *scanner) scan(tokens []string, file *parsed) {
	if s.depth > maxDepth {
		return
	}
	s.depth++
	for len(tokens) > 0 {
		token := tokens[0]
		tokens = tokens[1:]
		switch {
		case isDirective(token):
			s.directive(token, file)
			continue
		case isWordByte(token[0]) && len(tokens) > 0 && tokens[0] == "(":
			arguments, rest := cutArguments(tokens)
			if arguments == nil {
				continue // the branches of an #if left it unclosed
			}
			if m := s.macros[token]; m != nil && len(rest) > 0 && rest[0] == "(" {
				// NAME(walk)(parameters) { ... }
				if name := s.spell(slices.Concat([]string{token}, tokens[:len(tokens)-len(rest)]), 0); len(name) == 1 && isWord(name[0]) {
					token = name[0]
					arguments, rest = cutArguments(rest)
				}
			}
			tokens = rest
			if arguments == nil {
				break
			}
			if s.call(token, arguments, len(tokens) > 0 && tokens[0] == block, file) {
				continue
			}
			token = ")"
		case token == block || token == ";":
			if token == block && s.previous == ")" && !s.isInitializer {
				s.define()
			}
			s.name, s.static, s.inline, s.isInitializer = "", false, false, false
		case token == "=":
			s.isInitializer = true
		case token == "static":
			s.static = true
		case token == "inline" || token == "__always_inline" || token == "__inline__" || token == "__inline":
			s.inline = true
		}
		s.previous = token
	}
	s.depth--
}

// define records a function, unless copies of it may lie in any object.
func (s *scanner) define() {
	shared := s.follow && s.inline && strings.HasSuffix(s.file, ".h") || s.static && s.tree.inlines[s.name]
	if s.name == "" || shared {
		return
	}
	s.unit.Functions = append(s.unit.Functions, s.name)
	if renamed := s.spell([]string{s.name}, 0); len(renamed) == 1 && renamed[0] != s.name {
		s.unit.Functions = append(s.unit.Functions, renamed[0])
	}
}

// call reads NAME(ARGUMENTS), and reports whether it was a macro that has been expanded.
func (s *scanner) call(name string, arguments [][]string, beforeBlock bool, file *parsed) bool {
	switch m := s.macro(name); {
	case name == "MODULE_LICENSE":
		// Unit tests that a file includes under their own option bring a licence with them.
		s.unit.Licensed = s.unit.Licensed || s.file == s.main || !strings.Contains(s.file, "test")
	case name == "MODULE_DESCRIPTION" && (s.file == s.main || s.unit.Description == ""):
		s.unit.Description = joinStrings(arguments[0])
	case isTraceEvent(name):
		if strings.HasPrefix(name, "DEFINE_EVENT") && len(arguments) > 1 {
			arguments = arguments[1:] // the first is the class
		}
		if s.creating && len(arguments[0]) == 1 {
			s.unit.Functions = append(s.unit.Functions, srcindex.TracepointKey(arguments[0][0]))
		}
	case strings.Contains(name, "SYSCALL") && systemCall.MatchString(name) && len(arguments[0]) == 1:
		s.unit.Functions = append(s.unit.Functions, srcindex.SystemCallKey(arguments[0][0]))
		s.name = ""
	case strings.HasPrefix(name, "__") && attribute.MatchString(name):
	case m != nil && !m.plain && !s.isInitializer && (s.makesFunctions(m) || beforeBlock && !isWord(s.previous) && s.previous != "*"):
		s.scan(m.expand(arguments), file)
		return true
	default:
		s.name = name
	}
	return false
}

func isWord(token string) bool { return token != "" && isWordByte(token[0]) }

func isTraceEvent(name string) bool {
	switch name {
	case "TRACE_EVENT", "TRACE_EVENT_FN", "TRACE_EVENT_CONDITION", "TRACE_EVENT_FN_COND", "TRACE_EVENT_SYSCALL", "DECLARE_EVENT_CLASS",
		"DEFINE_EVENT", "DEFINE_EVENT_FN", "DEFINE_EVENT_PRINT", "DEFINE_EVENT_CONDITION", "DECLARE_TRACE":
		return true
	}
	return false
}

func (s *scanner) macro(name string) *macro {
	if m := s.macros[name]; m != nil {
		return m
	}
	return s.tree.macros[name]
}

// makesFunctions reports whether a macro defines a function, a tracepoint or a licence, itself or through another.
func (s *scanner) makesFunctions(m *macro) bool {
	makes, known := s.makers[m]
	if known {
		return makes
	}
	s.makers[m] = false
	for i := 1; i < len(m.body) && !makes; i++ {
		switch before := m.body[i-1]; m.body[i] {
		case block:
			makes = before == ")" && !slices.Contains([]string{"do", "if", "for", "(", block}, m.body[0])
		case "(":
			inner := s.macro(before)
			makes = before == "MODULE_LICENSE" || isTraceEvent(before) || inner != nil && s.makesFunctions(inner)
		}
	}
	s.makers[m] = makes
	return makes
}

func (s *scanner) directive(line string, file *parsed) {
	if m := file.macros[line]; m != nil {
		// A header's stand-in for a kernel without tracing must not hide the real macro.
		if old := s.macros[m.name]; old == nil || !s.makesFunctions(old) || s.makesFunctions(m) {
			s.macros[m.name] = m
		}
		return
	}
	keyword, rest := cutWord(line[1:])
	if subject, _ := cutWord(rest); subject == createTracePoints {
		s.creating = keyword == "define"
	}
	rest = strings.TrimSpace(rest)
	if keyword == "include" && s.follow && len(rest) > 2 {
		s.include(rest[1:1+strings.IndexAny(rest[1:]+`"`, `">`)], rest[0] == '"')
	}
}

func (s *scanner) include(included string, quoted bool) {
	tracing := s.creating && (strings.Contains(included, "trace") || strings.Contains(included, "event")) && !strings.HasPrefix(included, "linux/")
	if !quoted && !tracing && strings.HasSuffix(included, ".h") {
		return
	}
	name := s.tree.resolve(included, s.file)
	// A source file includes a template or a trace header again on purpose.
	again := !strings.HasSuffix(s.file, ".h") && (s.creating || !strings.HasSuffix(name, ".h"))
	if name == "" || s.seen[name] && !again || strings.HasPrefix(name, "include/trace/define_") {
		return
	}
	s.seen[name] = true
	s.unit.Includes = append(s.unit.Includes, name)
	s.scanFile(name, s.tree.parse(name))
}

// joinStrings gives the value of adjacent string literals, or "" if there is anything else among them.
func joinStrings(tokens []string) string {
	var joined strings.Builder
	for _, token := range tokens {
		value, err := strconv.Unquote(token)
		if err != nil {
			return ""
		}
		joined.WriteString(value)
	}
	return strings.Join(strings.Fields(joined.String()), " ")
}
