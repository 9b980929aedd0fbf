package folded

import (
	"slices"

	"github.com/kprof/kprof/internal/schema"
)

// task is what a line says beside its frames.
type task struct {
	process, thread, waker, state string
	pid, tid                      int64
}

// frameKey is a word on one side of the kernel's boundary.
type frameKey struct {
	word     uint32
	inKernel bool
	// host is one more than the word of the function that this one was inlined in, or 0.
	host uint32
}

// parser takes lines apart.
type parser struct {
	dialect
	spellings []string
	words     []word
	isEntry   []bool // by word, from isKernelEntry
	wokenBy   uint32 // the word of that marker
}

func newParser(t *table) *parser {
	p := &parser{spellings: t.words, words: make([]word, len(t.words)), wokenBy: uint32(len(t.words))}
	for i, spelling := range t.words {
		p.words[i] = parseWord(spelling)
		p.isEntry = append(p.isEntry, isKernelEntry(p.words[i].name))
	}
	p.dialect = findDialect(t.rows, p.words)
	p.words = append(p.words, word{role: roleLink, name: schema.WokenBy})
	return p
}

// parse appends a line's frames, the root first.
func (p *parser) parse(frames []frameKey, line []uint32) (task, []frameKey) {
	t, line := p.cutTask(line)
	if last := len(line) - 1; last >= 0 && p.words[line[last]].role == roleState {
		name := p.words[line[last]].name
		t.state, line = name[1:len(name)-1], line[:last]
	}
	at := slices.IndexFunc(line, func(n uint32) bool { return p.words[n].role == roleToWaker || p.words[n].mark == 'w' })
	if at < 0 {
		return t, p.appendFrames(frames, line)
	}
	waker := slices.DeleteFunc(slices.Clone(line[at:]), func(n uint32) bool { return p.words[n].role == roleToWaker })
	slices.Reverse(waker)
	if p.hasProcesses && len(waker) > 0 && p.words[line[at]].role == roleToWaker {
		t.waker, waker = p.words[waker[0]].name, waker[1:]
	}
	frames = append(p.appendFrames(frames, line[:at]), frameKey{word: p.wokenBy})
	return t, p.appendFrames(frames, waker)
}

// cutTask takes the names of the process and the thread off the start of a line.
func (p *parser) cutTask(line []uint32) (t task, rest []uint32) {
	if p.hasProcesses && len(line) > 0 && p.words[line[0]].mark != 'k' {
		t.process = unescape(p.spellings[line[0]])
		if p.hasPIDs {
			if parts := patterns().perfRoot.FindStringSubmatch(t.process); parts != nil {
				t.process, t.pid, t.tid = parts[1], parseID(parts[2]), parseID(parts[3])
			}
		}
		return t, line[1:]
	}
	for ; len(line) > 0; line = line[1:] {
		switch w := &p.words[line[0]]; w.role {
		case roleProcess:
			t.process, t.pid = w.name, w.id
		case roleThread:
			t.thread, t.tid = w.name, w.id
		default:
			return t, line
		}
	}
	return t, line
}

// appendFrames decides which frames are the kernel's. One that may be user code is never taken for the kernel's.
func (p *parser) appendFrames(frames []frameKey, line []uint32) []frameKey {
	var entered bool
	var caller frameKey
	var host uint32
	for _, number := range line {
		w, frame := &p.words[number], frameKey{word: number}
		switch {
		case w.role == roleToKernel:
			entered = true
			continue
		case w.role != roleCode:
			entered, host = false, 0
		case w.mark == 'i':
			frame.inKernel, frame.host = caller.inKernel, host
		default:
			entered = entered || !p.marksKernel && p.isEntry[number]
			frame.inKernel, host = w.mark == 'k' || entered && w.mark != 'j' && w.file == "", number+1
		}
		if !frame.inKernel {
			frame.host = 0
		}
		frames, caller = append(frames, frame), frame
	}
	return frames
}
