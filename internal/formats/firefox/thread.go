package firefox

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"
)

const waitType = "Wait"

// NoStack is the caller of a root.
const NoStack = -1

// Thread is one track of a profile.
type Thread struct {
	Name, Process string
	PID, TID      int64
	Samples       []Sample // in order of time
	Waits         []Wait

	strings numbered[string]
	frames  numbered[Frame]
	stacks  numbered[[2]int] // a caller's stack and a frame
}

// Frame is a function.
type Frame struct {
	Name, Library         string // the library may be ""
	Category, Subcategory int
}

// Sample is a stack at a time. The format has no weights, so all samples count the same.
type Sample struct {
	Stack     int
	Time, CPU time.Duration
}

// Wait is shown as a marker with a length.
type Wait struct {
	Name, Function, Detail string
	Start, End             time.Duration
	Stack, Category        int
}

// numbered gives values the numbers from 0, in order of first use.
type numbered[T comparable] struct {
	values  []T
	numbers map[T]int
}

func (n *numbered[T]) number(value T) int {
	number, known := n.numbers[value]
	if !known {
		if n.numbers == nil {
			n.numbers = map[T]int{}
		}
		number = len(n.values)
		n.numbers[value], n.values = number, append(n.values, value)
	}
	return number
}

// Push returns the stack that a call makes of another.
func (t *Thread) Push(caller int, frame Frame) int {
	return t.stacks.number([2]int{caller, t.frames.number(frame)})
}

// table is a list of rows, with the names of their columns.
func table(rows any, columns ...string) object {
	schema := object{}
	for i, column := range columns {
		schema[column] = i
	}
	return object{"schema": schema, "data": rows}
}

// Both importers take a library's name to end at the first parenthesis.
var inLibrary = strings.NewReplacer("(", "[", ")", "]")

func (t *Thread) encode(withCPU bool) object {
	frames := make([][]any, len(t.frames.values))
	for i, frame := range t.frames.values {
		location := frame.Name
		if frame.Library != "" {
			location += " (in " + inLibrary.Replace(frame.Library) + ")"
		}
		frames[i] = []any{t.strings.number(location), false, 0, nil, nil, nil, nil, frame.Category, frame.Subcategory}
	}
	stacks := make([][2]any, len(t.stacks.values))
	for i, stack := range t.stacks.values {
		if stacks[i][1] = stack[1]; stack[0] != NoStack {
			stacks[i][0] = stack[0]
		}
	}
	markers := make([][]any, len(t.Waits))
	for i, wait := range t.Waits {
		markers[i] = t.marker(wait)
	}
	return object{
		"name": t.Name, "processName": t.Process, "processType": "default", "pid": t.PID, "tid": t.TID, "registerTime": 0, "unregisterTime": nil,
		"samples":     sampleTable(t.Samples, withCPU),
		"markers":     table(markers, "name", "startTime", "endTime", "phase", "category", "data"),
		"frameTable":  table(frames, "location", "relevantForJS", "innerWindowID", "implementation", "optimizations", "line", "column", "category", "subcategory"),
		"stackTable":  table(stacks, "prefix", "frame"),
		"stringTable": append([]string{}, t.strings.values...),
	}
}

// marker gives a wait its stack in the form of a thread with one sample.
func (t *Thread) marker(wait Wait) []any {
	const interval = 1
	stack := object{"pid": t.PID, "tid": t.TID, "samples": sampleTable([]Sample{{Stack: wait.Stack, Time: wait.Start}}, false)}
	return []any{
		t.strings.number(wait.Name), milliseconds(wait.Start), milliseconds(wait.End), interval, wait.Category,
		object{"type": waitType, "function": wait.Function, "detail": wait.Detail, "stack": stack},
	}
}

// sampleTable spells the rows out itself, since there may be millions.
func sampleTable(samples []Sample, withCPU bool) object {
	rows := []byte{'['}
	for i, sample := range samples {
		if i > 0 {
			rows = append(rows, ',')
		}
		rows = strconv.AppendInt(append(rows, '['), int64(sample.Stack), 10)
		rows = strconv.AppendFloat(append(rows, ','), milliseconds(sample.Time), 'f', -1, 64)
		if rows = append(rows, ",0"...); withCPU {
			rows = strconv.AppendInt(append(rows, ','), sample.CPU.Microseconds(), 10)
		}
		rows = append(rows, ']')
	}
	columns := []string{"stack", "time", "eventDelay"}
	if withCPU {
		columns = append(columns, "threadCPUDelta")
	}
	return table(json.RawMessage(append(rows, ']')), columns...)
}
