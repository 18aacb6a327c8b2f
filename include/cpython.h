/* What the BPF programs know of a CPython process, and the records that they write about it. */
#pragma once

#include "records.h"

/* Where fields lie in CPython's structures. 0 stands for a field that a version does not have. */
struct python_offsets {
	__u16 runtime_interpreters;
	__u16 interpreter_next, interpreter_threads;
	__u16 thread_next, thread_interpreter, thread_id, thread_frame, thread_chunk;
	__u16 frame_previous, frame_code, frame_globals, frame_instruction;
	__u16 frame_owner, frame_is_entry, frame_code_copy;
	__u16 frame_object_frame;
	__u16 code_file, code_name, code_qualified_name, code_first_line, code_lines;
	__u16 code_handlers, code_instructions, code_first_traceable, code_version, code_copies;
	__u16 object_type, object_size, bytes_data;
	__u16 string_hash, string_state, string_ascii_data, string_compact_data;
	__u16 dict_keys, keys_size, keys_index_size, keys_kind, keys_indices;
	__u16 cframe_frame; /* plus 1; if set, thread_frame leads to a _PyCFrame */
	__u16 string_kind_bit;
};

/* In a str's state, from string_kind_bit up, after 3 bits that hold the width of a character. */
#define PYTHON_STRING_COMPACT 8
#define PYTHON_STRING_ASCII 16

#define PYTHON_MAX_PROCESSES 8192

/* The value of shared_python_processes, by pid. */
struct python_runtime {
	__u64 address, code_type; /* the addresses of _PyRuntime and PyCode_Type */
	__u64 serial;		  /* of the image */
	/*
	 * Linux 6.1's verifier follows one round of a loop, and deletes the code that it did not
	 * reach. So what a loop changes starts as this 0, whose value the verifier cannot know.
	 */
	__u64 zero;
	struct python_offsets at;
};

/*
 * A code object's id is a hash of its process, its address and enough of its content to tell it
 * from a later one at the same address. shared_python_codes holds what is known of each id.
 */
enum python_verdict {
	PYTHON_WANTED,
	PYTHON_IGNORED,
};

/* Until btprof has given its verdict, this key says that the code was described on one ring. */
#define PYTHON_SENT_KEY(id, ring) ((id) + 1 + (ring))

/* The .site of a RECORD_PYTHON_NAME. A code object's parts come in this order, each in pieces. */
enum python_part {
	PYTHON_MODULE,
	PYTHON_FILE,
	PYTHON_NAME,
	PYTHON_QUALIFIED_NAME,
	PYTHON_LINES,
	PYTHON_HANDLERS,
	PYTHON_PARTS,
};

#define PYTHON_PIECE_SIZE 72
#define PYTHON_PART_LIMIT (1 << 16)

enum python_piece_flag {
	PYTHON_PIECE_WIDTH = 7,	 /* bytes a character */
	PYTHON_PIECE_UNREAD = 8, /* the page was not in memory: BPF cannot wait for it */
};

struct python_piece {
	struct record header;
	__u64 code;
	__u64 object; /* the str or bytes that this is a piece of; 0 if there is none */
	__u32 size, offset;
	__u32 first_line, first_traceable;
	__u8 bytes[PYTHON_PIECE_SIZE];
};

/* A part that could not be read has no more pieces: btprof reads all of it by itself. */
static inline __attribute__((always_inline)) int
python_piece_ends_part(const struct python_piece *piece)
{
	return piece->header.flags & PYTHON_PIECE_UNREAD ||
	       piece->offset + PYTHON_PIECE_SIZE >= piece->size;
}

struct python_frame {
	__u64 code; /* its id; 0 for a frame that is not shown */
	/* Up to 3.10, f_lasti. From 3.11, the index of the code unit that is running. */
	__s32 instruction;
	__u32 is_entry; /* the outermost frame of one native call of the eval loop */
};

/* A greenlet is known by an address, shifted right by this much. */
#define PYTHON_FIBER_SHIFT 12

#define PYTHON_CHUNK_FRAMES 32
#define PYTHON_MAX_DEPTH 2048

enum python_chunk_flag {
	PYTHON_CHUNK_FIRST = 1,
	PYTHON_CHUNK_LAST = 2, /* it reaches the thread's first frame */
};

/* A RECORD_PYTHON_STACK. Its .site is the kind of the record that holds the native stack. */
struct python_chunk {
	struct record header;
	__u32 count, fiber;
	struct python_frame frames[PYTHON_CHUNK_FRAMES]; /* innermost first; .count are sent */
};

/* What a probe in the interpreter means: its payload, and the .site of a RECORD_PYTHON_CALL. */
enum python_site_kind {
	PYTHON_EVALUATE,    /* up to 3.10: the eval loop is called; the frame is its argument */
	PYTHON_RESUME,	    /* the current frame starts or goes on */
	PYTHON_LEAVING,	    /* the current frame is about to return or yield */
	PYTHON_LEFT,	    /* the current frame runs, so whatever it called has ended */
	PYTHON_EXCEPTION,   /* PyTraceBack_Here: an exception has reached the current frame */
	PYTHON_RERAISE,	    /* the current frame raises an exception again */
	PYTHON_RAISE,	    /* a raise statement; the bare one is a PYTHON_RERAISE */
	PYTHON_COMPILED,    /* the JIT takes over, and its calls pass no probe */
	PYTHON_CALIBRATION, /* in btprof itself: only what the program cannot time is done */
	PYTHON_COST_ALONE,  /* no probe: a record that only carries .unreported */
	PYTHON_CALLERS,	    /* no probe: a struct stack_record, for the entry that follows */
};

#define PYTHON_SITE_KIND 0xff
#define PYTHON_SITE_STEPPED 0x100
#define PYTHON_SITE_PUSHED_SHIFT 16 /* bytes to add to sp, so that all handlers agree on it */

enum python_call_flag {
	PYTHON_CALL_UNWOUND = 1,
	PYTHON_CALL_GENERATOR = 2,
};

struct python_call {
	struct record header;
	/* Made of the caller's frame: the one name of a call that is still known after its end. */
	__u64 token;
	__u64 sp;
	struct python_frame frame, caller;
	__u32 unreported; /* ns that this thread has spent in probes and no record has told of */
	__u32 fiber;
};
