/*
 * Gives code objects their ids, and describes each to btprof when it is first seen: by the time
 * that a record is read, the object may have been freed and its process may have gone.
 */
#pragma once

#include "python_objects.h"

#define PYTHON_NAME_KEY 0x5f5f656d616e5f5fULL /* "__name__" */
#define PYTHON_GLOBALS_SEARCHED 8
#define PYTHON_MAX_PIECES (PYTHON_PARTS * (PYTHON_PART_LIMIT / PYTHON_PIECE_SIZE + 1))

/* Created and sized by btprof. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, __u32);
} shared_python_codes SEC(".maps");

static __always_inline __u64 python_mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}

static __always_inline __u64 python_mix_words(__u64 hash, __u64 words[3], __u64 address)
{
	bpf_probe_read_user(words, 3 * sizeof *words, (void *)address);
	return python_mix(python_mix(python_mix(hash, words[0]), words[1]), words[2]);
}

/*
 * From 3.12 each code object has a serial number. Before that, a later object at the same address
 * is told apart by its first line, the hash of its name and the end of its file's name.
 */
__noinline __u64 python_code_id(const struct python_runtime *runtime, __u32 pid, __u64 code)
{
	if (!runtime)
		return 0;
	const struct python_offsets *at = &runtime->at;
	__u64 hash = python_mix(python_mix(runtime->serial, (__u64)pid << 32), code);
	if (at->code_version)
		return python_mix(hash, python_int(code + at->code_version)) | 1;
	__u64 words[3];
	hash = python_mix_words(hash, words, code + at->code_file);
	__u64 file = words[0], name = words[1];
	hash = python_mix(hash, python_int(code + at->code_first_line));
	hash = python_mix(hash, python_word(name + at->string_hash));
	__u64 length = python_word(file + at->object_size);
	__u64 end = file + at->string_ascii_data + length;
	return python_mix_words(python_mix(hash, length), words, end - sizeof words) | 1;
}

struct python_globals {
	const struct python_runtime *runtime;
	__u64 entry, entry_size; /* .entry is the address of an entry's key */
	__u64 name;
};

static long python_try_global(__u32 index, struct python_globals *globals)
{
	const struct python_offsets *at = &globals->runtime->at;
	__u64 entry = globals->entry + index * globals->entry_size;
	__u64 key = python_word(entry);
	if (python_word(key + at->string_ascii_data) != PYTHON_NAME_KEY ||
	    python_word(key + at->object_size) != 8)
		return 0;
	globals->name = python_word(entry + 8);
	return 1;
}

/* The frame's __name__. It is the first of a module's globals, and early among exec()'s. */
__noinline __u64 python_module_name(const struct python_runtime *runtime, __u64 frame)
{
	if (!runtime)
		return 0;
	const struct python_offsets *at = &runtime->at;
	__u64 keys = python_word(python_word(frame + at->frame_globals) + at->dict_keys);
	struct python_globals globals = { runtime, keys + at->keys_indices, 24 };
	if (at->keys_size) {
		__u64 slots = python_word(keys + at->keys_size);
		globals.entry += slots << ((slots > 0xff) + (slots > 0xffff));
	} else {
		globals.entry += 1ULL << python_byte(keys + at->keys_index_size);
		if (python_byte(keys + at->keys_kind))
			globals.entry_size = 16;
	}
	globals.entry += globals.entry_size - 16;
	bpf_loop(PYTHON_GLOBALS_SEARCHED, python_try_global, &globals, 0);
	return globals.name;
}

struct python_description {
	const struct python_runtime *runtime;
	__u64 ids, id, code, module;
	__u32 part, offset;
};

static __always_inline __u64 python_part_object(const struct python_description *description)
{
	const struct python_offsets *at = &description->runtime->at;
	__u32 part = description->part;
	if (part == PYTHON_MODULE)
		return description->module;
	__u64 field = part == PYTHON_FILE	      ? at->code_file
		      : part == PYTHON_NAME	      ? at->code_name
		      : part == PYTHON_QUALIFIED_NAME ? at->code_qualified_name
		      : part == PYTHON_LINES	      ? at->code_lines
						      : at->code_handlers;
	return field ? python_word(description->code + field) : 0;
}

/* Copies what .object has at .offset. */
__noinline int python_fill_piece(const struct python_runtime *runtime, struct python_piece *piece)
{
	if (!runtime || !piece)
		return 0;
	const struct python_offsets *at = &runtime->at;
	__u64 data = at->bytes_data, width = 1, size;
	if (bpf_probe_read_user(&size, sizeof size, (void *)piece->object + at->object_size))
		piece->header.flags = PYTHON_PIECE_UNREAD;
	if (piece->header.site < PYTHON_LINES) {
		__u32 state;
		if (bpf_probe_read_user(&state, sizeof state,
					(void *)piece->object + at->string_state))
			piece->header.flags = PYTHON_PIECE_UNREAD;
		state >>= at->string_kind_bit;
		width = state & PYTHON_STRING_COMPACT ? state & PYTHON_PIECE_WIDTH : 0;
		data = state & PYTHON_STRING_ASCII ? at->string_ascii_data
						   : at->string_compact_data;
	}
	size *= width;
	piece->size = size < PYTHON_PART_LIMIT ? size : PYTHON_PART_LIMIT;
	piece->header.flags |= width;
	__u64 length = piece->size - piece->offset;
	if (length > PYTHON_PIECE_SIZE)
		length = PYTHON_PIECE_SIZE;
	if (bpf_probe_read_user(piece->bytes, length, (void *)piece->object + data + piece->offset))
		piece->header.flags |= PYTHON_PIECE_UNREAD;
	return 0;
}

static long python_send_piece(__u32 index, struct python_description *description)
{
	const struct python_offsets *at = &description->runtime->at;
	struct shared_state *state = live_state();
	struct python_piece *piece =
		state ? record_reserve(state, description->ids, RECORD_PYTHON_NAME, sizeof *piece)
		      : NULL;
	if (!piece)
		return 1;
	piece->header.site = description->part;
	piece->code = description->id;
	piece->offset = description->offset;
	piece->object = python_part_object(description);
	piece->first_line = python_int(description->code + at->code_first_line);
	piece->first_traceable = python_int(description->code + at->code_first_traceable);
	python_fill_piece(description->runtime, piece);
	description->offset += PYTHON_PIECE_SIZE;
	if (python_piece_ends_part(piece)) {
		description->offset = 0;
		description->part++;
	}
	record_submit(piece);
	return description->part == PYTHON_PARTS;
}

/* Makes sure that btprof can name the frame's code, unless that is no code object. */
__noinline bool python_describe(const struct python_runtime *runtime, __u64 ids, __u64 frame,
				__u64 id)
{
	struct shared_state *state = live_state();
	if (!runtime || !state)
		return false;
	__u64 key = PYTHON_SENT_KEY(id, (__u32)ids & state->ring_mask);
	if (bpf_map_lookup_elem(&shared_python_codes, &key))
		return true;
	struct python_description description = { runtime, ids, id,
						  python_frame_code(runtime, frame) };
	if (python_word(description.code + runtime->at.object_type) != runtime->code_type)
		return false;
	description.module = python_module_name(runtime, frame);
	bpf_loop(PYTHON_MAX_PIECES, python_send_piece, &description, 0);
	if (description.part == PYTHON_PARTS)
		bpf_map_update_elem(&shared_python_codes, &key, &description.part, BPF_ANY);
	return true;
}

/* Fills in .code and .instruction. A frame with no code object gets the code 0. */
static __always_inline void python_read_frame(const struct python_runtime *runtime, __u64 ids,
					      __u64 frame, struct python_frame *read)
{
	__u64 code = python_frame_code(runtime, frame);
	read->instruction = python_frame_instruction(runtime, frame, code);
	read->code = python_code_id(runtime, ids >> 32, code);
	if (!bpf_map_lookup_elem(&shared_python_codes, &read->code) &&
	    !python_describe(runtime, ids, frame, read->code))
		read->code = 0;
}
