package process

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/base/deadline"
	"github.com/kprof/kprof/internal/sampler/event"
)

// Mappings is part of Host.
func (h *Live) Mappings(l Lineage) ([]Mapping, error) {
	list, err := h.readMaps(l.PID)
	if len(list) == 0 && err == nil && l.Thread != 0 && l.Thread != l.PID {
		list, err = h.readMaps(l.Thread)
	}
	if len(list) == 0 && err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) {
		return nil, ErrGone
	}
	return list, err
}

func (h *Live) readMaps(id uint32) ([]Mapping, error) {
	return deadline.Run(h.guard, deadline.Subject{Process: id}, func() ([]Mapping, error) {
		file, err := os.Open(procPath(id, "maps"))
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return parseMaps(file, h.clock.Now())
	})
}

// parseMaps returns the executable mappings of /proc/PID/maps.
func parseMaps(r io.Reader, now uint64) ([]Mapping, error) {
	var list []Mapping
	var last []byte    // the line before
	var below *Mapping // the file just below anonymous code, while that code is the last in the list
	lines := bufio.NewScanner(r)
	for number := 1; lines.Scan(); number, last = number+1, append(last[:0], lines.Bytes()...) {
		_, permissions, _ := bytes.Cut(lines.Bytes(), []byte(" "))
		isCode := len(permissions) >= 4 && permissions[2] == 'x'
		if !isCode && below == nil {
			continue
		}
		region, path, err := parseMapsLine(lines.Text())
		if err != nil {
			return list, fmt.Errorf("line %d: %w", number, err)
		}
		// Anonymous code between two parts of one file may be that file's text.
		if below != nil && below.Device == region.Device && below.Inode == region.Inode {
			list[len(list)-1].mayBeCopyOf(below)
		}
		below = nil
		if !isCode {
			continue
		}
		list = append(list, NewMapping(region, path, now))
		if list[len(list)-1].IsAnonymous() {
			below = fileOnLine(last, now)
		}
	}
	return list, lines.Err()
}

// fileOnLine returns nil unless a line is a mapping of a file.
func fileOnLine(line []byte, now uint64) *Mapping {
	region, path, err := parseMapsLine(string(line))
	if err != nil || region.Inode == 0 {
		return nil
	}
	mapping := NewMapping(region, path, now)
	return &mapping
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
