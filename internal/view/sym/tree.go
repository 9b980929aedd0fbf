package sym

import (
	"slices"
	"strings"
)

// maxTreeDepth is four times the kernel's default limit on a stack. It bounds the work for each path.
const maxTreeDepth = 512

// treeReader collects the call graph that perf report draws below a row. Each path through it is a stack, in either order.
type treeReader struct {
	// active is set from a row to the first line that is no part of its graph.
	active bool
	// kernelRow is the row's function if that is the kernel's.
	kernelRow string
	// omitsFirst says that the rows are sorted by symbol first, so perf may leave out the first frame of a graph.
	omitsFirst bool
	// path leads to the last node. paths are those that have ended.
	path  []treeNode
	paths [][]*frame
	size  int // the sum of their lengths
	// afterShare says that a share has announced a stack, as in -g flat.
	afterShare bool
}

type treeNode struct {
	frame *frame
	// column is where the dashes of the node's branch begin.
	column int
}

// begin takes a line that may be a row.
func (r *treeReader) begin(p *patterns, content string) {
	r.active, r.afterShare, r.kernelRow = false, false, ""
	if !strings.Contains(content, "%") {
		return
	}
	shares, found := p.shares.FindString(content), p.overhead.FindStringSubmatch(content)
	r.active = shares != "" || found != nil
	r.omitsFirst = strings.HasPrefix(content[len(shares):], "[k] ")
	if found != nil && found[1] == "k" {
		r.kernelRow = found[2]
	}
}

// add reports whether a line is part of the graph, and returns its frames.
func (r *treeReader) add(p *patterns, content string) (frames []*frame, inTree bool) {
	if !r.active {
		return nil, false
	}
	if frames = p.foldedFrames(content); frames != nil {
		r.addPath(frames)
		return frames, true
	}
	found := p.node.FindStringSubmatch(content)
	if found == nil || found[1] == "" && content != "" || strings.Contains(content, "] ") && p.overhead.MatchString(content) {
		return nil, false
	}
	column, isBranch, name := len(found[1]), found[2] != "", found[3]
	switch {
	case content == "" || !isBranch && name != "" && strings.Trim(name, "0123456789.%") == "":
		r.cutBack(0)
		r.afterShare = content != ""
		return nil, r.afterShare || len(r.paths) > 0
	case name == "":
		return nil, true
	case isBranch:
		if at := slices.IndexFunc(r.path, func(n treeNode) bool { return n.column >= column }); at >= 0 {
			r.cutBack(at)
		}
	case len(r.path) > 0:
		column = r.path[len(r.path)-1].column
	case !r.afterShare:
		return nil, false
	}
	if len(r.path) == maxTreeDepth {
		r.cutBack(0)
	}
	name, _, _ = strings.Cut(name, " ") // an offset or a source line may follow
	f := p.anyFrame(name)
	r.path = append(r.path, treeNode{f, column})
	return []*frame{f}, true
}

// cutBack ends the current path, and keeps its first nodes for the next.
func (r *treeReader) cutBack(length int) {
	if length == len(r.path) {
		return
	}
	frames := make([]*frame, len(r.path))
	for i, node := range r.path {
		frames[i] = node.frame
	}
	r.addPath(frames)
	r.path = r.path[:length]
}

func (r *treeReader) addPath(frames []*frame) {
	r.paths = append(r.paths, frames)
	r.size += len(frames)
}

// mayFollowKernelFrame is false for a path that may lead from a program into the kernel.
func mayFollowKernelFrame(path []*frame) bool {
	return slices.IndexFunc(path, (*frame).isEntry) <= 0 || path[0].followsEntry() || orderOf(path, unknownOrder) == leafFirst
}

// followKernel takes a path that begins in the kernel. In either order, it stays there until it meets entry code.
func followKernel(path []*frame, n *notes) {
	if entry := slices.IndexFunc(path, (*frame).isEntry); entry >= 0 {
		path = path[:entry+1]
	}
	if n.allMatch(path) {
		giveTo(kernelSide, path)
	}
}

func (r *treeReader) decide(n *notes) {
	r.cutBack(0)
	for _, path := range r.paths {
		if r.omitsFirst && path[0].text != r.kernelRow && mayFollowKernelFrame(path) {
			path = slices.Concat([]*frame{newFrame(r.kernelRow, kernelSide)}, path)
		}
		if path[0].text == r.kernelRow {
			followKernel(path, n)
		}
		splitAtEntry(path, unknownOrder)
	}
	// Paths share their first nodes, so one may have shown where another begins.
	for _, path := range r.paths {
		if path[0].side == kernelSide {
			followKernel(path, n)
		}
	}
	for _, path := range r.paths {
		giveTo(userSide, path)
	}
	r.paths, r.size = nil, 0
}
