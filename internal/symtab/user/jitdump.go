package user

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/kprof/kprof/internal/symtab"
)

// Limits on a jitdump file, which also holds a copy of the code, and on the lines of one function.
const (
	MaxJITDump   = 16 << 30
	maxDumpLines = 16 << 20
)

// The format is that of tools/perf/Documentation/jitdump-specification.txt in Linux.
const (
	dumpMagic      = 0x4a695444
	dumpHeaderSize = 40
	dumpCPUCounter = 1 // a flag: times are not those of a clock

	// Each record begins with its kind, size and time.
	loadRecord, moveRecord, linesRecord = 0, 1, 2
	recordHeaderSize                    = 16
	loadSize, moveSize, linesSize       = 56, 64, 32
)

var little = binary.LittleEndian

// JITDump names addresses from a jit-PID.dump file, and each time reads only what was appended. The zero value has read nothing.
type JITDump struct {
	spans jitSpans // whose order is an index of loads
	loads []dumpLoad
	read  int64
	// untimed says that the file's times cannot be compared with those of samples.
	untimed bool
	// linesOf is the offset of the lines for code that is about to be loaded at an address.
	linesOf map[uint64]int64
	// loadAt is made only if code is ever moved.
	loadAt map[uint64]int
	broken error
}

// dumpLoad is code that was put at an address at a time. Its name and lines stay in the file, at these offsets.
type dumpLoad struct {
	start, time uint64
	name, lines int64
}

// Sampled is an address that ran at From, and may have run again up to Until.
type Sampled struct{ Address, From, Until uint64 }

// Lookup names each address after the code that was there at the time, and gives no name if that changed meanwhile.
// With an error, the symbols hold what the records before it said.
func (d *JITDump) Lookup(file JITFile, sampled []Sampled, now uint64) ([]symtab.Symbol, error) {
	symbols := make([]symtab.Symbol, len(sampled))
	info, err := file.Stat()
	switch {
	case err != nil:
		return symbols, err
	case info.Size() > MaxJITDump:
		return symbols, fmt.Errorf("it is over the limit of %d GiB", MaxJITDump>>30)
	case info.Size() < d.read:
		*d = JITDump{}
	}
	if d.broken == nil {
		d.broken = d.readOn(file, info.Size(), now)
	}
	if errors.Is(d.broken, errTooManyEntries) {
		return symbols, d.broken
	}

	var code dumpCode
	steps := stepsFor(len(sampled))
	for i, at := range sampled {
		var found jitSpan
		replaced := false
		steps -= d.spans.covering(at.Address, func(s jitSpan) {
			switch time := d.loads[s.order].time; {
			case !d.untimed && time > at.From:
				replaced = replaced || time < at.Until
			case s.order >= found.order:
				found = s
			}
		})
		if found.size != 0 && !replaced {
			if code.span != found {
				code = readDumpCode(file, found, d.loads[found.order])
				steps -= len(code.lines)
			}
			symbols[i] = code.symbol(at.Address)
			steps -= len(code.lines) / 64
		}
		if steps < 0 {
			return make([]symtab.Symbol, len(sampled)), errTooManyEntries
		}
	}
	return symbols, d.broken
}

func (d *JITDump) readHeader(header []byte) error {
	size := int64(little.Uint32(header[8:]))
	if little.Uint32(header) != dumpMagic || size < dumpHeaderSize {
		return errors.New("it does not begin as a jitdump of this machine does")
	} else if version := little.Uint32(header[4:]); version > 2 {
		return fmt.Errorf("its version, %d, is unknown", version)
	}
	d.read, d.untimed, d.linesOf = size, little.Uint64(header[32:])&dumpCPUCounter != 0, map[uint64]int64{}
	return nil
}

// readOn adds the records after those that were read, up to one that is not all there yet.
func (d *JITDump) readOn(file JITFile, fileSize int64, now uint64) error {
	if d.read == 0 {
		header := readUpTo(file, 0, dumpHeaderSize)
		if len(header) < dumpHeaderSize {
			return nil
		} else if err := d.readHeader(header); err != nil {
			return err
		}
	}
	var more []jitSpan
	defer func() { d.spans.add(more, true) }()
	records := bufio.NewReaderSize(io.NewSectionReader(file, d.read, max(fileSize-d.read, 0)), 64<<10)
	for {
		record, _ := records.Peek(moveSize)
		if len(record) < recordHeaderSize {
			return nil
		}
		kind, size := little.Uint32(record), int64(little.Uint32(record[4:]))
		switch {
		case size < recordHeaderSize, kind == loadRecord && size < loadSize, kind == moveRecord && size < moveSize, kind == linesRecord && size < linesSize:
			return fmt.Errorf("the record at byte %d is too short", d.read)
		case d.read+size > fileSize || int64(len(record)) < min(size, moveSize):
			return nil
		case len(d.loads)+len(d.linesOf) >= MaxJITEntries:
			return errTooManyEntries
		}
		if load, size, ok := d.apply(kind, record); ok {
			const slack = 60e9 // records are being written while this reads
			d.untimed = d.untimed || load.time > now+slack
			more = append(more, newJITSpan(load.start, size, int64(len(d.loads))))
			if d.loadAt != nil {
				d.loadAt[load.start] = len(d.loads)
			}
			d.loads = append(d.loads, load)
		}
		d.read += size
		_, _ = records.Discard(int(size)) // if it fails, so does the next Peek
	}
}

// apply returns the code that a record puts in place, if any.
func (d *JITDump) apply(kind uint32, record []byte) (load dumpLoad, size uint64, ok bool) {
	word := func(index int) uint64 { return little.Uint64(record[8*index:]) }
	switch kind {
	case linesRecord:
		d.linesOf[word(2)] = d.read
	case loadRecord:
		load = dumpLoad{start: word(4), time: word(1), name: d.read + loadSize, lines: d.linesOf[word(4)]}
		delete(d.linesOf, load.start)
		return load, word(5), true
	case moveRecord:
		if d.loadAt == nil {
			d.loadAt = map[uint64]int{}
			for i, l := range d.loads {
				d.loadAt[l.start] = i
			}
		}
		if i, known := d.loadAt[word(4)]; known {
			return dumpLoad{start: word(5), time: word(1), name: d.loads[i].name, lines: d.loads[i].lines}, word(6), true
		}
	}
	return load, 0, false
}
