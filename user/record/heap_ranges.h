/* The anonymous mappings of one process, which can be unmapped piece by piece. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

GTree *heap_ranges_create(void);
/* The range must be free. block names it, and later blocks have greater names. */
void heap_ranges_add(GTree *ranges, uint64_t start, uint64_t size, uint64_t block);

struct heap_cut {
	uint64_t block, size;
};

/* Takes out the next piece, within a range, of a block no later than newest. False if none. */
bool heap_ranges_cut(GTree *ranges, uint64_t start, uint64_t size, uint64_t newest,
		     struct heap_cut *cut);
