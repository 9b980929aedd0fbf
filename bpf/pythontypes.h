// What the walker of Python's stacks shares with Go.
#pragma once
#include "types.h"

enum python_limit {
	MAX_PYTHON_FRAMES = 1088, // Python's usual limit of 1,000, and room for entries
	MAX_PYTHON_THREADS = 4096,
	PYTHON_READ = 256, // the most bytes that are read of one structure
	MAX_PYTHON_NAME = 512,
	MAX_PYTHON_FILE = 1024,
	MAX_PYTHON_LINES = 64 * 1024,
	PYTHON_THREAD_BITS = 12,
	PYTHON_CODE_BITS = 14,
	PYTHON_EPOCH_SHIFT = 35, // code that is in use is described again in each 2^35 ns
};

// Where one build of CPython keeps things. event.PythonLayout is its twin, and describes the fields.
struct python_layout {
	u16 minor;
	u16 runtime_interpreter, interpreter_next, interpreter_thread;
	u16 thread_read, thread_next, thread_id, thread_frame, call_frame, call_previous;
	u16 frame_read, frame_previous, frame_code, frame_position, frame_owner, frame_copy;
	u16 code_read, code_size, code_name, code_file, code_lines, code_first_line, code_copies;
	u16 object_type, object_length, type_size, bytes_data;
	u16 text_state, text_kind_shift, text_ascii_data, text_data, unused;
};

struct python_process {
	u64 runtime; // the address of _PyRuntime
	struct python_layout layout;
};

// Comes just before the sample of the same time and thread. Its words are the low half of each user frame's
// stack pointer, and then three for each Python frame, leaf first: its code's ID, and the offset of its instruction.
// An ID of zero is an entry into the interpreter, and its third word the low half of an address on the C stack.
struct python_stack {
	u64 time;
	u8 kind;
	bool is_complete;
	u16 frames;
	u32 tid;
	u64 runtime;
	u32 stack_pointers, unused;
};

// Describes a code object. Its line table follows.
struct python_code {
	u64 time; // zero, so that Go reads it before any sample that another CPU took meanwhile
	u8 kind, minor, name_width, file_width;
	u32 first_line;
	u64 id;
	u32 name_size, file_size, lines_size, unused;
	u8 name[MAX_PYTHON_NAME], file[MAX_PYTHON_FILE];
};

// The contents of a str or a bytes. The width of a character is zero if they cannot be read.
struct python_object {
	u64 address, data, digest;
	u32 size, width;
};

enum python_part { PART_NAME, PART_FILE, PART_LINES, PARTS };

// How far the walker has come.
struct python_walk {
	struct python_layout layout;
	u64 salt, epoch, hash;
	u64 thread_pointer, interpreter, thread;
	u64 frame, call, outer_call, outer_frame;
	u64 code, code_type, id;
	struct python_object parts[PARTS];
	u8 bytes[PYTHON_READ], code_bytes[PYTHON_READ];
};

struct python_room {
	u8 window[1024]; // the native unwinder's
	struct python_walk walk;
	struct python_stack stack;
	u32 words[MAX_USER_FRAMES + 3 * MAX_PYTHON_FRAMES];
};
