#include "binary/sorted.h"

#include "binary/binary.h"

static uint64_t key_of(const void *element, size_t key)
{
	return *(const uint64_t *)((const char *)element + key);
}

static int compare_keys(gconstpointer one, gconstpointer other, gpointer key)
{
	uint64_t a = key_of(one, *(size_t *)key), b = key_of(other, *(size_t *)key);
	return (a > b) - (a < b);
}

void sorted_sort(GArray *array, size_t key)
{
	g_array_sort_with_data(array, compare_keys, &key);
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

void *sorted_range_at(GArray *array, uint64_t address)
{
	size_t count = sorted_count_up_to(array, offsetof(struct code_range, address), address);
	if (!count)
		return NULL;
	struct code_range *range =
		(void *)(array->data + (count - 1) * g_array_get_element_size(array));
	return address - range->address < range->size ? range : NULL;
}
