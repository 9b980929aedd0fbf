package sym

import (
	"slices"
	"strings"
)

// maxUserSlots bounds what is remembered of the maps that have ended.
const maxUserSlots = 1024

// slot is a position in the keys of a bpftrace map, whose stacks are all of one side. It is zero outside a map.
type slot struct {
	mapName string
	commas  int
}

// record is the stacks that a tool printed together, such as those of one key.
type record struct {
	stacks []stack
	// isWhole says that a tool has printed it, so it is not a few lines that somebody picked.
	// isDoubtful says that it has another stack, an empty one, or follows the kernel's as user frames do.
	isWhole, isDoubtful bool
}

type stack struct {
	slot   slot
	frames []*frame
}

// stackReader collects the stacks that have a frame on each line. It decides a whole bpftrace map at once.
type stackReader struct {
	notes   *notes
	records []*record
	// current is the record being read, and at is the slot of its next stack.
	current record
	at      slot
	usual   order
	// open says that the last stack may go on, and indented that its last line was.
	open, indented bool
	// afterEntry says that only blank lines have come since a stack that ended in the kernel's entry.
	afterEntry bool
	userSlots  map[slot]bool
}

// keyOpening returns the map's name if a line begins a key that goes on below it.
func keyOpening(content string) string {
	if name, _, isKey := strings.Cut(content, "["); isKey && strings.HasPrefix(name, "@") && !strings.Contains(content, "]:") {
		return name
	}
	return ""
}

// begin takes a line that comes before a record.
func (r *stackReader) begin(content string) {
	content = strings.TrimSpace(content)
	r.at, r.usual = slot{mapName: keyOpening(content)}, leafFirst
	r.afterEntry = r.afterEntry && content == ""
	r.current = record{isWhole: strings.HasPrefix(content, "@"), isDoubtful: r.afterEntry}
	if r.at.mapName != "" {
		r.passCommas(content)
	}
	if strings.HasPrefix(content, "waker: ") { // bcc's offwaketime
		r.usual = rootFirst
	}
}

// passCommas takes the text between the stacks of a key. An empty stack leaves only its comma.
func (r *stackReader) passCommas(content string) {
	r.open = false
	r.at.commas += strings.Count(content, ",")
	r.current.isDoubtful = r.current.isDoubtful || containsAny(content, "[,", ", ,", ", ]")
}

func (r *stackReader) add(f *frame, content string) {
	indented := content[0] == ' ' || content[0] == '\t'
	if !r.open {
		r.current.stacks = append(r.current.stacks, stack{slot: r.at})
	}
	last := &r.current.stacks[len(r.current.stacks)-1]
	// A word at the margin above indented frames is a heading, such as the command in perf script.
	if len(last.frames) == 1 && indented && !r.indented && !last.frames[0].hasOffset {
		giveTo(userSide, last.frames)
		last.frames = nil
	}
	last.frames = append(last.frames, f)
	r.open, r.indented = true, indented
}

// continues takes a line that is no frame, and reports whether it belongs to the map being read.
func (r *stackReader) continues(content string) bool {
	switch content = strings.TrimSpace(content); {
	case r.at.mapName == "":
		return false
	case strings.HasPrefix(content, ",") || strings.HasPrefix(content, "]"):
		r.passCommas(content)
		return true
	case keyOpening(content) == r.at.mapName:
		r.endRecord()
		r.begin(content)
		return true
	}
	return false
}

// end takes the line that follows the stacks. bcc puts a process or a count there.
func (r *stackReader) end(content string) {
	if content = strings.TrimSpace(content); content != "" && strings.ContainsAny(content[:1], "-]0123456789") {
		r.current.isWhole = true
	}
}

func (r *stackReader) endRecord() {
	if len(r.current.stacks) > 0 {
		ended := r.current
		r.records = append(r.records, &ended)
	}
	r.current.stacks, r.open = nil, false
}

// decide gives each frame its side, first in the stacks that show it themselves.
func (r *stackReader) decide() {
	r.endRecord()
	if len(r.records) == 0 {
		return
	}
	kernelSlots := map[slot]bool{}
	for _, record := range r.records {
		record.stacks = slices.DeleteFunc(record.stacks, func(s stack) bool {
			hasEntry, hasUser := r.split(s)
			record.isDoubtful = record.isDoubtful || hasEntry
			if hasEntry && s.slot.mapName != "" {
				kernelSlots[s.slot] = true
			} else if hasUser && len(r.userSlots) < maxUserSlots {
				r.userSlots[s.slot] = true
			}
			return hasEntry || hasUser
		})
	}
	// What is left has no entry, but the kernel has all of its frames. So it is the kernel's and was cut short,
	// unless its surroundings suggest a program. One frame is too little to go by, since a user stack often has no more.
	for _, record := range r.records {
		for _, s := range record.stacks {
			isAlone := len(record.stacks) == 1 && !record.isDoubtful && len(kernelSlots) == 0 && !r.userSlots[s.slot]
			isAlone = isAlone && !containsAny(s.slot.mapName, "ustack", "user")
			if (isAlone || kernelSlots[s.slot]) && (len(s.frames) > 1 || !record.isWhole) {
				if isAlone && record.isWhole {
					r.notes.countAssumed(s.frames)
				}
				giveTo(kernelSide, s.frames)
			}
		}
	}
	r.records = nil
}

// split decides a stack by its entry code. hasUser says that it has frames which the kernel lacks, beyond any entry.
func (r *stackReader) split(s stack) (hasEntry, hasUser bool) {
	beyond, hasEntry := splitAtEntry(s.frames, r.usual)
	hasUser = !r.notes.allMatch(beyond)
	r.afterEntry = hasEntry && len(beyond) == 0
	switch {
	case hasEntry && !hasUser && s.slot.mapName != "":
		giveTo(kernelSide, beyond)
	case hasEntry || slices.ContainsFunc(beyond, (*frame).isPrograms):
		giveTo(userSide, beyond)
	}
	return hasEntry, hasUser
}
