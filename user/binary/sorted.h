/* Arrays of structures that are kept in the order of a uint64_t member, most often an address. */
#pragma once

#include <glib.h>
#include <stddef.h>
#include <stdint.h>

/* Stable. key is the member's offset. */
void sorted_sort(GArray *array, size_t key);

/* How many elements have a key of at most value: the last of them is the one that may cover it. */
size_t sorted_count_up_to(GArray *array, size_t key, uint64_t value);

/* The last element whose key is value, or NULL. */
void *sorted_find(GArray *array, size_t key, uint64_t value);
/* In an array of structures that begin with a struct code_range, the one at address, or NULL. */
void *sorted_range_at(GArray *array, uint64_t address);
