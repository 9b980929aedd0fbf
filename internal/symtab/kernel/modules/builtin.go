package modules

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
)

// ReadBuiltin reads modules.builtin, and returns each module's path in the source tree, such as fs/ext4/ext4.
func ReadBuiltin(r io.Reader) ([]string, error) {
	lines, err := kallsyms.NewLines(r, MaxFileSize)
	if err != nil {
		return nil, err
	}
	var paths []string
	for lines.Next() {
		line := string(lines.Bytes())
		switch path, ok := strings.CutSuffix(line, ".ko"); {
		case line[0] == '#':
		case ok && !strings.ContainsAny(path, " \t"):
			paths = append(paths, strings.TrimPrefix(path, "kernel/"))
		case len(paths) > 0: // what comes before the first path is the prompt above a pasted copy
			return nil, lines.Blame(errors.New("want a path such as kernel/fs/ext4/ext4.ko; restore the file from the kernel's package"))
		}
	}
	if lines.Err() == nil && len(paths) == 0 {
		return nil, errors.New("no modules in it; restore the file from the kernel's package")
	}
	return paths, lines.Err()
}

// ReadDescriptions reads modules.builtin.modinfo, and returns what each module says that it is.
func ReadDescriptions(r io.Reader) (map[string]string, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxFileSize {
		return nil, fmt.Errorf("larger than %d MiB; check that this is the right file", MaxFileSize>>20)
	}
	descriptions := map[string]string{}
	for record := range strings.SplitSeq(string(data), "\x00") {
		key, value, _ := strings.Cut(record, "=")
		if module, ok := strings.CutSuffix(key, ".description"); ok && descriptions[module] == "" {
			descriptions[module] = strings.Join(strings.Fields(value), " ")
		}
	}
	return descriptions, nil
}
