package stacks

import (
	"encoding/binary"
	"hash/maphash"
	"slices"
)

// callPath is a list of frames that all the stacks with those frames share, whatever their labels.
type callPath struct {
	frames []*Frame
	next   *callPath // with the same hash
}

// paths interns lists of frames.
type paths struct {
	seed   maphash.Seed
	byHash map[uint64]*callPath
	size   int // frames in all of them
	ids    []byte
}

// intern returns the one callPath with these frames, which it copies if they are new.
func (p *paths) intern(frames []*Frame) *callPath {
	p.ids = p.ids[:0]
	for _, frame := range frames {
		p.ids = binary.LittleEndian.AppendUint32(p.ids, uint32(frame.id))
	}
	hash := maphash.Bytes(p.seed, p.ids)
	for known := p.byHash[hash]; known != nil; known = known.next {
		if slices.Equal(known.frames, frames) {
			return known
		}
	}
	p.size += len(frames)
	p.byHash[hash] = &callPath{slices.Clip(slices.Clone(frames)), p.byHash[hash]}
	return p.byHash[hash]
}
