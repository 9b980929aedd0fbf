// Package secret reads credentials and PEM files, and keeps them out of errors.
package secret

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/kprof/kprof/internal/base/text"
)

const maxSize = 16 << 10

// Source says where a secret is kept. If File is set, Variable is ignored.
type Source struct{ File, Variable string }

// IsSet reports whether there is a secret to read.
func (s Source) IsSet() bool { return s.File != "" || os.Getenv(s.Variable) != "" }

// String names the place, never the secret.
func (s Source) String() string {
	if s.File != "" {
		return s.File
	}
	return "$" + s.Variable
}

// Read returns the secret as it is now, so that a file can be replaced while kprof runs.
func (s Source) Read() (string, error) {
	value := os.Getenv(s.Variable)
	if s.File != "" {
		var err error
		if value, err = readFile(s.File); err != nil {
			return "", err
		}
	}
	value = strings.TrimSpace(value)
	if value == "" || len(value) > maxSize || strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		return "", fmt.Errorf("%s must hold the credentials as one line of text, under %d KiB", s, maxSize>>10)
	}
	return value, nil
}

func readFile(path string) (string, error) {
	// A pipe is refused because it could be read only once.
	// The error leaves the path out, in case the secret itself was given in its place.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return "", errors.New("there is no regular file of that name; give the path of one that holds the credentials")
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	contents, err := io.ReadAll(io.LimitReader(text.Decode(file), 2*maxSize))
	return string(contents), err
}
