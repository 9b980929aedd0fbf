package annotate

import (
	"io"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab"
)

// Limits on source text. SQLite's one file has 9 MB.
const (
	maxSourceFile = 64 << 20
	maxSourceLine = 512
)

// Sources reads source files.
type Sources struct {
	// Dirs are trees that the user vouches for. A file is looked for under each by ever shorter ends of its path.
	Dirs  []string
	files map[string]*sourceFile
}

type sourceFile struct {
	lines    []string
	modified time.Time
}

// addSources gives rows their text. It leaves out that of a file which may no longer be what was compiled.
func (p *Part) addSources(s *Sources) {
	found := map[string]*sourceFile{}
	for i := range p.Rows {
		row := &p.Rows[i]
		if len(row.Lines) == 0 {
			continue
		}
		line, source := symtab.Line{File: row.Lines[0].File, Line: row.Lines[0].Line}, ""
		if p.Code != nil && p.Code.Text != nil {
			source = p.Code.Text[line]
		} else {
			if _, searched := found[line.File]; !searched {
				found[line.File] = p.findSource(s, line)
			}
			if file := found[line.File]; file != nil && line.Line >= 1 && line.Line <= len(file.lines) {
				source = file.lines[line.Line-1]
			}
		}
		// A file of one huge line is cut before the work is done on it, for each of its instructions.
		source = strings.Join(strings.Fields(source[:min(len(source), 8*maxSourceLine)]), " ")
		row.Source = text.Clip(text.Printable(source), maxSourceLine)
	}
}

func (p *Part) findSource(s *Sources, line symtab.Line) *sourceFile {
	for _, dir := range s.Dirs {
		for rest, more := filepath.Clean(line.File), true; more; _, rest, more = strings.Cut(rest, "/") {
			if !filepath.IsLocal(rest) {
				continue
			}
			if file := s.read(filepath.Join(dir, rest)); file != nil {
				return file
			}
			if p.Kind != schema.KindUser && !filepath.IsAbs(line.File) {
				break // the kernel's paths are from the top of its tree, where many files share a name
			}
		}
	}
	if p.Code == nil {
		return nil // the build is not at hand, so nor is it known that its source is
	}
	for _, path := range p.usualPaths(line.File) {
		file := s.read(path)
		if file != nil && file.modified.After(p.compiledBy()) {
			p.Notes = append(p.Notes, text.Printable(path)+" has changed since the code was built, so its text is left out; --source-dir shows it anyway")
			return nil
		} else if file != nil {
			return file
		}
	}
	return nil
}

// compiledBy returns a time at which the code already existed.
func (p *Part) compiledBy() time.Time {
	if built := p.Code.Built; !built.IsZero() && built.Before(p.Recording.Start) {
		return built
	}
	return p.Recording.Start
}

func (p *Part) usualPaths(file string) []string {
	release := p.Recording.Release
	switch {
	case filepath.IsAbs(file):
		return []string{file}
	case p.Kind == schema.KindUser || !filepath.IsLocal(file):
		return nil
	case filepath.IsLocal(release):
		return []string{filepath.Join("/lib/modules", release, "source", file), filepath.Join("/lib/modules", release, "build", file)}
	}
	return nil
}

// read returns nil for anything but a regular file of a sane size.
func (s *Sources) read(path string) *sourceFile {
	if file, known := s.files[path]; known {
		return file
	}
	if s.files == nil {
		s.files = map[string]*sourceFile{}
	}
	s.files[path] = nil
	opened, err := elffile.OpenRegular(unix.AT_FDCWD, path, 0)
	if err != nil {
		return nil
	}
	defer opened.Close()
	info, err := opened.Stat()
	if err != nil || info.Size() > maxSourceFile {
		return nil
	}
	if lines, err := text.ReadLines(io.LimitReader(opened, maxSourceFile)); err == nil {
		s.files[path] = &sourceFile{lines, info.ModTime()}
	}
	return s.files[path]
}
