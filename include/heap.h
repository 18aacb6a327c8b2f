/* The cookie of a heap probe, and its records. */
#pragma once

#include "stack_records.h"

/* A function's signature and meaning. */
enum heap_function {
	HEAP_NONE,
	HEAP_MALLOC,	     /* (size) */
	HEAP_CALLOC,	     /* (count, size) */
	HEAP_MEMALIGN,	     /* (alignment, size) */
	HEAP_POSIX_MEMALIGN, /* (&block, alignment, size) */
	HEAP_REALLOC,	     /* (block, size) */
	HEAP_REALLOCARRAY,   /* (block, count, size) */
	HEAP_MMAP,
	HEAP_MREMAP,
	/* The ends of the following are not probed. */
	HEAP_FREE, /* (block) */
	HEAP_MUNMAP,
	HEAP_THROW, /* an exception: an open call of operator new will not return */
};

/* What a site does besides entering a function. */
enum heap_role {
	HEAP_NO_ROLE,
	HEAP_EXITS,
	HEAP_RETURNED, /* a uretprobe */
	HEAP_ESCAPES,
	HEAP_LOOPS,
};

#define HEAP_COST_UNIT 64 /* ns */
#define HEAP_LARGEST_COST 8191

union heap_site {
	__u64 payload;
	struct {
		__u64 enters : 4; /* enum heap_function */
		__u64 role : 3;
		__u64 condition : 5; /* of the role */
		__u64 result : 4;    /* the register that holds it, by its number in the encoding */
		__u64 cost : 13;
		__u64 frame_words : 13;
	};
};

/* What a record says of its address and size. */
enum heap_change {
	HEAP_NOTHING,
	HEAP_ALLOCATED,
	HEAP_FREED,
	/* Given to realloc or mremap, so it may be in other hands from now on. */
	HEAP_RESIZING,
	HEAP_RESIZED, /* address is 0 if the block was only freed */
	HEAP_MAPPED,
	HEAP_UNMAPPED,
	HEAP_REMAPPED,
};

/* A record's site is its change, under the ns that probes have cost since the previous one. */
#define HEAP_CHANGE_BITS 4

/* With a stack it is a struct stack_record, whose .extra are these two fields. */
struct heap_record {
	struct record header;
	__u64 address, size;
};

/* The stack was taken inside the allocator, so its innermost frame is one too many. */
#define HEAP_INSIDE 8
