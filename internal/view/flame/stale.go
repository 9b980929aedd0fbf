package flame

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
)

const (
	dataElement = `<script id="data" type="application/json">`
	// A page's title and index lie within this many bytes of its start.
	maxPageHead = 256 << 10
)

// removeStalePages removes the pages of an earlier Split, but for those just written, whose names are given in lower case.
// It knows a page by its contents and its name together, so a page that was renamed or written with -o stays.
func removeStalePages(dir string, written map[string]bool) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return fmt.Errorf("look for earlier pages: %w", err)
	}
	defer root.Close()
	entries, err := os.ReadDir(dir)
	if err != nil {
		return fmt.Errorf("look for earlier pages: %w", err)
	}
	for _, entry := range entries {
		name := entry.Name()
		stem, isPage := strings.CutSuffix(name, ".html")
		if !isPage || !entry.Type().IsRegular() || written[strings.ToLower(name)] {
			continue
		}
		base, number, _ := strings.Cut(stem, ".")
		if module := splitModule(root, name); module != "" && base == baseName(module) && strings.Trim(number, "0123456789") == "" {
			if err := root.Remove(name); err != nil {
				return fmt.Errorf("cannot remove a page of an earlier profile from %s: %w; remove it, or choose another folder", dir, err)
			}
		}
	}
	return nil
}

// splitModule returns the module that Split wrote a file for, or "" if Split did not write it.
func splitModule(root *os.Root, name string) string {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, maxPageHead))
	_, data, _ := bytes.Cut(head, []byte(dataElement))
	data, _, isSplit := bytes.Cut(data, []byte(`,"index":"`+indexFile+`"`))
	var fields struct{ Title string }
	if !isSplit || json.Unmarshal(append(data, '}'), &fields) != nil {
		return ""
	}
	filter, isModule := strings.CutPrefix(fields.Title, "Stacks through ")
	if !isModule {
		return ""
	}
	module, _, _ := strings.Cut(filter, ", ")
	return module
}
