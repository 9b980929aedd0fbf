package schema

import "time"

// The numeric labels of a recording that was made with --timeline.
const (
	// LabelTime is nanoseconds since the profile's start, rounded down to a step. A wait has the time at which it began.
	LabelTime = "time"
	LabelCPU  = "cpu"
	// LabelWaitStart is on the rows of long waits only: exactly when the wait began, in nanoseconds since the profile's start.
	// It is negative if the wait began in an earlier window. Rows with the same thread and start are parts of one wait.
	LabelWaitStart = "wait_start"
)

// KeyTimeStep is the comment that gives the step of LabelTime, as a time.Duration prints.
const KeyTimeStep = "time step"

// TimeStep is the step of LabelTime, unless a profile had to double it to stay within its limits.
const TimeStep = 10 * time.Millisecond

// IsLongWait reports whether a wait with some LabelWaitLength keeps a row of its own, in a profile with some step.
// It does if it may be a step long. A thread begins at most two such waits in a step, so their rows cost next to nothing.
func IsLongWait(waitLength int64, step time.Duration) bool {
	shortest, _ := WaitBucket(int64(step))
	return waitLength >= shortest
}
