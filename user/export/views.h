/* The text views of a profile. Each adds a section to a page, or nothing if it has no data. */
#pragma once

#include "export/grid.h"
#include "profile/slow.h"

struct export_job;
struct report_options;

/* The column that options->sort names, or the default. */
enum column report_sort_key(const struct report_options *options);

struct view {
	struct page *page;
	const struct profile *profile;
	enum column sort;
	bool sort_given;
	uint32_t top; /* rows in each list; 0 leaves it to the view */
};

/* All that the job's options ask for. Slow calls that were logged already can be left out. */
void view_report(struct page *page, const struct export_job *job, bool with_slow_calls);

void view_traced(const struct view *view);
void view_hotspots(const struct view *view);
void view_tree(const struct view *view, uint32_t root, int indent);
void view_waits(const struct view *view);
void view_memory(const struct view *view);
void view_lines(const struct view *view);
/* How many there were, after each of them if list is set. */
void view_slow_calls(const struct view *view, const struct slow_calls *slow, bool list);
/* begin is when the run began. A brief one has only its heading and values. */
void view_slow_call(struct page *page, const struct catalog *catalog, uint64_t begin,
		    const struct slow_call *slow, bool brief);

void view_histogram(const struct view *view, const struct function_profile *row);
/* The function's callers and callees, by call site. */
void view_callers(const struct view *view, const struct function_profile *row);

/* The traced or sampled rows in the view's order, cut to its length; *hidden says how many were
 * cut. */
GPtrArray *view_traced_rows(const struct view *view, uint32_t *hidden);
GPtrArray *view_sampled_rows(const struct view *view, uint32_t *hidden);
/* A stack from its innermost frame out to the program's first, without the kernel's frames. */
void view_stack(struct page *page, const struct catalog *catalog, uint32_t stack, int most_frames);
