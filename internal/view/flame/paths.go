package flame

import (
	"cmp"
	"slices"

	"github.com/kprof/kprof/internal/view/stacks"
)

// path is a call path as a page draws it.
type path struct {
	frames      []int32 // the root first, and last what lies on top of a wait
	interrupted int     // how many frames at the root were only interrupted
	side        int     // the index of its set
	event       stacks.Value
}

func comparePaths(a, b *path) int {
	return cmp.Or(a.side-b.side, cmp.Compare(a.event, b.event), slices.Compare(a.frames, b.frames), a.interrupted-b.interrupted)
}

// pathKey is equal for stacks that are drawn alike.
type pathKey struct {
	frames, other **stacks.Frame
	top, thread   string
	running       int
	event         stacks.Value
}

// addStacks encodes the stacks of the sets. Those that differ only by labels that the page leaves out become one.
func (p *page) addStacks(sets []*stacks.Set) {
	table := newLabelTable(sets)
	var all []*stacks.Stack
	var paths []*path
	var usages []usage
	for side, set := range sets {
		known := map[pathKey]int32{}
		for _, stack := range set.Stacks {
			key := pathKey{frames: &stack.Frames[0], top: topName(stack), running: stack.Running, event: stack.Event}
			if len(stack.Waker) > 0 {
				key.other = &stack.Waker[0]
				_, key.thread = stack.Link()
			}
			number, seen := known[key]
			if !seen {
				number, paths = int32(len(paths)), append(paths, p.newPath(stack, side))
				known[key] = number
			}
			all, usages = append(all, stack), append(usages, usage{number, int32(table.combinations[stack.Labels])})
		}
	}
	spare := spareStacks
	if len(sets) == 1 && sets[0].HasTimeline() {
		spare = spareTimelineStacks
	}
	classes, dropped := table.choose(usages, spare)
	p.Labels, p.LabelSets, p.DroppedLabels = table.labels, table.sets(classes), dropped

	users := make([][]int, len(paths))
	for i, u := range usages {
		users[u.path] = append(users[u.path], i)
	}
	order := make([]int, len(paths))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(comparePaths(paths[a], paths[b]), a-b) })
	classOf := func(i int) int32 { return classes[usages[i].combination] }
	var previous []int32
	for _, number := range order {
		path := paths[number]
		slices.SortStableFunc(users[number], func(a, b int) int { return int(classOf(a) - classOf(b)) })
		for n, i := range users[number] {
			if n == 0 || classOf(i) != classOf(users[number][n-1]) {
				p.addRun(path, classOf(i), previous)
				previous = path.frames
			}
			p.members[len(p.members)-1] = append(p.members[len(p.members)-1], all[i])
		}
	}
}

func (p *page) newPath(stack *stacks.Stack, side int) *path {
	frames := make([]int32, 0, len(stack.Frames)+1)
	for _, frame := range slices.Backward(stack.Frames) {
		index, ok := p.ownFrames[frame]
		if !ok {
			index = p.frame(step{frame, lookOf(frame)})
			p.ownFrames[frame] = index
		}
		frames = append(frames, index)
	}
	for rows := 0; ; rows++ {
		above, ok := stepAbove(stack, rows)
		if !ok {
			return &path{frames, len(stack.Frames) - stack.Running, side, stack.Event}
		}
		frames = append(frames, p.frame(above))
	}
}

// addRun begins one of the page's stacks.
func (p *page) addRun(path *path, labelSet int32, previous []int32) {
	shared := 0
	for shared < min(len(previous), len(path.frames)) && previous[shared] == path.frames[shared] {
		shared++
	}
	p.Stacks = append(p.Stacks, []int32{labelSet, int32(path.interrupted), int32(shared), int32(len(path.frames) - shared)}, path.frames[shared:])
	p.members = append(p.members, nil)
	if path.side == 0 {
		p.firstSetSize++
	}
}
