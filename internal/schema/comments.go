package schema

import (
	"fmt"
	"strconv"
	"strings"
)

// Keys of the "key: value" comments.
const (
	KeyFormat       = "kprof format"
	KeyHost         = "host"
	KeyKernel       = "kernel"
	KeyBootID       = "boot id"   // tells this boot of the kernel from every other; a merged profile may have several
	KeyEvent        = "event"     // all of them as they are spelled for -e, with commas between
	KeyFrequency    = "frequency" // samples a second on each CPU, as a bare number
	KeyCPUs         = "cpus"
	KeyModuleSource = "module source"
	KeyLostSamples  = "lost samples"
	KeyLostOffCPU   = "lost off-cpu time"
	// KeyMissedEvents is how many traced events fired while one of kprof's programs was running on their CPU. It is left out if none did.
	KeyMissedEvents = "missed events"
	KeyUserStacks   = "user stacks"
	// KeyWorkerTime is the CPU time of all kworkers on the sampled CPUs, in the profile or not, as a time.Duration prints.
	KeyWorkerTime = "kworker time"
	// KeyCausedTime is the part of that whose cause was found. It is there only with --causes.
	KeyCausedTime = "kworker time with a cause"
	KeyFilter     = "filter"  // what convert kept, in words
	KeyWarning    = "warning" // may repeat
	// KeyNote says what an event cannot see. Its value is the event's main sample type, a colon and a sentence. It may repeat.
	KeyNote = "note"
)

// FormatVersion is the value of KeyFormat.
const FormatVersion = "1"

// Notes is what a profile's comments say.
type Notes struct {
	Metadata  []Property
	Modules   []Module
	Functions []Function
	Binaries  []Binary
	Parts     []Part
}

// Property is one item of a profile's metadata: a "key: value" comment, which go tool pprof prints.
type Property struct{ Key, Value string }

// Module describes a kernel module that has frames in the profile.
type Module struct{ Name, Kind, Description string }

// Function gives the extent of a sampled function. A caller's location has the return address,
// so its call site is at Address-Start, which may equal Size.
type Function struct {
	Start, Size uint64
	SystemName  string
}

// Binary says what a mapping does not say of the program or library that it holds.
type Binary struct {
	// File and BuildID are those of its mappings.
	File, BuildID string
	// Hash is the file's htlhash, OpenTelemetry's build ID that any file has, in hex.
	Hash string
	// GoStart and GoEnd bound the addresses of its Go functions. They are zero if it has none.
	GoStart, GoEnd uint64
}

// Value returns the first value of a key, or "".
func (n *Notes) Value(key string) string {
	for _, entry := range n.Metadata {
		if entry.Key == key {
			return entry.Value
		}
	}
	return ""
}

// Comments spells the notes out for a profile.
func (n *Notes) Comments() []string {
	comments := make([]string, 0, len(n.Metadata)+len(n.Modules)+len(n.Functions))
	for _, entry := range n.Metadata {
		comments = append(comments, entry.Key+": "+entry.Value)
	}
	for _, module := range n.Modules {
		comments = append(comments, strings.TrimSpace(fmt.Sprintf("#module %s %s %s", module.Name, module.Kind, module.Description)))
	}
	for _, function := range n.Functions {
		comments = append(comments, fmt.Sprintf("#function %#x %#x %s", function.Start, function.Size, function.SystemName))
	}
	for _, part := range n.Parts {
		comments = append(comments, fmt.Sprintf("%s%v %v", PartPrefix, part.Start, part.Length))
	}
	for _, b := range n.Binaries {
		comments = append(comments, fmt.Sprintf("#binary %s/%s %#x-%#x %s", b.Hash, b.BuildID, b.GoStart, b.GoEnd, b.File))
	}
	return comments
}

// ParseComments reads the notes back, and passes over comments of other shapes.
func ParseComments(comments []string) Notes {
	var notes Notes
	for _, comment := range comments {
		if !strings.HasPrefix(comment, "#") {
			if key, value, ok := strings.Cut(comment, ": "); ok {
				notes.Metadata = append(notes.Metadata, Property{key, value})
			}
			continue
		}
		var fields [4]string
		copy(fields[:], strings.SplitN(comment, " ", len(fields)))
		switch fields[0] {
		case "#module":
			notes.Modules = append(notes.Modules, Module{fields[1], fields[2], fields[3]})
		case "#part":
			notes.addPart(fields[1], fields[2])
		case "#binary":
			b := Binary{File: fields[3]}
			b.Hash, b.BuildID, _ = strings.Cut(fields[1], "/")
			if _, err := fmt.Sscanf(fields[2], "0x%x-0x%x", &b.GoStart, &b.GoEnd); err == nil {
				notes.Binaries = append(notes.Binaries, b)
			}
		case "#function":
			start, startErr := strconv.ParseUint(fields[1], 0, 64)
			size, sizeErr := strconv.ParseUint(fields[2], 0, 64)
			if startErr == nil && sizeErr == nil {
				notes.Functions = append(notes.Functions, Function{start, size, fields[3]})
			}
		}
	}
	return notes
}
