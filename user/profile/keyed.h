/* An array of zero-initialised records, each found by a 64-bit key. */
#pragma once

#include "base/id_map.h"

#include <glib.h>
#include <stdbool.h>

struct keyed {
	struct id_map places; /* index + 1 */
	GArray *records;
};

#define keyed_of(type) ((struct keyed){ .records = g_array_new(FALSE, TRUE, sizeof(type)) })
/* Holds until the next record is added. */
#define keyed_at(keyed, type, index) (&g_array_index((keyed)->records, type, index))
/* The key's record, added if it is new. */
#define keyed_get(keyed, type, key)                                                                \
	({                                                                                         \
		uint32_t found_ = keyed_index(keyed, key);                                         \
		keyed_at(keyed, type, found_);                                                     \
	})

static inline uint32_t keyed_count(const struct keyed *keyed)
{
	return keyed->records->len;
}

/* The index of the key's record, added at the end if it is new. */
static inline uint32_t keyed_index(struct keyed *keyed, uint64_t key)
{
	uint32_t *place = id_map_slot(&keyed->places, key);
	if (!*place)
		*place = g_array_set_size(keyed->records, keyed_count(keyed) + 1)->len;
	return *place - 1;
}

/* Ends the table, and hands over its records. */
static inline void *keyed_steal(struct keyed *keyed, uint32_t *count)
{
	*count = keyed_count(keyed);
	id_map_clear(&keyed->places);
	return g_array_free(keyed->records, FALSE);
}

static inline void keyed_clear(struct keyed *keyed)
{
	id_map_clear(&keyed->places);
	g_array_unref(keyed->records);
}
