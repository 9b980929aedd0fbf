package sym

import (
	"regexp"
	"strings"
	"sync"
)

// framesInText finds the kernel's frames in a line that holds more than a frame: one of an oops, of ftrace or of a table.
// Places with offsets come first, then bare names.
func (a *annotator) framesInText(content string) []*frame {
	if !strings.Contains(content, "=> ") {
		a.inUserTrace = strings.HasSuffix(content, "<user stack trace>") || strings.Contains(content, " user_stack: ")
	} else if a.inUserTrace {
		return nil
	}
	if frames := a.sampledFrames(content); frames != nil {
		return frames
	}
	if found := a.mapKey.FindStringSubmatch(content); found != nil {
		return []*frame{newFrame(found[1], unproven)}
	}
	frames := a.placesIn(content)
	if frames == nil && strings.Contains(content, "ff") {
		for _, found := range a.addressOnly.FindAllStringSubmatch(content, -1) {
			frames = append(frames, addressFrame(found[1]))
		}
	}
	isReturn := frames != nil && !a.instruction.MatchString(content)
	for _, f := range frames {
		f.ref.isReturn = isReturn
	}
	return append(frames, a.tracedNames(content)...)
}

// sampledFrames reads the samples of perf script that have no stack, and the rows of perf report and perf top.
func (p *patterns) sampledFrames(content string) (frames []*frame) {
	if strings.Contains(content, "/0x") {
		return nil
	}
	if containsAny(content, "[k] ", "[.] ") {
		for _, found := range p.overhead.FindAllStringSubmatch(content, -1) {
			f := p.anyFrame(found[2])
			if found[1] != "k" {
				f.side = userSide
			} else if f.side == unproven {
				f.side = kernelSide
			}
			frames = append(frames, f)
		}
		return frames
	}
	if !containsAny(content, " ff", "\tff", " (/", " ([") {
		return nil
	}
	for _, found := range p.addressed.FindAllStringSubmatch(content, -1) {
		if f := addressedFrame(found); f.side == kernelSide || found[3] != "" {
			frames = append(frames, f)
		}
	}
	return frames
}

// placesIn finds each name+0xOFF[/0xSIZE]. Few but the kernel print a size, while many tools print user frames without one.
func (p *patterns) placesIn(content string) (frames []*frame) {
	if !strings.Contains(content, "+0x") {
		return nil
	}
	isUserText := sync.OnceValue(func() bool { return p.userText.MatchString(content) })
	for _, span := range p.place.FindAllStringIndex(content, -1) {
		f := newFrame(content[span[0]:span[1]], kernelSide)
		before := content[:span[0]]
		switch {
		case strings.Contains(f.ref.module, "/"): // SystemTap's user frames have a size, and a path
			f.side = userSide
		case f.ref.size != 0 || strings.HasSuffix(before, "=") || strings.HasSuffix(before, "=(") || strings.HasSuffix(before, "<-"):
		case p.afterAddress.MatchString(before[max(len(before)-32, 0):]):
		case isUserText():
			f.side = userSide
		case f.ref.module != "":
			f.needsMatch = true
		}
		frames = append(frames, f)
	}
	return frames
}

// tracedNames finds the bare names that ftrace and other kernel tools print. Each pattern is tried only on lines that can match it, for speed.
func (p *patterns) tracedNames(content string) (frames []*frame) {
	try := func(pattern *regexp.Regexp, mayMatch bool) bool {
		if !mayMatch {
			return false
		}
		found := pattern.FindStringSubmatch(content)
		if found != nil {
			frames = append(frames, newFrame(strings.Join(found[1:], ""), kernelSide))
		}
		return found != nil
	}
	hasCaller := strings.Contains(content, " <-")
	switch {
	case try(p.graph, containsAny(content, ") {", ");", "} /*")):
	case try(p.stackEntry, strings.Contains(content, "=> ")):
	case try(p.field, containsAny(content, "call_site=", "caller=", "function", "location=", "Workqueue: ", "ed at: ")):
	case try(p.listed, containsAny(content, "@", " at ff", ".c:", ".h:", ".S:", " us ")):
	case try(p.tracer, hasCaller || strings.Contains(content, ": ")):
	}
	try(p.caller, hasCaller)
	return frames
}

func containsAny(text string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(text, part) {
			return true
		}
	}
	return false
}
