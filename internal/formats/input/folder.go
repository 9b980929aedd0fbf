package input

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kprof/kprof/internal/formats/pprof"
)

// nameSlack is how far outside a range a file's name must put it for the file to be skipped unread.
// Any nearer file is read, and the times inside it decide.
const nameSlack = time.Minute

var endings = []string{".pb.gz", ".pb", ".pprof", ".pprof.gz", ".prof"}

type file struct {
	path  string
	start time.Time // as its name says, or zero
}

// listFolder returns a folder's profiles in the order of their names.
func listFolder(dir string) ([]file, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, explainOpen(err)
	}
	var files []file
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasPrefix(name, ".") || !slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) }) {
			continue
		}
		path := filepath.Join(dir, name)
		// Only regular files are listed, because opening a pipe would wait for ever.
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			start, _ := pprof.ParseName(name)
			files = append(files, file{path, start})
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("the folder %s has no profiles (%s); give the one that kprof serve --dir writes to", dir, strings.Join(endings, ", "))
	}
	return files, nil
}

// candidates returns the files that may overlap a range: all but those whose names rule it out.
func candidates(files []file, during Range) []file {
	// However long its window was, the last file to start before the range may reach into it.
	var from time.Time
	for _, f := range files {
		if f.start.Before(during.Since.Add(-nameSlack)) && f.start.After(from) {
			from = f.start
		}
	}
	return slices.DeleteFunc(slices.Clone(files), func(f file) bool {
		late := !during.Until.IsZero() && f.start.After(during.Until.Add(nameSlack))
		return !f.start.IsZero() && (f.start.Before(from) || late)
	})
}
