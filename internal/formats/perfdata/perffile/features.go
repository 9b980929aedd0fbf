package perffile

import (
	"cmp"
	"encoding/hex"
	"io"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/objfile/cursor"
)

// The features that are read.
const (
	featureBuildID   = 2
	featureHostname  = 3
	featureRelease   = 4
	featureArch      = 6
	featureCPUs      = 7
	featureEventDesc = 12
	featureDirFormat = 24
	featureClockData = 29
)

const (
	// maxText bounds a name in the header. Longer ones are cut.
	maxText = 1 << 10
	// MaxBuildIDs is how many are kept.
	MaxBuildIDs = 1 << 20
)

// Features is what perf noted beside the records. Any of it may be missing.
type Features struct {
	Host, Release, Arch string
	CPUs                int // online
	BuildIDs            []BuildID
	// IsFolder says that the samples are in other files, beside this one.
	IsFolder bool
	// WallTime is the Unix time in nanoseconds at which the records' clock read ClockTime, or zero.
	WallTime, ClockTime uint64
}

// BuildID is the ID, in hex, that perf found at a path.
type BuildID struct {
	Path, ID string
	InKernel bool
}

// readFeatures reads the table after the records, which has a place for each bit that is set in the header.
func (f *File) readFeatures(r *io.SectionReader, table uint64, present []byte) (damage error) {
	wanted := []int{featureBuildID, featureHostname, featureRelease, featureArch, featureCPUs, featureEventDesc, featureDirFormat, featureClockData}
	for feature := range 8 * len(present) {
		if present[feature/8]&(1<<(feature%8)) == 0 {
			continue
		}
		entry := place{table, 16}
		table += entry.size
		if !slices.Contains(wanted, feature) {
			continue
		}
		data, err := entry.read(r)
		if err == nil {
			data, err = readPlace(&cursor.Cursor{Data: data}).read(r)
		}
		if err == nil {
			f.addFeature(uint64(feature), &cursor.Cursor{Data: data})
		}
		damage = cmp.Or(damage, err)
	}
	return damage
}

// addFeature takes what it can of a feature that is cut short.
func (f *File) addFeature(feature uint64, c *cursor.Cursor) {
	switch feature {
	case featureHostname:
		f.Host = readText(c)
	case featureRelease:
		f.Release = readText(c)
	case featureArch:
		f.Arch = readText(c)
	case featureCPUs:
		c.Take(4)
		f.CPUs = int(c.Unsigned(4))
	case featureDirFormat:
		f.IsFolder = true
	case featureClockData:
		c.Take(8)
		f.WallTime, f.ClockTime = c.Unsigned(8), c.Unsigned(8)
	case featureEventDesc:
		f.nameEvents(c)
	case featureBuildID:
		for len(c.Data) >= recordHeaderSize {
			c.Take(4)
			misc, size := c.Unsigned(2), c.Unsigned(2)
			f.addBuildID(uint16(misc), c.Take(size-recordHeaderSize))
		}
	}
}

func readText(c *cursor.Cursor) string {
	text := c.Take(c.Unsigned(4))
	return unix.ByteSliceToString(text[:min(len(text), maxText)])
}

// nameEvents finds each event by its first ID, or else by its place in the list.
func (f *File) nameEvents(c *cursor.Cursor) {
	count, attrSize := c.Unsigned(4), c.Unsigned(4)
	for i := 0; uint64(i) < count && c.Err == nil; i++ {
		c.Take(attrSize)
		idCount := c.Unsigned(4)
		name, ids := readText(c), c.Take(8*idCount)
		if len(ids) > 0 && f.byID[little.Uint64(ids)] != nil {
			f.byID[little.Uint64(ids)].Name = name
		} else if i < len(f.Events) && c.Err == nil {
			f.Events[i].Name = name
		}
	}
}

// updateEvent takes a record that changes an event, if it gives its name.
func (f *File) updateEvent(c *cursor.Cursor) {
	const newName = 2
	if change, e := c.Unsigned(8), f.byID[c.Unsigned(8)]; change == newName && e != nil {
		e.Name = unix.ByteSliceToString(c.Data[:min(len(c.Data), maxText)])
	}
}

// addBuildID takes a process ID, 24 bytes for the build ID, and a path. It leaves out those of guests.
func (f *File) addBuildID(misc uint16, body []byte) {
	const idAt, maxIDSize, pathAt, hasSize = 4, 20, 28, 1 << 15
	mode := misc & unix.PERF_RECORD_MISC_CPUMODE_MASK
	if len(body) <= pathAt || len(f.BuildIDs) == MaxBuildIDs || mode == unix.PERF_RECORD_MISC_GUEST_KERNEL || mode == unix.PERF_RECORD_MISC_GUEST_USER {
		return
	}
	id := body[idAt:][:maxIDSize]
	if misc&hasSize != 0 {
		id = id[:min(body[idAt+maxIDSize], maxIDSize)]
	} else {
		// Older releases fill a shorter ID up with zeros.
		for len(id) > 0 && little.Uint32(id[len(id)-4:]) == 0 {
			id = id[:len(id)-4]
		}
	}
	if len(id) > 0 {
		f.BuildIDs = append(f.BuildIDs, BuildID{unix.ByteSliceToString(body[pathAt:]), hex.EncodeToString(id), mode == unix.PERF_RECORD_MISC_KERNEL})
	}
}
