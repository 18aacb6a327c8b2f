#include "profile/histogram.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define EXACT_VALUES 128
#define OCTAVE_BITS 6
#define OCTAVE (1U << OCTAVE_BITS) /* buckets between one power of two and the next */

static uint32_t bucket_of(uint64_t value)
{
	unsigned shift = 63 - OCTAVE_BITS - __builtin_clzll(value | OCTAVE);
	return shift * OCTAVE + (value >> shift);
}

static uint64_t bucket_middle(uint32_t bucket)
{
	unsigned shift = bucket < OCTAVE ? 0 : bucket / OCTAVE - 1;
	return ((uint64_t)(bucket - shift * OCTAVE) << shift) + (UINT64_C(1) << shift) / 2;
}

static uint64_t bucket_count(const struct histogram *histogram, uint32_t index)
{
	uint64_t carry = histogram->carries ? histogram->carries[index] : 0;
	return carry << 32 | histogram->buckets[index];
}

static uint32_t *widened(uint32_t *words, uint32_t count, uint32_t offset, uint32_t length)
{
	uint32_t *wider = g_new0(uint32_t, length);
	if (words)
		memcpy(wider + offset, words, count * sizeof *words);
	g_free(words);
	return wider;
}

static void make_room(struct histogram *histogram, uint32_t bucket)
{
	uint32_t first = bucket - bucket % OCTAVE;
	uint32_t end = first + OCTAVE;
	if (histogram->length) {
		first = MIN(first, histogram->first);
		end = MAX(end, histogram->first + histogram->length);
	}
	uint32_t offset = histogram->first - first;
	histogram->buckets = widened(histogram->buckets, histogram->length, offset, end - first);
	if (histogram->carries)
		histogram->carries =
			widened(histogram->carries, histogram->length, offset, end - first);
	histogram->first = first;
	histogram->length = end - first;
}

static inline void count_in_bucket(struct histogram *histogram, uint64_t value)
{
	uint32_t bucket = bucket_of(value);
	if (bucket - histogram->first >= histogram->length)
		make_room(histogram, bucket);
	if (++histogram->buckets[bucket - histogram->first])
		return;
	if (!histogram->carries)
		histogram->carries = g_new0(uint32_t, histogram->length);
	histogram->carries[bucket - histogram->first]++;
}

/* The values stay in order. */
static void keep_exactly(struct histogram *histogram, uint64_t value)
{
	size_t at = histogram->count;
	if (!(at & (at - 1)))
		histogram->values = g_renew(uint64_t, histogram->values, at ? at * 2 : 1);
	for (; at && histogram->values[at - 1] > value; at--)
		histogram->values[at] = histogram->values[at - 1];
	histogram->values[at] = value;
}

void histogram_add(struct histogram *histogram, uint64_t value)
{
	if (histogram->count == EXACT_VALUES) {
		for (size_t i = 0; i < EXACT_VALUES; i++)
			count_in_bucket(histogram, histogram->values[i]);
		g_clear_pointer(&histogram->values, g_free);
	}
	if (histogram->count < EXACT_VALUES)
		keep_exactly(histogram, value);
	else
		count_in_bucket(histogram, value);
	histogram->min = histogram->count ? MIN(histogram->min, value) : value;
	histogram->max = MAX(histogram->max, value);
	histogram->sum += value;
	histogram->squares += (double)value * (double)value;
	histogram->count++;
}

void histogram_clear(struct histogram *histogram)
{
	g_free(histogram->values);
	g_free(histogram->buckets);
	g_free(histogram->carries);
	*histogram = (struct histogram){ 0 };
}

double histogram_deviation(const struct histogram *histogram)
{
	double count = (double)histogram->count, sum = (double)histogram->sum;
	return count < 2 ? 0 : sqrt(MAX(histogram->squares - sum * sum / count, 0) / (count - 1));
}

uint64_t histogram_percentile(const struct histogram *histogram, double percent)
{
	uint64_t rank = (uint64_t)ceil((double)histogram->count * percent / 100);
	if (rank >= histogram->count)
		return histogram->max;
	if (rank <= 1)
		return histogram->min;
	if (histogram->values)
		return histogram->values[rank - 1];
	uint32_t index = 0;
	for (uint64_t seen = bucket_count(histogram, 0); seen < rank;)
		seen += bucket_count(histogram, ++index);
	return CLAMP(bucket_middle(histogram->first + index), histogram->min, histogram->max);
}

uint64_t histogram_count_to(const struct histogram *histogram, uint64_t bound)
{
	if (bound >= histogram->max)
		return histogram->count;
	if (bound < histogram->min)
		return 0;
	uint64_t count = 0;
	while (histogram->values && histogram->values[count] <= bound)
		count++;
	for (uint32_t i = 0; i < histogram->length && bucket_middle(histogram->first + i) <= bound;
	     i++)
		count += bucket_count(histogram, i);
	/* The extremes are known exactly, whichever side of bound their buckets fall. */
	return CLAMP(count, 1, histogram->count - 1);
}
