/* Each slow call: when, where, with what, and where its time went. */
#include "export/views.h"

#include <inttypes.h>

#define SLOW_CALL_ROWS 20
#define CALLER_FRAMES 6

static void view_values(struct page *page, const char *title, const char *values)
{
	g_auto(GStrv) items = values_split(values);
	g_autofree char *list = g_strjoinv(", ", items);
	if (values)
		page_paragraph(page, 2, STYLE_PLAIN, "%s: %s", title, list);
}

static void view_wait_split(struct page *page, const struct profile *profile, uint32_t function)
{
	static const char *const parts[] = { "running",		  "waiting for a CPU",
					     "waiting on a lock", "waiting on I/O",
					     "sleeping",	  "in other waits" };
	g_autoptr(GString) split = g_string_new(NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
		uint64_t time;
		column_value(profile, profile_function(profile, function), COLUMN_RUNNING + i,
			     &time);
		if (time)
			g_string_append_printf(split, "%s%s %s", split->len ? ", " : "",
					       text_duration((double)time).text, parts[i]);
	}
	page_paragraph(page, 2, STYLE_PLAIN, "%s", split->str);
}

static void view_slow_heading(struct page *page, const struct catalog *catalog, uint64_t begin,
			      const struct call *call, const char *full_name)
{
	static const char *const endings[] = { [EXIT_RETURNED] = "",
					       [EXIT_UNWOUND] = ", unwound",
					       [EXIT_UNKNOWN] = " or more: its end was not seen",
					       [EXIT_UNFINISHED] = " so far, unfinished" };
	const struct track *track = catalog_track(catalog, call->track);
	g_autofree char *name = name_shortened(full_name, page->width - 30);
	page_heading(page, "Slow call: %s took %s%s", name,
		     text_duration((double)call->duration).text, endings[call->exit]);
	int64_t microseconds = (int64_t)(call->start + catalog->run.wall_offset) / 1000;
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(microseconds / G_USEC_PER_SEC);
	g_autofree char *clock = time ? g_date_time_format(time, "%T") : g_strdup("?");
	page_paragraph(page, 2, STYLE_PLAIN, "%s %s.%03d UTC (+%s), thread %u (%s), process %u",
		       call->continued ? "open since before" : "at", clock,
		       (int)(microseconds / 1000 % 1000),
		       text_duration((double)(call->start - begin)).text, track->tid,
		       track->thread_name, track->pid);
}

/* The call is its profile's first path, and the frames above it are that path's. */
static uint32_t node_of_call(const struct profile *profile)
{
	uint32_t id = 1;
	while (!profile->calls.nodes[id].traced)
		id++;
	return id;
}

void view_slow_call(struct page *page, const struct catalog *catalog, uint64_t begin,
		    const struct slow_call *slow, bool brief)
{
	const struct profile *profile = slow->profile;
	uint32_t function = slow->call.function;
	view_slow_heading(page, catalog, begin, &slow->call,
			  profile ? profile_function(profile, function)->name
				  : catalog_function(catalog, function)->name);
	if (slow->call.earlier)
		page_paragraph(page, 2, STYLE_PLAIN,
			       "%s of it was in earlier windows, and is not in the figures below",
			       text_duration((double)slow->call.earlier).text);
	view_values(page, "arguments", slow->arguments);
	view_values(page, "result", slow->result);
	if (brief) {
		page_paragraph(page, 2, STYLE_DIM, "inside the slow call before it on this thread");
		return;
	}
	if (profile)
		view_wait_split(page, profile, function);
	if (slow->stack)
		page_paragraph(page, 2, STYLE_PLAIN, "called from");
	view_stack(page, catalog, slow->stack, CALLER_FRAMES);
	if (!profile) {
		page_paragraph(page, 2, STYLE_DIM, "no profile: it lay under too many long calls");
		return;
	}
	view_tree(&(struct view){ page, profile, .top = SLOW_CALL_ROWS }, node_of_call(profile), 2);
	for (uint32_t i = 0; i < profile->loss_notes; i++)
		page_paragraph(page, 2, STYLE_WARNING, "%s", (char *)profile->notes->pdata[i]);
	if (slow->path) {
		g_autofree char *path = text_printable(slow->path);
		g_string_append_printf(page->text, "  profile: %s\n", path);
	}
}

/* A call that makes up most of one shown in full is in that one's tree already. */
static void list_slow_calls(const struct view *view, const GPtrArray *calls)
{
	g_autoptr(GHashTable) in_full = g_hash_table_new(NULL, NULL); /* track -> its last call */
	for (uint32_t i = 0; i < calls->len; i++) {
		struct slow_call *slow = calls->pdata[i];
		void *track = GUINT_TO_POINTER(slow->call.track);
		const struct slow_call *outer = g_hash_table_lookup(in_full, track);
		bool brief = outer && !slow->path && slow->call.end <= outer->call.end &&
			     slow->call.duration > outer->call.duration / 2;
		view_slow_call(view->page, view->profile->catalog, view->profile->begin, slow,
			       brief);
		if (!brief)
			g_hash_table_insert(in_full, track, slow);
	}
}

void view_slow_calls(const struct view *view, const struct slow_calls *slow, bool list)
{
	g_autoptr(GPtrArray) calls = slow_calls_in_order(slow);
	if (list)
		list_slow_calls(view, calls);
	struct quantity threshold = text_duration((double)slow->options.threshold);
	if (!slow->count) {
		page_heading(view->page, "No call took %s or more", threshold.text);
		return;
	}
	page_heading(view->page, "%" PRIu64 " call%s took %s or more; the slowest took %s",
		     slow->count, plural(slow->count), threshold.text,
		     text_duration((double)slow->longest).text);
	if (slow->count > calls->len)
		page_paragraph(view->page, 0, STYLE_WARNING,
			       "Only the %s %u were kept: --slow-limit N raises that cap.",
			       slow->options.found ? "first" : "slowest", calls->len);
}
