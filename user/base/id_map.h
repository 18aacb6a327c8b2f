/*
 * A map from 64-bit keys to nonzero 32-bit ids, for lookups made once an event, where
 * GHashTable's indirect calls and boxed keys cost too much. A zeroed map is empty.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct id_map {
	struct id_map_entry {
		uint64_t key;
		uint32_t id;
	} * entries;
	size_t mask, count;
};

static inline uint64_t id_pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

static inline uint64_t id_map_mix(uint64_t key)
{
	return (key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15);
}

/* The entry that holds key, or the empty one where it would go. The map must not be zeroed. */
static inline struct id_map_entry *id_map_probe(const struct id_map *map, uint64_t key)
{
	for (size_t at = id_map_mix(key) >> 32;; at++) {
		struct id_map_entry *entry = &map->entries[at & map->mask];
		if (!entry->id || entry->key == key)
			return entry;
	}
}

/* 0 if the key is absent. */
static inline uint32_t id_map_get(const struct id_map *map, uint64_t key)
{
	return map->entries ? id_map_probe(map, key)->id : 0;
}

void id_map_grow(struct id_map *map);

/* The key's id. If that is 0 the key is new: store a nonzero id before using the map again. */
static inline uint32_t *id_map_slot(struct id_map *map, uint64_t key)
{
	if (map->count * 2 >= map->mask)
		id_map_grow(map);
	struct id_map_entry *entry = id_map_probe(map, key);
	if (!entry->id) {
		entry->key = key;
		map->count++;
	}
	return &entry->id;
}

/* Returns the id that the key had, or 0. */
uint32_t id_map_remove(struct id_map *map, uint64_t key);
void id_map_clear(struct id_map *map);
