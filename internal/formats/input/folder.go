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

// patterns match the names that are read in a folder. Only the first group that has a match counts,
// since a folder often holds one recording in several formats.
var patterns = [][]string{
	{"*.pb.gz", "*.pb", "*.pprof", "*.pprof.gz", "*.prof"},
	{"*.data", "*.data.gz", "perf.data.[0-9]*"},
	{"*.folded", "*.folded.gz", "*.collapsed", "*.collapsed.gz"},
}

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
	for _, group := range patterns {
		var files []file
		for _, entry := range entries {
			name := entry.Name()
			if strings.HasPrefix(name, ".") || !slices.ContainsFunc(group, func(pattern string) bool { return matches(pattern, name) }) {
				continue
			}
			path := filepath.Join(dir, name)
			// Only regular files are listed, because opening a pipe would wait for ever.
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				start, _ := pprof.ParseName(name)
				files = append(files, file{path, start})
			}
		}
		if files != nil {
			return files, nil
		}
	}
	return nil, fmt.Errorf("the folder %s has no profiles (%s); name the files, or give the folder that kprof serve --dir writes to",
		dir, strings.Join(slices.Concat(patterns...), ", "))
}

// Files returns the paths, with the profiles in each folder after it.
func Files(paths []string) (all []string) {
	for _, path := range paths {
		all = append(all, path)
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			files, _ := listFolder(path)
			for _, f := range files {
				all = append(all, f.path)
			}
		}
	}
	return all
}

func matches(pattern, name string) bool {
	ok, _ := filepath.Match(pattern, name)
	return ok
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
