/* What the writer and the reader of a capture agree on. docs/capture.md describes the format. */
#pragma once

#include "capture/event.h"

#define CAPTURE_MAGIC "\211btprof\n"
#define CAPTURE_MAGIC_SIZE 8
#define CAPTURE_VERSION 1
/* Unpacked. A reader refuses more. */
#define LARGEST_CHUNK (16 << 20)
#define LONGEST_TEXT (64 << 10)
/* So that sums and differences of times cannot overflow: 146 years. */
#define LATEST_TIME ((UINT64_C(1) << 62) - 1)

/* The parts of a chunk. Like bytes lie together, so that each part compresses well. */
enum chunk_part {
	PART_CATALOG,
	PART_SHAPES,  /* kinds and ids, which repeat */
	PART_NUMBERS, /* times and addresses, which do not */
	PARTS,
};

enum entry_tag {
	ENTRY_RUN,
	ENTRY_FUNCTION,
	ENTRY_LOCATION,
	ENTRY_STACK,
	ENTRY_TRACK,
	ENTRY_RENAME,
	ENTRY_REMARK,
	ENTRY_SOURCE_LINE,
};

_Static_assert(EVENT_KINDS == 13, "a new kind of event needs its fields, and a new version");

/* An event's first byte. */
#define HEAD_KIND_MASK 0x0f
#define HEAD_NEW_TRACK 0x10
#define HEAD_FLAGS_SHIFT 5

/* Differences are stored with the sign in the lowest bit. */
static inline uint64_t zigzag(uint64_t difference)
{
	return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t unzigzag(uint64_t stored)
{
	return stored >> 1 ^ -(stored & 1);
}
