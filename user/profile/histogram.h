/* A distribution of durations: exact while it is small, then within 0.8%. Zeroed, it is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct histogram {
	uint64_t count, sum, min, max;
	double squares;
	uint64_t *values;	     /* each value, until there are too many */
	uint32_t *buckets, *carries; /* then the low and high words of each bucket's count */
	uint32_t first, length;	     /* the range of buckets that is allocated */
};

void histogram_add(struct histogram *histogram, uint64_t value);
void histogram_clear(struct histogram *histogram);

/* The standard deviation; 0 for fewer than two values. */
double histogram_deviation(const struct histogram *histogram);
/* The least value that percent of the values do not exceed; 0 if there are none. */
uint64_t histogram_percentile(const struct histogram *histogram, double percent);
/* How many values do not exceed bound. Exact when bound + 1 is a power of two. */
uint64_t histogram_count_to(const struct histogram *histogram, uint64_t bound);
