// Gives each of Python's code objects an ID, and describes it to Go when it is first met.
//
// The ID is a digest of the function's name, file and lines, never just its address, which is reused once it is freed.
// Go reads nothing of the process, so code has its names even if the process has ended by the time that Go hears of it.
#pragma once
#include "otherstack.h"
#include "output.h"

// Each entry is the ID of code that was described, changed by the epoch in which it was.
struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_ARRAY);
	MAP_NUMBER(max_entries, 1);
	MAP_TYPE(key, u32);
	MAP_TYPE(value, u64);
} python_codes SEC(".maps");

#define FIELD(type, bytes, offset) (*(type *)&(bytes)[(offset) & (PYTHON_READ - sizeof(type))])

// Names that differ in two letters must not collide, which takes more mixing than addresses do.
INLINE u64 digest(u64 hash, u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	hash = (hash ^ hash >> 32) * 0xc2b2ae3d27d4eb4f;
	return hash ^ hash >> 29;
}

INLINE u64 at_most(u64 size, const u64 limit)
{
	OPAQUE(size);
	return size < limit ? size : limit;
}

INLINE bool read_structure(u8 *to, u64 size, u64 address)
{
	return !bpf_probe_read_user(to, ((size - 1) & (PYTHON_READ - 1)) + 1, address);
}

INLINE u64 user_u64(u64 address) { return user_word(address, 0); }

// Adds the bytes of walk.bytes between two offsets to a digest. The first is a multiple of 8.
VERIFIED_ONCE u64 digest_bytes(u32 slot, u64 hash, u64 from, u64 to)
{
	struct scratch *s = scratch_in(slot);
	if (!s)
		return 0;
	u8 *bytes = s->python.walk.bytes;

#pragma clang loop unroll(disable)
	for (int i = 0; i < PYTHON_READ / 8 && from + 8 <= to; i++, from += 8)
		hash = digest(hash, FIELD(u64, bytes, from));
	return digest(hash, FIELD(u64, bytes, from) & ((1ULL << to % 8 * 8) - 1));
}

// Finds the contents of one of a code object's parts, and takes their digest.
VERIFIED_ONCE int read_part(u32 slot, u64 part, u64 address)
{
	enum { KIND_MASK = 7, COMPACT = 8, ASCII = 16, MAX_LENGTH = 1 << 28 };
	struct scratch *s = scratch_in(slot);
	if (!s || part >= PARTS)
		return false;
	struct python_walk *w = &s->python.walk;
	struct python_object *object = &w->parts[part];
	*object = (struct python_object){ .address = address };

	// The next page may be absent, so it is read only if the object reaches into it.
	u64 header = part == PART_LINES ? w->layout.bytes_data : w->layout.text_ascii_data;
	u64 read = at_most(PAGE_SIZE - address % PAGE_SIZE, PYTHON_READ);
	read = read > header ? read : header;
	if (!read_structure(w->bytes, read, address))
		return false;

	u64 length = FIELD(u64, w->bytes, w->layout.object_length), width = 1;
	if (part != PART_LINES) {
		u32 state = FIELD(u32, w->bytes, w->layout.text_state) >> w->layout.text_kind_shift;
		width = state & COMPACT ? state & KIND_MASK : 0;
		header = state & ASCII ? header : w->layout.text_data;
	}
	u64 size = length * width, end = at_most(header + size, PYTHON_READ);
	if (length > MAX_LENGTH || (end > read && !read_structure(w->bytes, end, address)))
		return false;

	// The address stands in for what lies past the bytes that were read.
	u64 rest = header + size > PYTHON_READ ? address : 0;
	*object = (struct python_object){ address, address + header, digest_bytes(slot, digest(rest, size * 8 + width), header, end), size, width };
	return width;
}

// Returns how many bytes it copied.
INLINE u32 copy_part(u8 *to, struct python_object *object, const u64 capacity)
{
	u64 size = at_most(object->size, capacity);
	return bpf_probe_read_user(to, size, object->data) ? 0 : size;
}

// Room in a ring can be reserved only in fixed sizes.
INLINE bool describe_code(u32 slot, const u64 lines_capacity)
{
	struct scratch *s = scratch_in(slot);
	void *ring = own_ring();
	struct python_code *code = s && ring ? reserve(ring, sizeof *code + lines_capacity) : 0;
	if (!code)
		return false;

	struct python_walk *w = &s->python.walk;
	code->time = 0;
	code->kind = RECORD_PYTHON_CODE;
	code->minor = w->layout.minor;
	code->id = w->id;
	code->first_line = FIELD(u32, w->code_bytes, w->layout.code_first_line);
	code->name_width = w->parts[PART_NAME].width;
	code->file_width = w->parts[PART_FILE].width;
	code->name_size = copy_part(code->name, &w->parts[PART_NAME], MAX_PYTHON_NAME);
	code->file_size = copy_part(code->file, &w->parts[PART_FILE], MAX_PYTHON_FILE);
	code->lines_size = copy_part((u8 *)(code + 1), &w->parts[PART_LINES], lines_capacity);
	bpf_ringbuf_submit(code, wakeup_flag(ring_used(ring)));
	return true;
}

enum { SMALL_LINES = 512, MEDIUM_LINES = 8 * 1024 };

VERIFIED_ONCE int describe_small_code(u32 slot) { return describe_code(slot, SMALL_LINES); }
VERIFIED_ONCE int describe_medium_code(u32 slot) { return describe_code(slot, MEDIUM_LINES); }
VERIFIED_ONCE int describe_large_code(u32 slot) { return describe_code(slot, MAX_PYTHON_LINES); }

// Reads a code object into walk.code_bytes, and sets walk.id. Returns false if it is none, or if Go cannot be told of it.
VERIFIED_ONCE int identify_code(u32 slot, u64 address)
{
	struct scratch *s = scratch_in(slot);
	if (!s)
		return false;
	struct python_walk *w = &s->python.walk;
	if (!read_structure(w->code_bytes, w->layout.code_read, address))
		return false;

	// The type is known by the size of its instances, since a program may have moved PyCode_Type out of libpython.
	u64 type = FIELD(u64, w->code_bytes, w->layout.object_type);
	if (type != w->code_type && user_u64(type + w->layout.type_size) != w->layout.code_size)
		return false;
	w->code_type = type;

	if (!read_part(slot, PART_NAME, FIELD(u64, w->code_bytes, w->layout.code_name)))
		return false;
	u64 file = FIELD(u64, w->code_bytes, w->layout.code_file);
	if (file != w->parts[PART_FILE].address)
		read_part(slot, PART_FILE, file);
	read_part(slot, PART_LINES, FIELD(u64, w->code_bytes, w->layout.code_lines));

	u64 id = digest(w->salt, FIELD(u32, w->code_bytes, w->layout.code_first_line));
#pragma clang loop unroll(full)
	for (int part = 0; part < PARTS; part++)
		id = digest(id, w->parts[part].digest);
	w->code = address;
	w->id = id | 1;

	u32 index = id >> (64 - PYTHON_CODE_BITS), lines = w->parts[PART_LINES].size;
	u64 *described = bpf_map_lookup_elem(&python_codes, &index);
	if (!described || *described == (w->id ^ w->epoch))
		return true;
	if (!(lines <= SMALL_LINES ? describe_small_code(slot) : lines <= MEDIUM_LINES ? describe_medium_code(slot) : describe_large_code(slot)))
		return false;
	*described = w->id ^ w->epoch;
	return true;
}
