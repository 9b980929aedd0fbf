package process

import (
	"bytes"
	"debug/elf"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/base/deadline"
	"github.com/kprof/kprof/internal/base/workers"
)

// movedText is anonymous code that lies where a file's would. A program may have copied its text there, to get huge pages.
// A runtime may also have reused the place of a closed library, so the bytes are compared.
type movedText struct {
	from Mapping // a mapping of the file, which shows where it was loaded

	job    *workers.Job
	isCopy bool
	shift  uint64 // an address plus this is a file offset
}

// textComparer is a Host that can read a process's memory.
type textComparer interface {
	// compareText reports whether an anonymous mapping holds the text of a file, and what to add to an address to get its offset.
	compareText(l Lineage, anonymous, from Mapping) (shift uint64, same bool)
}

// mayBeCopyOf notes that a mapping lies in the place of another.
func (m *Mapping) mayBeCopyOf(other *Mapping) {
	switch {
	case !m.IsAnonymous():
	case other.moved != nil:
		m.moved = &movedText{from: other.moved.from}
	case !other.IsAnonymous() && other.Inode != 0:
		m.moved = &movedText{from: *other}
	}
}

// original returns the mapping of the file that a mapping is a copy of, or else the mapping itself.
func (t *Tracker) original(p *Process, mapping *Mapping) (*Mapping, *workers.Job) {
	if mapping == nil || mapping.moved == nil {
		return mapping, nil
	}
	moved := mapping.moved
	if host, ok := t.host.(textComparer); ok && moved.job == nil {
		lineage, anonymous := p.Lineage, *mapping
		moved.job = t.pool.Go(func() func() {
			shift, same := host.compareText(lineage, anonymous, moved.from)
			return func() { moved.shift, moved.isCopy = shift, same }
		})
	}
	switch {
	case moved.job.Pending():
		return nil, moved.job
	case moved.isCopy:
		return &Mapping{mapping.Start, mapping.End, mapping.Start + moved.shift, moved.from.Backing}, nil
	}
	return mapping, nil
}

func (h *Live) compareText(l Lineage, anonymous, from Mapping) (shift uint64, same bool) {
	file, err := h.Open(l, from)
	if err != nil {
		return 0, false
	}
	// A program that fills the memory in place may still be at it, since its own callers lie there.
	const patience, pause = 1500 * time.Millisecond, 20 * time.Millisecond
	for began := time.Now(); ; time.Sleep(pause) {
		if shift, found := h.findText(l.PID, file, anonymous, from); found != unfinished || time.Since(began) > patience {
			return shift, found == copied
		}
	}
}

// likeness is how memory compares with a file.
type likeness int

const (
	different likeness = iota
	unfinished
	copied
)

func (h *Live) findText(pid uint32, file *File, anonymous, from Mapping) (shift uint64, best likeness) {
	page := uint64(os.Getpagesize())
	// Segments may share a page of the file, so each that the known mapping may show is tried.
	for _, known := range file.Segments {
		if known.Type != elf.PT_LOAD || from.Offset < known.Off&^(page-1) || from.Offset >= known.Off+known.Filesz {
			continue
		}
		bias := from.Start - (known.Vaddr - known.Off + from.Offset)
		for _, text := range file.Segments {
			start, end := max(anonymous.Start, bias+text.Vaddr), min(anonymous.End, bias+text.Vaddr+text.Filesz)
			if text.Type != elf.PT_LOAD || text.Flags&elf.PF_X == 0 || start >= end {
				continue
			}
			if best = max(best, h.compareCode(pid, file, start, end, bias)); best == copied {
				return text.Off - text.Vaddr - bias, best
			}
		}
	}
	return 0, best
}

// compareCode compares pieces from all over a range of a process with a file. One may differ, as a breakpoint makes it.
func (h *Live) compareCode(pid uint32, file *File, start, end, bias uint64) likeness {
	const pieces, pieceSize = 8, 256
	size, equal, begun := min(end-start, pieceSize), 0, 0
	for i := range uint64(pieces) {
		address := start + (end-start-size)*i/(pieces-1)
		piece, err := deadline.Run(h.guard, deadline.Subject{Process: pid}, func() ([]byte, error) {
			piece := make([]byte, size)
			_, err := unix.ProcessVMReadv(int(pid), []unix.Iovec{{Base: &piece[0], Len: size}}, []unix.RemoteIovec{{Base: uintptr(address), Len: len(piece)}}, 0)
			return piece, err
		})
		_ = file.Guard(func() error { // a file that has shrunk is not equal
			if err == nil && bytes.HasPrefix(file.Memory(address-bias), piece) {
				equal++
			} else if err == nil && mayBecome(piece, file.Memory(address-bias)) {
				begun++
			}
			return nil
		})
	}
	switch {
	case equal >= pieces-1:
		return copied
	case begun == pieces, equal > 0 && equal+begun >= pieces-1:
		return unfinished
	}
	return different
}

// mayBecome reports whether each byte of a piece is the original's or still zero. A copy may fill it in any order.
func mayBecome(piece, original []byte) bool {
	for i, b := range piece {
		if b != 0 && (i >= len(original) || b != original[i]) {
			return false
		}
	}
	return true
}
