package kbuild

import (
	"path"
	"slices"
	"strconv"
	"strings"
)

// call evaluates one of make's functions. Those that cannot add to a list of objects give nothing.
func (m *makefile) call(function, arguments string) string {
	if function == "eval" {
		m.run(m.expand(arguments))
		return ""
	}
	first, rest := cutOutsideBrackets(arguments, ",")
	second, third := cutOutsideBrackets(rest, ",")
	first = strings.TrimSpace(m.expand(first))
	switch function {
	case "strip", "sort":
		return first
	case "notdir":
		return mapWords(first, path.Base)
	case "basename":
		return mapWords(first, func(word string) string { return strings.TrimSuffix(word, path.Ext(word)) })
	case "addprefix":
		return mapWords(m.expand(rest), func(word string) string { return first + word })
	case "addsuffix":
		return mapWords(m.expand(rest), func(word string) string { return word + first })
	case "subst":
		return strings.ReplaceAll(m.expand(third), first, m.expand(second))
	case "patsubst":
		to := strings.TrimSpace(m.expand(second))
		return mapWords(m.expand(third), func(word string) string { return substitute(first, to, word) })
	case "filter", "filter-out":
		return strings.Join(slices.DeleteFunc(m.words(rest), func(word string) bool {
			return matchesAny(first, word) == (function == "filter-out")
		}), " ")
	case "or", "and":
		return first
	case "if":
		// Both sides, where they are lists; one, where the result is part of a name as in obj-$(if ...).
		then, otherwise := m.expand(second), m.expand(third)
		if strings.Contains(otherwise, ".o") {
			return then + " " + otherwise
		}
		return then
	case "call":
		for i := 1; rest != ""; i++ {
			second, rest = cutOutsideBrackets(rest, ",")
			m.variables[strconv.Itoa(i)] = m.expand(second)
		}
		return m.expand(m.variables[first])
	case "foreach":
		return mapWords(m.expand(second), func(word string) string {
			m.variables[first] = word
			return m.expand(third)
		})
	}
	return ""
}

func mapWords(text string, change func(string) string) string {
	words := strings.Fields(text)
	for i, word := range words {
		words[i] = change(word)
	}
	return strings.Join(words, " ")
}

// match returns what the % of a pattern stands for.
func match(pattern, word string) (stem string, ok bool) {
	prefix, suffix, wild := strings.Cut(pattern, "%")
	if !wild {
		return "", pattern == word
	}
	if stem, ok = strings.CutPrefix(word, prefix); !ok {
		return "", false
	}
	return strings.CutSuffix(stem, suffix)
}

func matchesAny(patterns, word string) bool {
	return slices.ContainsFunc(strings.Fields(patterns), func(pattern string) bool {
		_, ok := match(pattern, word)
		return ok
	})
}

func substitute(from, to, word string) string {
	if stem, ok := match(from, word); ok {
		return strings.Replace(to, "%", stem, 1)
	}
	return word
}
