// Package docs checks the README and the manual: that their links lead somewhere, and that their commands work.
package docs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	h "github.com/kprof/kprof/test/harness"
)

func TestMain(m *testing.M) { h.Main(m) }

// page is a Markdown file, divided into its prose and its blocks of commands.
type page struct {
	path, prose string
	blocks      []block
}

// block is the commands of one code block, without their prompts and comments. Its name is its page and line.
type block struct {
	name     string
	commands []string
}

func readPages(t *testing.T) (pages []page) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(h.Root(), "docs", "*.md"))
	h.Must(t, err)
	for _, path := range append(paths, filepath.Join(h.Root(), "README.md")) {
		pages = append(pages, readPage(t, path))
	}
	return pages
}

var comment = regexp.MustCompile(`(^|\s+)#( .*)?$`)

// readPage takes every line of an sh block for a command, and those lines of a console block that have a prompt.
// It refuses any other kind of block but text, so that no command escapes the tests.
func readPage(t *testing.T, path string) page {
	t.Helper()
	text, err := os.ReadFile(path)
	h.Must(t, err)
	p, language, previous := page{path: path}, "", ""
	for i, line := range strings.Split(string(text), "\n") {
		place := fmt.Sprintf("%s:%d", filepath.Base(path), i+1)
		tag, isFence := strings.CutPrefix(strings.TrimSpace(line), "```")
		switch {
		case isFence && language != "":
			language = ""
		case isFence && (tag == "sh" || tag == "console" || tag == "text"):
			language = tag
			p.blocks = append(p.blocks, block{name: place})
		case isFence || language == "" && previous == "" && strings.HasPrefix(line, "    "):
			t.Fatalf("%s: this code block has no known language; fence it as sh, console or text", place)
		case language == "":
			p.prose += line + "\n"
		case language == "sh" || language == "console" && strings.HasPrefix(line, "$ "):
			if command := comment.ReplaceAllString(strings.TrimPrefix(line, "$ "), ""); command != "" {
				last := &p.blocks[len(p.blocks)-1]
				last.commands = append(last.commands, command)
			}
		}
		previous = line
	}
	return p
}
