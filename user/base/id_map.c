#include "base/id_map.h"

#include <glib.h>

void id_map_grow(struct id_map *map)
{
	struct id_map old = *map;
	map->mask = old.entries ? old.mask * 2 + 1 : 15;
	map->entries = g_new0(struct id_map_entry, map->mask + 1);
	for (size_t i = 0; old.entries && i <= old.mask; i++)
		if (old.entries[i].id)
			*id_map_probe(map, old.entries[i].key) = old.entries[i];
	g_free(old.entries);
}

uint32_t id_map_remove(struct id_map *map, uint64_t key)
{
	uint32_t id = id_map_get(map, key);
	if (!id)
		return 0;
	size_t at = id_map_probe(map, key) - map->entries;
	map->entries[at].id = 0;
	map->count--;
	/* Entries after the gap may have probed past it, so they go in again. */
	for (at = (at + 1) & map->mask; map->entries[at].id; at = (at + 1) & map->mask) {
		struct id_map_entry moved = map->entries[at];
		map->entries[at].id = 0;
		*id_map_probe(map, moved.key) = moved;
	}
	return id;
}

void id_map_clear(struct id_map *map)
{
	g_free(map->entries);
	*map = (struct id_map){ 0 };
}
