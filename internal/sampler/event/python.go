package event

// PythonLayout is where one build of CPython keeps things, as offsets in its structures.
// It is laid out as struct python_layout in bpf/pythontypes.h is.
type PythonLayout struct {
	Minor uint16 // of the release: 11 for 3.11

	// These lead from _PyRuntime to each PyInterpreterState, and to its first PyThreadState.
	RuntimeInterpreter, InterpreterNext, InterpreterThread uint16
	// ThreadRead, like FrameRead and CodeRead, is how many bytes of the structure hold the fields that are used.
	ThreadRead, ThreadNext, ThreadID, ThreadFrame uint16
	// If CallPrevious is set, ThreadFrame leads to a _PyCFrame, and that to the frame.
	CallFrame, CallPrevious uint16
	// FrameOwner is zero before 3.12. FrameCopy and CodeCopies are zero unless threads have their own copies of bytecode.
	FrameRead, FramePrevious, FrameCode, FramePosition, FrameOwner, FrameCopy uint16
	// CodeSize is the size of a code object without its bytecode, which from 3.11 follows it.
	CodeRead, CodeSize, CodeName, CodeFile, CodeLines, CodeFirstLine, CodeCopies uint16
	// ObjectLength is that of a str or a bytes. TypeSize is tp_basicsize.
	ObjectType, ObjectLength, TypeSize, BytesData uint16
	// The bits of a str's state from TextKindShift on are its width, whether it is compact, and whether it is ASCII.
	TextState, TextKindShift, TextASCIIData, TextData, _ uint16
}

// PythonCode is what is read of a code object.
type PythonCode struct {
	Minor      int
	Name, File PythonText
	FirstLine  int
	Lines      []byte // the line table, which may be cut short
}

// PythonText is the characters of a str, each of Width bytes.
type PythonText struct {
	Bytes []byte
	Width int
}

// PythonFrame is a function that is being run, or an entry into the interpreter from C.
type PythonFrame struct {
	// Code is zero for an entry. Otherwise it is the same only for code objects of the same name, file and lines.
	Code uint64
	// Position is the offset of the instruction in the bytecode, as an int32.
	// For an entry, it is the low half of an address in the native frame that runs the frames before it.
	Position uint32
}

// PythonStack is the Python frames of a sample. Its zero value has none.
type PythonStack struct {
	Runtime  uint64        // the address of the _PyRuntime that they were found from
	Frames   []PythonFrame // leaf first
	Complete bool
	// StackPointers has the low half of the stack pointer of each of Sample.User.
	StackPointers []uint32
}
