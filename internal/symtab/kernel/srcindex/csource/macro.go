package csource

import (
	"slices"
	"strings"
)

type macro struct {
	name       string
	plain      bool // it has no parameter list
	parameters []string
	body       []string
}

// parseMacro reads what follows #define.
func parseMacro(definition string) *macro {
	// On one line, the # that quotes a parameter is not taken for a directive.
	tokens := lex(strings.ReplaceAll(definition, "\\\n", " "))
	if _, after := cutWord(definition); !strings.HasPrefix(after, "(") {
		return &macro{name: tokens[0], plain: true, body: tokens[1:]}
	}
	parameters, rest := cutArguments(tokens[1:])
	m := &macro{name: tokens[0], body: rest}
	for _, p := range parameters {
		if len(p) > 0 {
			m.parameters = append(m.parameters, strings.Replace(p[0], ".", "__VA_ARGS__", 1))
		}
	}
	return m
}

// cutArguments splits the list in parentheses that the tokens start with.
func cutArguments(tokens []string) (arguments [][]string, rest []string) {
	depth, start := 0, 1
	for i, token := range tokens {
		switch token {
		case "(":
			depth++
		case ")":
			depth--
			if depth == 0 {
				return append(arguments, tokens[start:i]), tokens[i+1:]
			}
		case ",":
			if depth == 1 {
				arguments, start = append(arguments, tokens[start:i]), i+1
			}
		}
	}
	return nil, nil
}

func (m *macro) expand(arguments [][]string) []string {
	var out []string
	paste, previousEmpty := false, true
	for _, token := range m.body {
		if token == "##" {
			paste = !previousEmpty
			continue
		}
		value := []string{token}
		if i := slices.Index(m.parameters, token); i >= 0 {
			value = m.argument(i, arguments)
		}
		previousEmpty = len(value) == 0 && !paste
		if paste && len(value) > 0 && out[len(out)-1] != "," {
			out[len(out)-1] += value[0]
			value = value[1:]
		}
		out, paste = append(out, value...), false
	}
	return out
}

// argument gives the last parameter all that is left, as a variadic one takes.
func (m *macro) argument(i int, arguments [][]string) []string {
	if i >= len(arguments) {
		return nil
	}
	value := slices.Clone(arguments[i])
	if i == len(m.parameters)-1 {
		for _, more := range arguments[i+1:] {
			value = append(append(value, ","), more...)
		}
	}
	return value
}

// spell expands a function's name through all the macros that rename or paste it together.
func (s *scanner) spell(tokens []string, depth int) (out []string) {
	for len(tokens) > 0 && depth < 4*maxDepth {
		token := tokens[0]
		tokens = tokens[1:]
		switch m := s.macro(token); {
		case m != nil && m.plain && !slices.Contains(m.body, token):
			tokens, depth = slices.Concat(m.body, tokens), depth+1
		case m != nil && !m.plain && len(tokens) > 0 && tokens[0] == "(":
			var arguments [][]string
			arguments, tokens = cutArguments(tokens)
			for i := 0; i < len(arguments) && !slices.Contains(m.body, "##"); i++ {
				arguments[i] = s.spell(arguments[i], depth+1)
			}
			tokens, depth = slices.Concat(m.expand(arguments), tokens), depth+1
		default:
			out = append(out, token)
		}
	}
	return out
}
