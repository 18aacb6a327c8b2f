/* The costs of each thread apart. A fiber counts for the thread that first ran it. */
#pragma once

#include "profile/collector.h"

struct thread_profile {
	uint32_t track; /* the thread's first */
	struct collector *collector;
};

struct thread_profiles *thread_profiles_create(const struct catalog *catalog,
					       const struct collector *whole, bool raw);
void thread_profiles_destroy(struct thread_profiles *threads);

/* Give each batch to whole first. */
void thread_profiles_consume(struct thread_profiles *threads, const struct event *events,
			     size_t count);
/* In order of appearance. */
const struct thread_profile *thread_profiles_list(const struct thread_profiles *threads,
						  uint32_t *count);
