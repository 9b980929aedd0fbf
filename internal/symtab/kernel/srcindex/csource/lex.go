package csource

import "strings"

// block is the token for a pair of braces with all that is inside.
const block = "{}"

// lexer cuts C into the tokens outside any braces. A directive is one token, from # to the end of its line.
type lexer struct {
	text       string
	at         int
	depth      int
	conditions []condition
	tokens     []string
}

// condition is an open #if. All its branches are read, except those that no built-in code takes.
type condition struct {
	depth      int // of braces at the #if, from which each branch starts
	dead       bool
	elseIsDead bool
}

func lex(text string) []string {
	l := lexer{text: text}
	for l.at < len(text) {
		l.next()
	}
	return l.tokens
}

func (l *lexer) emit(token string) {
	if l.depth > 0 {
		return
	}
	for _, c := range l.conditions {
		if c.dead {
			return
		}
	}
	l.tokens = append(l.tokens, token)
}

func (l *lexer) next() {
	start := l.at
	c := l.text[start]
	l.at++
	switch {
	case c <= ' ' || c == '\\':
	case isWordByte(c):
		for l.at < len(l.text) && isWordByte(l.text[l.at]) {
			l.at++
		}
		l.emit(l.text[start:l.at])
	case c == '/' && l.skipComment():
	case c == '"' || c == '\'':
		l.skipQuoted(c)
		l.emit(l.text[start:l.at])
	case c == '{':
		l.emit(block)
		l.depth++
	case c == '}':
		l.depth = max(0, l.depth-1)
	case c == '#' && strings.HasPrefix(l.text[l.at:], "#"):
		l.at++
		l.emit("##")
	case c == '#' && strings.TrimLeft(l.text[strings.LastIndexByte(l.text[:start], '\n')+1:start], " \t") == "":
		l.directive(start)
	default:
		l.emit(l.text[start:l.at])
	}
}

func isWordByte(c byte) bool {
	return c|0x20 >= 'a' && c|0x20 <= 'z' || c >= '0' && c <= '9' || c == '_'
}

// skipComment is called after a slash.
func (l *lexer) skipComment() bool {
	rest := l.text[l.at:]
	switch {
	case strings.HasPrefix(rest, "*"):
		_, rest, _ = strings.Cut(rest[1:], "*/")
		l.at = len(l.text) - len(rest)
	case strings.HasPrefix(rest, "/"):
		comment, _, _ := strings.Cut(rest, "\n")
		l.at += len(comment)
	default:
		return false
	}
	return true
}

func (l *lexer) skipQuoted(quote byte) {
	for l.at < len(l.text) && l.text[l.at] != '\n' {
		c := l.text[l.at]
		l.at++
		if c == quote {
			return
		} else if c == '\\' && l.at < len(l.text) {
			l.at++
		}
	}
}

func (l *lexer) directive(start int) {
	for l.at < len(l.text) && (l.text[l.at] != '\n' || l.text[l.at-1] == '\\') {
		c := l.text[l.at]
		l.at++
		switch c {
		case '/':
			l.skipComment()
		case '"':
			l.skipQuoted(c)
		}
	}
	line := l.text[start:l.at]
	keyword, rest := cutWord(line[1:])
	subject, _ := cutWord(rest)
	top := len(l.conditions) - 1
	switch keyword {
	case "if", "ifdef", "ifndef":
		// STATIC and PREBOOT mark the copies of the decompressors that unpack the kernel itself.
		never := subject == "MODULE" || subject == "0" || subject == "STATIC" || strings.HasSuffix(subject, "PREBOOT")
		l.conditions = append(l.conditions, condition{l.depth, never && keyword != "ifndef", never && keyword == "ifndef"})
	case "else", "elif":
		if top >= 0 {
			l.depth, l.conditions[top].dead = l.conditions[top].depth, l.conditions[top].elseIsDead
		}
	case "endif":
		l.conditions = l.conditions[:max(0, top)]
	case "include", "undef":
		l.emit(line)
	case "define":
		// Most plain macros are numbers, which can never be part of a function's name.
		_, after := cutWord(rest)
		if value, _ := cutWord(after); strings.HasPrefix(after, "(") || value != "" && value[0] > '9' || subject == createTracePoints {
			l.emit(line)
		}
	}
}

func cutWord(text string) (word, rest string) {
	text = strings.TrimLeft(text, " \t")
	end := 0
	for end < len(text) && isWordByte(text[end]) {
		end++
	}
	return text[:end], text[end:]
}

func isDirective(token string) bool { return len(token) > 2 && token[0] == '#' }
