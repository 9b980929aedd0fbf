package resolve

import (
	"cmp"

	"github.com/kprof/kprof/internal/runtimes/python"
	"github.com/kprof/kprof/internal/sampler/event"
)

// Each generation of code objects may hold this much. A large application has about 100,000 of them, of 400 bytes each.
const maxPythonCodeBytes = 64 << 20

// pythonCodes keeps the code objects that the stream has described, for as long as it goes on describing them.
type pythonCodes struct {
	*runtimeCode
	clock    event.Clock
	interval uint64 // at which code that is in use is described again

	newer, older map[uint64]*python.Code // by ID
	newerSince   uint64
	newerBytes   int
	byFrame      map[event.PythonFrame]*Location
}

func (c *pythonCodes) describe(id uint64, read *event.PythonCode) {
	if now := c.clock.Now(); c.newer == nil || now-c.newerSince > 2*c.interval || c.newerBytes > maxPythonCodeBytes {
		c.older, c.newer, c.newerSince, c.newerBytes = c.newer, map[uint64]*python.Code{}, now, 0
		c.byFrame = map[event.PythonFrame]*Location{}
	}
	if c.newer[id] == nil {
		c.newer[id] = python.NewCode(read)
		c.newerBytes += c.newer[id].Size()
	}
}

// ofFrame returns the location of a frame that the stream has walked, which is nil for a frame that is not shown.
// It returns false if the code is unknown.
func (c *pythonCodes) ofFrame(frame event.PythonFrame) (*Location, bool) {
	if known, ok := c.byFrame[frame]; ok {
		return known, true
	}
	code := cmp.Or(c.newer[frame.Code], c.older[frame.Code])
	if code == nil {
		return nil, false
	}
	if len(c.byFrame) == maxCached {
		clear(c.byFrame)
	}
	c.byFrame[frame] = c.inCode(code, frame.Position)
	return c.byFrame[frame], true
}

func (c *pythonCodes) inCode(code *python.Code, position uint32) *Location {
	if code.IsShim() {
		return nil
	}
	return c.at(cmp.Or(code.Name, unknownName), code.File, code.Line(int(int32(position))), max(code.FirstLine, 0))
}
