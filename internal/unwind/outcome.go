package unwind

// Outcome says why a walk ended.
type Outcome uint8

// Complete is a stack that reached its thread's start. The others are reasons for a truncated one, which String explains.
const (
	Complete Outcome = iota
	NoTable
	NoFile
	NotMapped
	PastCopy
	BadRule
	TooDeep
	Not64Bit
	NoRoom
	NoMemory
	CodeReplaced
	PythonUnread
	BadJavaFrame
	VirtualThread
	BrokenChain
	NotRecorded
	// HandedOver is not an end: the walk has come to frames that a runtime has to follow.
	HandedOver
	// OutcomeCount is the number of outcomes, and not one itself.
	OutcomeCount
)

// String describes the outcome for people. A failure reads as the end of "the reason is ...".
func (o Outcome) String() string {
	return [...]string{
		Complete:      "complete",
		NoTable:       "code with neither an unwind table nor frame pointers",
		NoFile:        "a binary that could not be opened",
		NotMapped:     "code whose mapping is unknown",
		PastCopy:      "a stack that goes on outside the part that was copied",
		BadRule:       "an unwind table that leads to no caller",
		TooDeep:       "more than 1,024 frames",
		Not64Bit:      "a 32-bit process",
		NoRoom:        "kprof falling behind, which shortens stacks",
		NoMemory:      "stack memory that could not be read",
		CodeReplaced:  "code that had just been replaced",
		PythonUnread:  "Python frames that were too many or could not be read",
		BadJavaFrame:  "a Java frame that could not be followed",
		VirtualThread: "a virtual thread whose older frames were on the Java heap",
		BrokenChain:   "a recording that follows frame pointers, in code that keeps none",
		NotRecorded:   "a recording that holds no more of the stack",
		HandedOver:    "frames of a runtime that were not followed",
	}[o]
}
