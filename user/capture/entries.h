/* Reads a capture's catalog entries into a catalog. */
#pragma once

#include "base/reader.h"
#include "capture/catalog.h"

/* The file's ids are mapped to the catalog's, so that others may add to the catalog too. */
struct entries {
	struct catalog *catalog;
	GPtrArray *texts;
	GArray *functions, *locations, *stacks; /* uint32_t */
	GArray *depths;				/* uint32_t, of each stack */
	uint64_t count;
};

void entries_init(struct entries *entries, struct catalog *catalog);
void entries_clear(struct entries *entries);
/* Stops at the first entry that is malformed or names what does not exist. */
bool entries_read(struct entries *entries, struct reader part);

/* A number below limit. Any other fails the reader and gives 0. */
static inline uint32_t read_below(struct reader *reader, uint64_t limit)
{
	uint64_t number = reader_uleb(reader);
	if (number < limit)
		return (uint32_t)number;
	reader_fail(reader);
	return 0;
}

static inline uint32_t read_u32(struct reader *reader)
{
	return read_below(reader, UINT64_C(1) << 32);
}

static inline uint32_t read_id(struct reader *reader, const GArray *ids)
{
	return g_array_index(ids, uint32_t, read_below(reader, ids->len));
}
