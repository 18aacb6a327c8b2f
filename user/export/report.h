/* Everything that is made of one event stream: the views on stdout and each -o output. */
#pragma once

#include "base/error.h"
#include "capture/catalog.h"
#include "capture/event.h"

struct report_options {
	GPtrArray *outputs; /* each -o, as typed; may be NULL */
	const char *sort;
	const char *cost; /* what views of one cost show; NULL for the default */
	uint32_t top;	  /* 0 for the default */
	bool tree, callers, histogram, per_thread;
	bool raw; /* leave probe cost in */
	bool has_slow;
	uint64_t slow;
	const char *slow_directory;
	uint32_t slow_limit; /* 0 for the default */
	bool quiet;	     /* no views on stdout */
	bool screen_taken;   /* print nothing before report_finish() */
	GData **carried;     /* as in struct export_job */
};

/* Takes over failure, which may be NULL. The latest is returned, and those before it are said. */
void keep_failure(GError **kept, GError *failure);

/* Finds a bad format, sort key or unwritable path before anything is attached. Writes nothing. */
bool report_check(const struct report_options *options, GError **error);

struct report;

/* catalog->run is set: it fills {label}, {pid} and {time}. Existing files stay as they are. */
struct report *report_open(const struct report_options *options, const struct catalog *catalog,
			   GError **error);
/* Without report_finish(), leaves no new file behind but a capture that holds events. */
void report_destroy(struct report *report);
typedef struct report Report;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Report, report_destroy)

struct event_sink report_sink(struct report *report);
/* About every 250 ms of a live run: puts what the capture has buffered on disk. */
void report_sync(struct report *report);
/*
 * After EVENT_END: prints the views and completes every output, going on past one that fails.
 * Adds a copy of each path written to paths, which may be NULL.
 */
bool report_finish(struct report *report, GPtrArray *paths, GError **error);
