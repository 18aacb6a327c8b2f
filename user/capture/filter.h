/* Narrows an event stream to some functions, threads and times. What comes out is a whole stream.
 */
#pragma once

#include "capture/catalog.h"
#include "capture/event.h"

enum verdict {
	/* Its calls are kept, and so are the samples, waits and allocations inside it. */
	VERDICT_CHOSEN = 1,
	/* Its calls are dropped, but it stays in the stacks of what is kept. */
	VERDICT_PASSED_OVER,
	/* It leaves calls and stacks alike, so that its costs fall to its caller. */
	VERDICT_EXCLUDED,
};

struct filter_rules {
	uint64_t from, to; /* ns after EVENT_BEGIN; UINT64_MAX is the end */
	bool needs_chosen; /* drop samples, waits and allocations outside chosen functions */
	/* Asked once for each function, and for a track again after each rename. */
	enum verdict (*judge_function)(void *self, uint32_t function);
	bool (*keeps_track)(void *self, const struct track *track);
	void *self;
};

/* Adds stacks to the catalog, and withdraws its remarks on functions that are not chosen. */
struct filter *filter_create(struct catalog *catalog, struct filter_rules rules,
			     struct event_sink next);
void filter_destroy(struct filter *filter);
typedef struct filter Filter;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Filter, filter_destroy)

struct event_sink filter_sink(struct filter *filter);
/* After EVENT_END: how long the whole stream was, in ns. */
uint64_t filter_run_length(const struct filter *filter);
