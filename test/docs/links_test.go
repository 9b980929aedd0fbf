package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	h "github.com/kprof/kprof/test/harness"
)

var (
	link        = regexp.MustCompile(`\]\(([^)]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

// anchors returns the anchors of a page's headings, as GitHub spells them.
func (p page) anchors() (anchors []string) {
	for _, match := range heading.FindAllStringSubmatch(p.prose, -1) {
		anchors = append(anchors, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return anchors
}

// follow checks that a file exists and has the anchor, if there is one.
func follow(t *testing.T, from, path, anchor string) {
	t.Helper()
	if _, err := os.Stat(path); err != nil {
		t.Errorf("%s: %v", from, err)
	} else if anchor != "" && !slices.Contains(readPage(t, path).anchors(), anchor) {
		t.Errorf("%s: %s has no heading #%s", from, filepath.Base(path), anchor)
	}
}

func TestLinksLeadSomewhereAndEveryFileIsLinked(t *testing.T) {
	linked := map[string]bool{}
	for _, p := range readPages(t) {
		for _, match := range link.FindAllStringSubmatch(p.prose, -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(match[1], "#")
			path := p.path
			if file != "" {
				path = filepath.Join(filepath.Dir(p.path), file)
				linked[path] = true
			}
			follow(t, filepath.Base(p.path), path, anchor)
		}
	}
	files, err := filepath.Glob(filepath.Join(h.Root(), "docs", "*"))
	h.Must(t, err)
	for _, file := range files {
		if !linked[file] {
			t.Errorf("no page links to %s", file)
		}
	}
}

func TestPagesThatTheSourceNamesExist(t *testing.T) {
	args := []string{"-rIoE", `docs/[a-z-]+\.(md|png)(#[a-z-]+)?`}
	for _, folder := range []string{"bpf", "cmd", "internal", "packaging", "scripts", "test"} {
		args = append(args, filepath.Join(h.Root(), folder))
	}
	for line := range strings.Lines(testenv.Run(t, "grep", args...)) {
		source, target, _ := strings.Cut(strings.TrimSpace(line), ":")
		file, anchor, _ := strings.Cut(target, "#")
		follow(t, source, filepath.Join(h.Root(), file), anchor)
	}
}
