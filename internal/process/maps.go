package process

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/base/deadline"
	"github.com/kprof/kprof/internal/sampler/event"
)

func procPath(id uint32, name string) string {
	return "/proc/" + strconv.FormatUint(uint64(id), 10) + "/" + name
}

func readMaps(guard *deadline.Guard, id uint32) (*mappings, error) {
	return deadline.Run(guard, deadline.Subject{Process: id}, func() (*mappings, error) {
		file, err := os.Open(procPath(id, "maps"))
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return parseMaps(file, event.Now())
	})
}

// parseMaps returns the executable mappings of /proc/PID/maps.
func parseMaps(r io.Reader, now uint64) (*mappings, error) {
	var list []Mapping
	lines := bufio.NewScanner(r)
	for number := 1; lines.Scan(); number++ {
		if _, permissions, _ := bytes.Cut(lines.Bytes(), []byte(" ")); len(permissions) < 4 || permissions[2] != 'x' {
			continue
		}
		region, path, err := parseMapsLine(lines.Text())
		if err != nil {
			return newMappings(list), fmt.Errorf("line %d: %w", number, err)
		}
		list = append(list, newMapping(region, path, now))
	}
	return newMappings(list), lines.Err()
}

// A line is "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE", padding, and a path that may hold spaces.
func parseMapsLine(line string) (region event.Region, path string, err error) {
	number := func(separator string, base int) uint64 {
		var field string
		field, line, _ = strings.Cut(line, separator)
		value, parseErr := strconv.ParseUint(field, base, 64)
		if err == nil {
			err = parseErr
		}
		return value
	}
	region.Start, region.End = number("-", 16), number(" ", 16)
	_, line, _ = strings.Cut(line, " ")
	region.Offset = number(" ", 16)
	region.Device = unix.Mkdev(uint32(number(":", 16)), uint32(number(" ", 16)))
	region.Inode = number(" ", 10)
	if err == nil && region.Start >= region.End {
		err = errors.New("an empty range")
	}
	return region, strings.ReplaceAll(strings.TrimLeft(line, " "), `\012`, "\n"), err
}
