/* The protocol of every workload: read a count, work that often, print the ns that it took. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define TRACED __attribute__((noinline, used))
/* Keeps the compiler from dropping or merging the work that made value. */
#define KEEP(value) __asm__ volatile("" : : "g"(value) : "memory")

static inline uint64_t now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

static inline int serve(void (*work)(long count))
{
	char line[32];
	while (fgets(line, sizeof line, stdin)) {
		uint64_t began = now();
		work(strtol(line, NULL, 10));
		printf("%ju\n", (uintmax_t)(now() - began));
		fflush(stdout);
	}
	return 0;
}
