#include "binary/sorted.h"

#include "binary/binary.h"

#include <string.h>

#define DIGIT_BITS 9
#define DIGITS (1U << DIGIT_BITS)

static uint64_t key_of(const void *element, size_t key)
{
	return *(const uint64_t *)((const char *)element + key);
}

struct keyed_index {
	uint64_t key;
	size_t index;
};

static void sort_by_digit(const struct keyed_index *from, struct keyed_index *to, size_t count,
			  unsigned shift)
{
	size_t starts[DIGITS + 1] = { 0 };
	for (size_t i = 0; i < count; i++)
		starts[(from[i].key >> shift) % DIGITS + 1]++;
	for (size_t digit = 1; digit < DIGITS; digit++)
		starts[digit] += starts[digit - 1];
	for (size_t i = 0; i < count; i++)
		to[starts[(from[i].key >> shift) % DIGITS]++] = from[i];
}

/* A radix sort: with a comparison function, sorting is a third of reading a large binary. */
void sorted_sort(GArray *array, size_t key)
{
	size_t stride = g_array_get_element_size(array), count = array->len;
	g_autofree struct keyed_index *order = g_new(struct keyed_index, count);
	g_autofree struct keyed_index *spare = g_new(struct keyed_index, count);
	uint64_t varying = 0;
	for (size_t i = 0; i < count; i++) {
		order[i] = (struct keyed_index){ key_of(array->data + i * stride, key), i };
		varying |= order[i].key ^ order[0].key;
	}
	for (unsigned shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
		struct keyed_index *sorted = spare;
		sort_by_digit(order, sorted, count, shift);
		spare = order;
		order = sorted;
	}
	g_clear_pointer(&spare, g_free);
	g_autofree char *unsorted = g_memdup2(array->data, count * stride);
	for (size_t i = 0; i < count; i++)
		memcpy(array->data + i * stride, unsorted + order[i].index * stride, stride);
}

size_t sorted_count_up_to(GArray *array, size_t key, uint64_t value)
{
	size_t stride = g_array_get_element_size(array), low = 0, high = array->len;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (key_of(array->data + middle * stride, key) <= value)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void *sorted_find(GArray *array, size_t key, uint64_t value)
{
	size_t count = sorted_count_up_to(array, key, value);
	char *last = count ? array->data + (count - 1) * g_array_get_element_size(array) : NULL;
	return last && key_of(last, key) == value ? last : NULL;
}

void *sorted_range_at(GArray *array, uint64_t address)
{
	size_t count = sorted_count_up_to(array, offsetof(struct code_range, address), address);
	if (!count)
		return NULL;
	struct code_range *range =
		(void *)(array->data + (count - 1) * g_array_get_element_size(array));
	return code_range_holds(*range, address) ? range : NULL;
}
