package flame

import (
	"bufio"
	"cmp"
	"fmt"
	"html"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/wording"
)

// Sizes in pixels. The font is monospaced, so text can be fitted without measuring it.
const (
	svgWidth  = 1200
	svgMargin = 12
	svgInner  = svgWidth - 2*svgMargin
	rowHeight = 17
	charWidth = 6.65
	minWidth  = 0.5
)

// box is a frame of the picture, and the stacks that run through it.
type box struct {
	appearance
	stacks.Weight
	members []*stacks.Stack
	x, w    float64
	depth   int
}

// WriteSVG writes the graph as a picture with no script, which mail and ticket systems will show.
func (g *Graph) WriteSVG(w io.Writer) error {
	root := &box{appearance: namedStep("all", ownLook).appearance(), Weight: g.value.Keep(g.set.Total), members: g.set.Stacks, x: svgMargin, w: svgInner}
	boxes := g.layOut(nil, root)
	depth := slices.MaxFunc(boxes, func(a, b *box) int { return a.depth - b.depth }).depth

	var head strings.Builder
	bottom := g.drawHead(&head, boxes) + (depth+1)*rowHeight
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, `<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" font-family="DejaVu Sans Mono,Menlo,Consolas,monospace" font-size="11" fill="#16191f">
<defs><pattern id="waiting" width="6" height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(45)"><rect width="2.5" height="6" fill="#fff" opacity=".65"/></pattern></defs>
<rect width="100%%" height="100%%" fill="#fff"/>
%[3]s`, svgWidth, bottom+svgMargin, head.String())
	for _, b := range boxes {
		g.drawBox(out, b, bottom-(b.depth+1)*rowHeight)
	}
	fmt.Fprintln(out, "</svg>")
	return out.Flush()
}

// layOut appends a box and all above it that are wide enough to see.
func (g *Graph) layOut(boxes []*box, parent *box) []*box {
	boxes = append(boxes, parent)
	children := map[appearance]*box{}
	for _, stack := range parent.members {
		function, ok := drawnAt(stack, parent.depth)
		if !ok || g.value.Of(stack.Weight) == 0 {
			continue
		}
		if children[function] == nil {
			children[function] = &box{appearance: function, depth: parent.depth + 1}
		}
		child := children[function]
		child.members = append(child.members, stack)
		child.Add(g.value.Keep(stack.Weight))
	}
	parent.members = nil
	x := parent.x
	for _, child := range slices.SortedFunc(maps.Values(children), compareBoxes) {
		child.x, child.w = x, svgInner*float64(g.value.Of(child.Weight))/float64(g.value.Of(g.set.Total))
		x += child.w
		if child.w >= minWidth {
			boxes = g.layOut(boxes, child)
		}
	}
	return boxes
}

// compareBoxes orders by name, but puts work left of waiting, under which the hatching lies.
func compareBoxes(a, b *box) int {
	waiting := func(b *box) int64 { return min(b.Off, 1) - min(b.On, 1) }
	return cmp.Or(cmp.Compare(waiting(a), waiting(b)), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Home(), b.Home()), cmp.Compare(a.look, b.look))
}

// drawnAt returns what is drawn at a depth of a stack: first its process, then its frames from the root,
// and last what lies on top of a wait.
func drawnAt(stack *stacks.Stack, depth int) (appearance, bool) {
	frames := len(stack.Frames)
	if depth == 0 {
		return appearance{Function: stacks.Function{Name: stack.Process}}, true
	}
	if depth <= frames {
		frame := stack.Frames[frames-depth]
		return appearance{frame.Function, lookOf(frame)}, true
	}
	if above, ok := stepAbove(stack, depth-frames-1); ok {
		return above.appearance(), true
	}
	return appearance{}, false
}

var lookNotes = map[look]string{
	handOverLook: ". The frames below asked for this work, and another thread did it in those above",
	wokenByLook:  ". Above is the stack that ended the wait",
	wakerLook:    ", which it ended. This frame is the waker's",
	heldByLook:   ". Above is the stack that held the lock",
	holderLook:   ", which it caused. This frame is the holder's",
}

func (g *Graph) drawBox(w io.Writer, b *box, y int) {
	name := b.Name
	if home := b.Home(); home != "" {
		name += " [" + home + "]"
	}
	fmt.Fprintf(w, "<g><title>%s: %s, %s%s</title>", html.EscapeString(name), html.EscapeString(wording.Phrase(g.set.Measure(g.value), g.value.Of(b.Weight))),
		html.EscapeString(wording.Percent(g.set.Share(g.value, b.Weight))), lookNotes[b.look])
	width, font := max(b.w-0.5, minWidth), ""
	drawRect(w, b.x, y, width, g.palette.of(b.Function, b.look).Light)
	switch {
	case b.look.isHollow():
		drawOutline(w, b.x, y, width)
		font = ` font-style="italic" fill="` + linkColour.Light + `"`
	case b.look != ownLook:
		font = ` font-weight="bold" fill="#fff"`
	case b.Off > 0:
		waiting := width * float64(b.Off) / float64(b.On+b.Off)
		drawRect(w, b.x+width-waiting, y, waiting, "url(#waiting)")
	}
	if room := columnsIn(b.w - 6); room >= 3 {
		drawText(w, b.x+3, y, font, text.Clip(b.Name, room))
	}
	fmt.Fprintln(w, "</g>")
}

// drawHead draws the title, the metadata and the legend, and returns where the graph can begin.
func (g *Graph) drawHead(w io.Writer, boxes []*box) (y int) {
	y = svgMargin
	for _, line := range text.Wrap(strings.Fields(g.title()+": "+wording.Headline(g.set, g.value)), " ", columnsIn(svgInner)*11/14) {
		drawText(w, svgMargin, y, ` font-size="14" font-weight="bold"`, line)
		y += rowHeight + 3
	}
	lines := text.Wrap(slices.Concat(wording.Header(&g.set.About), wording.Warnings(&g.set.About)), " · ", columnsIn(svgInner))
	for _, note := range g.set.Notes(g.value) {
		lines = append(lines, text.Wrap(strings.Fields(note), " ", columnsIn(svgInner))...)
	}
	for _, line := range lines {
		drawText(w, svgMargin, y, ` fill="#5b6472"`, line)
		y += rowHeight
	}
	y += 4
	x := float64(svgMargin)
	entry := func(label string, fills ...string) (left float64) {
		width := 34 + charWidth*float64(text.Width(label))
		if x+width > svgWidth && x > svgMargin {
			x, y = svgMargin, y+rowHeight+3
		}
		for _, fill := range fills {
			drawRect(w, x, y, 16, fill)
		}
		drawText(w, x+20, y, "", label)
		x += width
		return x - width
	}
	for _, row := range g.set.Tally(g.value, stacks.ByModule.Grouping()) {
		label := row.Name
		if kind := wording.KindName(g.set.Modules[row.Name].Kind); kind != "" && row.Name != schema.ModuleUser {
			label += " (" + kind + ")"
		}
		entry(fmt.Sprintf("%s %s self, %s total", label, wording.Percent(g.set.Share(g.value, row.Self)),
			wording.Percent(g.set.Share(g.value, row.Total))), g.palette[row.Name].Light)
	}
	if g.value.Keep(g.set.Total).Off > 0 {
		entry("waiting", userColours[1].Light, "url(#waiting)")
	}
	has := func(look look) bool { return slices.ContainsFunc(boxes, func(b *box) bool { return b.look == look }) }
	if has(handOverLook) {
		entry("hand-over: from who asked to who did the work", handOverColour.Light)
	}
	if has(wokenByLook) {
		entry("woken by", linkColour.Light)
		drawOutline(w, entry("the waker's stack"), y, 16)
	}
	if has(heldByLook) {
		entry("held by", linkColour.Light)
		drawOutline(w, entry("the holder's stack"), y, 16)
	}
	return y + 2*rowHeight
}

func drawRect(w io.Writer, x float64, y int, width float64, fill string) {
	fmt.Fprintf(w, `<rect x="%.1f" y="%d" width="%.1f" height="%d" rx="1.5" fill="%s"/>`, x, y, width, rowHeight-1, fill)
}

// drawOutline fades what is under it, so that a waker's box looks hollow.
func drawOutline(w io.Writer, x float64, y int, width float64) {
	fmt.Fprintf(w, `<rect x="%.1f" y="%d" width="%.1f" height="%d" rx="1.5" fill="#fff" fill-opacity=".75" stroke="%s" stroke-width=".6"/>`,
		x, y, width, rowHeight-1, linkColour.Light)
}

func drawText(w io.Writer, x float64, y int, attributes, content string) {
	fmt.Fprintf(w, `<text x="%.1f" y="%d"%s>%s</text>`, x, y+12, attributes, html.EscapeString(content))
}

func columnsIn(pixels float64) int { return int(pixels / charWidth) }
