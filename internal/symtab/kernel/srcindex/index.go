// Package srcindex is an index of several kernel releases' source: which files define a function
// of a given name, and which modules those files are linked into. It is read in place.
package srcindex

import (
	_ "embed" // for the index
	"path"
	"sort"
	"strings"
)

//go:embed index.bin
var embedded string

// Embedded returns the index that scripts/build-index made.
func Embedded() *Index { return Open(embedded) }

// An entry is 32 bits: the part of a name's hash that its bucket does not give, a set of releases, and a file.
const (
	bucketBits = 18
	checkBits  = 12
	groupBits  = 8 // buckets that share a 32-bit base

	// MaxReleases is how many releases an index can hold.
	MaxReleases = 4
)

// Index is a table of tables, all little-endian.
type Index struct {
	releases                 table
	bases, offsets, entries  string // a bucket's entries start at its group's base plus its offset
	dirs                     table  // sorted
	fileDirs, fileSets       string // a folder for each file, and a set of objects for each file and release
	fileNames                table  // sorted within a folder
	sets                     table  // each a list of objects
	objectDirs, objectFlags  string
	objectNames, objectAbout table
	linkOrder                string // a byte for each file and release
}

// Open reads what Encode wrote. It trusts the data, which is only ever the project's own.
func Open(data string) *Index {
	t := table(data)
	return &Index{
		table(t.at(0)), t.at(1), t.at(2), t.at(3), table(t.at(4)), t.at(5), t.at(6), table(t.at(7)),
		table(t.at(8)), t.at(9), t.at(10), table(t.at(11)), table(t.at(12)), t.at(13),
	}
}

// Releases returns the version of each release, oldest first.
func (x *Index) Releases() []string {
	versions := make([]string, x.releases.len())
	for i := range versions {
		versions[i] = x.releases.at(i)
	}
	return versions
}

// File is a source file that is compiled by itself. Zero is no file.
type File uint16

// ReleaseSet has a bit for each release.
type ReleaseSet uint8

// Has reports whether the release is in the set.
func (s ReleaseSet) Has(release int) bool { return s>>release&1 != 0 }

// Definition says that a file defines a name.
type Definition struct {
	File     File
	Releases ReleaseSet
}

// AppendDefinitions appends the files that define a symbol. Names are stored as short hashes,
// so about one unknown name in a thousand gets a file all the same.
func (x *Index) AppendDefinitions(found []Definition, symbol string) []Definition {
	name, _, _ := strings.Cut(strings.TrimPrefix(symbol, "__pi_"), ".")
	if strings.HasPrefix(name, "_R") {
		return found // Rust is not indexed, so a match would be chance
	}
	if mark, rest, ok := cutGenerated(name); ok {
		if more := x.appendByHash(found, hash(mark, rest)); len(more) > len(found) {
			return more
		}
	}
	return x.appendByHash(found, hash("", name))
}

func (x *Index) appendByHash(found []Definition, h uint32) []Definition {
	bucket, check := int(h>>checkBits), int(h&(1<<checkBits-1))
	for i, end := x.bucketStart(bucket), x.bucketStart(bucket+1); i < end; i++ {
		if high := uint16At(x.entries, 2*i+1); high>>MaxReleases == check {
			found = append(found, Definition{File(uint16At(x.entries, 2*i)), ReleaseSet(high & (1<<MaxReleases - 1))})
		}
	}
	return found
}

func (x *Index) bucketStart(bucket int) int {
	return uint32At(x.bases, bucket>>groupBits) + uint16At(x.offsets, bucket)
}

// FileCount is one more than the highest File.
func (x *Index) FileCount() int { return x.fileNames.len() }

// Dir returns the folder of a file.
func (x *Index) Dir(f File) string { return x.dirs.at(uint16At(x.fileDirs, int(f))) }

// Path returns the path of a file in the source tree.
func (x *Index) Path(f File) string { return path.Join(x.Dir(f), x.fileNames.at(int(f))) }

// FindFile is the inverse of Path. It returns zero for a file that is in no release.
func (x *Index) FindFile(name string) File {
	dir, base := path.Dir(name), path.Base(name)
	i, found := sort.Find(x.FileCount(), func(i int) int {
		if order := strings.Compare(dir, x.Dir(File(i))); order != 0 {
			return order
		}
		return strings.Compare(base, x.fileNames.at(i))
	})
	if !found {
		return 0
	}
	return File(i)
}

// FileRange is a run of files with an exclusive end.
type FileRange struct{ start, end File }

// Has reports whether the file is in the range.
func (r FileRange) Has(f File) bool { return r.start <= f && f < r.end }

// Under returns the files whose folder starts with a prefix.
func (x *Index) Under(prefix string) FileRange {
	first := func(dir string) File {
		return File(sort.Search(x.FileCount(), func(i int) bool { return x.Dir(File(i)) >= dir }))
	}
	return FileRange{first(prefix), first(prefix + "\xff")}
}
