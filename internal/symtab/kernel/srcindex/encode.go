package srcindex

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strings"
)

// Release is what one source tree holds.
type Release struct {
	Version string
	Files   map[string]SourceFile
	Modules map[string]string // the description of each object that declares a licence
}

// SourceFile is a file that is compiled by itself.
type SourceFile struct {
	Functions []string
	Objects   []string
	LinkOrder int // of its first object among those of its Makefile, from 1
}

// maxDefinitions leaves out names such as "probe", which say nothing about their file.
const maxDefinitions = 64

// Encode makes an index of releases, given oldest first. The same releases give the same bytes.
func Encode(releases []Release) (string, error) {
	if len(releases) > MaxReleases {
		return "", fmt.Errorf("an index holds at most %d releases", MaxReleases)
	}
	files, objects, dirs := collectPaths(releases)
	dirIndex, objectIndex := positions(dirs), positions(objects)

	var versions, fileNames, objectNames, descriptions []string
	var fileDirs, fileSets, linkOrder, objectDirs, objectFlags []byte
	for _, r := range releases {
		versions = append(versions, r.Version)
	}
	sets, setIndex := []string{""}, map[string]int{} // set 0 is for a release without the file
	for _, name := range files {
		dir, base := split(name)
		fileDirs, fileNames = appendUint16(fileDirs, dirIndex[dir]), append(fileNames, base)
		var perRelease [MaxReleases]int
		for i, r := range releases {
			file, exists := r.Files[name]
			if !exists {
				continue
			}
			var set []byte
			for _, object := range slices.Sorted(slices.Values(file.Objects)) {
				if index, kept := objectIndex[object]; kept {
					set = appendUint16(set, index)
				}
			}
			if setIndex[string(set)] == 0 {
				setIndex[string(set)], sets = len(sets), append(sets, string(set))
			}
			perRelease[i] = setIndex[string(set)]
		}
		for i, set := range perRelease {
			order := 0
			if set != 0 {
				order = min(releases[i].Files[name].LinkOrder, math.MaxUint8)
			}
			fileSets, linkOrder = appendUint16(fileSets, set), append(linkOrder, byte(order))
		}
	}
	for _, name := range objects {
		licensed, description := byte(0), ""
		for i, r := range releases {
			if about, ok := r.Modules[name]; ok {
				licensed, description = licensed|1<<i, cmp.Or(about, description)
			}
		}
		dir, base := split(name)
		objectDirs, objectFlags = appendUint16(objectDirs, dirIndex[dir]), append(objectFlags, licensed)
		objectNames, descriptions = append(objectNames, base), append(descriptions, description)
	}
	if n := max(len(files), len(objects), len(dirs), len(sets)); n > math.MaxUint16 {
		return "", fmt.Errorf("%d files or objects do not fit the index's 16-bit numbers", n)
	}
	bases, offsets, entries := encodeNames(releases, positions(files))
	return encodeTable([]string{
		encodeTable(versions), string(bases), string(offsets), string(entries), encodeTable(dirs),
		string(fileDirs), string(fileSets), encodeTable(fileNames), encodeTable(sets),
		string(objectDirs), string(objectFlags), encodeTable(objectNames), encodeTable(descriptions), string(linkOrder),
	}), nil
}

func collectPaths(releases []Release) (files, objects, dirs []string) {
	files, dirs = []string{""}, []string{""}
	for _, r := range releases {
		for name, file := range r.Files {
			files = append(files, name)
			for _, object := range file.Objects {
				if _, licensed := r.Modules[object]; licensed || object+path.Ext(name) != name {
					objects = append(objects, object)
				}
			}
		}
	}
	for _, name := range slices.Concat(files[1:], objects) {
		dirs = append(dirs, path.Dir(name))
	}
	slices.SortFunc(files, func(a, b string) int {
		aDir, aBase := split(a)
		bDir, bBase := split(b)
		return cmp.Or(strings.Compare(aDir, bDir), strings.Compare(aBase, bBase))
	})
	slices.Sort(objects)
	slices.Sort(dirs)
	return slices.Compact(files), slices.Compact(objects), slices.Compact(dirs)
}

func encodeNames(releases []Release, fileIndex map[string]int) (bases, offsets, entries []byte) {
	const fileBits = 16
	definitions, perHash := map[uint64]int{}, map[uint32]int{}
	for i, r := range releases {
		for name, file := range r.Files {
			for _, function := range file.Functions {
				h := hash("", function)
				key := uint64(h)<<fileBits | uint64(fileIndex[name])
				if definitions[key] == 0 {
					perHash[h]++
				}
				definitions[key] |= 1 << i
			}
		}
	}
	keys, base := slices.Sorted(maps.Keys(definitions)), 0
	for bucket := range uint64(1<<bucketBits + 1) {
		if bucket%(1<<groupBits) == 0 {
			base = len(entries) / 4
			bases = binary.LittleEndian.AppendUint32(bases, uint32(base))
		}
		offsets = appendUint16(offsets, len(entries)/4-base)
		for ; len(keys) > 0 && keys[0]>>(fileBits+checkBits) == bucket; keys = keys[1:] {
			if h := uint32(keys[0] >> fileBits); perHash[h] <= maxDefinitions {
				entries = appendUint16(entries, int(keys[0]&math.MaxUint16))
				entries = appendUint16(entries, int(h&(1<<checkBits-1))<<MaxReleases|definitions[keys[0]])
			}
		}
	}
	return bases, offsets, entries
}

func split(name string) (dir, base string) {
	dir, base = path.Split(name)
	return strings.TrimSuffix(dir, "/"), base
}

func positions(names []string) map[string]int {
	index := make(map[string]int, len(names))
	for i, name := range names {
		index[name] = i
	}
	return index
}
