package modules

import "github.com/kprof/kprof/internal/symtab/kernel/srcindex"

// dropDuplicates unpins a function if a longer run has the same name in the same file, and marks it as unordered.
// A file defines a name once, so one of the two is wrong. This happens in a hot section that keeps link order:
// it has so few functions of each file that their order cannot choose between two similar drivers.
func dropDuplicates(e *evidence, files []srcindex.File, unordered []bool) {
	const maxCopies = 64 // The bound keeps a made-up list from taking quadratic time.
	var dropped []int
	for i, file := range files {
		other := int(e.repeats[i])
		for n := 0; file != 0 && other >= 0 && n < maxCopies; n++ {
			if files[other] == file {
				if here, there := runLength(files, i), runLength(files, other); here < there {
					dropped = append(dropped, i)
				} else if there < here {
					dropped = append(dropped, other)
				}
			}
			other = int(e.repeats[other])
		}
	}
	for _, i := range dropped {
		files[i], unordered[i] = 0, true
	}
}

// runLength counts the functions of the run that holds a function, looking only a short way to each side.
func runLength(files []srcindex.File, function int) int {
	const reach = 16
	length := 1
	for _, direction := range [...]int{-1, +1} {
		for n := 1; n <= reach; n++ {
			i := function + n*direction
			if i < 0 || i >= len(files) || files[i] != 0 && files[i] != files[function] {
				break
			}
			if files[i] != 0 {
				length++
			}
		}
	}
	return length
}
