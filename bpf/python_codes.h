/*
 * Gives code objects their ids, and describes each to btprof when it is first seen: by the time
 * that a record is read, the object may have been freed and its process may have gone.
 */
#pragma once

#include "python_threads.h"

#define PYTHON_MAX_PIECES (PYTHON_PARTS * (PYTHON_PART_LIMIT / PYTHON_PIECE_SIZE + 1))

/* Created and sized by btprof. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, __u32);
} shared_python_codes SEC(".maps");

struct python_sending {
	struct python_description description;
	struct python_piece *piece;
	__u64 ids;
};

static long python_send_piece(__u32 index, struct python_sending *sending)
{
	struct shared_state *state = live_state();
	struct python_piece *piece = sending->piece;
	if (!state)
		return 1;
	record_fill(&piece->header, state, sending->ids, RECORD_PYTHON_NAME);
	bool last = python_next_piece(&sending->description, piece);
	if (record_output(state, &piece->header, sizeof *piece))
		return last;
	sending->description.part = 0;
	return 1;
}

/* Makes sure that btprof can name the frame's code, unless that is no code object. */
__noinline bool python_describe(const struct python_runtime *runtime, __u64 ids, __u64 frame,
				__u64 id, struct python_piece *scratch)
{
	struct shared_state *state = live_state();
	if (!runtime || !state || !scratch)
		return false;
	__u64 key = PYTHON_SENT_KEY(id, (__u32)ids & state->ring_mask);
	if (bpf_map_lookup_elem(&shared_python_codes, &key))
		return true;
	struct python_sending sending = { { runtime, id }, scratch, ids };
	if (!python_begin_description(&sending.description, frame))
		return false;
	bpf_loop(PYTHON_MAX_PIECES, python_send_piece, &sending, 0);
	if (sending.description.part == PYTHON_PARTS)
		bpf_map_update_elem(&shared_python_codes, &key, &sending.description.part, BPF_ANY);
	return true;
}

/*
 * Fills in .code and .instruction. A frame with no code object gets the code 0, and one whose code
 * is out of reach an id that has no description.
 */
static __always_inline void python_read_frame(const struct python_runtime *runtime, __u64 ids,
					      __u64 frame, struct python_frame *read,
					      struct python_piece *scratch)
{
	__u64 code = python_frame_code(runtime, frame);
	read->instruction = python_frame_instruction(runtime, frame, code);
	__u64 id = python_code_id(runtime, ids >> 32, code);
	bool shown = bpf_map_lookup_elem(&shared_python_codes, &id) ||
		     python_describe(runtime, ids, frame, id, scratch) ||
		     !python_word(code + runtime->at.object_type);
	read->code = shown ? id : 0;
}
