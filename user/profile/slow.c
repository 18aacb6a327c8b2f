/*
 * A call is not known to be slow until it ends, so each track logs its events while a call is
 * open, and the log is replayed for the few that are. A full log is emptied into collectors that
 * belong to the calls then open, which keeps memory flat under a call that never ends.
 */
#include "profile/slow.h"

#include "base/order.h"

#define LOG_EVENTS 2048
#define LONG_CALLS 32 /* how many of a track's calls can outlast its log */

struct watched_call {
	struct collector *collector; /* has its events from before the log */
	uint64_t start;
	uint32_t stack;
	uint32_t first_event;
	bool candidate;
};

struct track_log {
	GArray *calls; /* struct watched_call, for each open call */
	GArray *events;
	uint32_t candidates, collectors;
	uint32_t settled; /* the calls below this depth began before the log */
	uint32_t long_calls[LONG_CALLS];
};

struct slow_tracks {
	const struct catalog *catalog;
	struct collector *whole;
	GHashTable *logs; /* track -> struct track_log, while it has calls open */
	struct track_log *log;
	uint32_t track;
};

#define watched_at(log, depth) (&g_array_index((log)->calls, struct watched_call, depth))

static void free_log(void *pointer)
{
	struct track_log *log = pointer;
	for (uint32_t i = 0; i < log->calls->len; i++)
		collector_destroy(watched_at(log, i)->collector);
	g_array_unref(log->calls);
	g_array_unref(log->events);
	g_free(log);
}

static void free_slow_call(void *pointer)
{
	struct slow_call *call = pointer;
	profile_destroy(call->profile);
	collector_destroy(call->collector);
	g_free(call->arguments);
	g_free(call->result);
	g_free(call->path);
	g_free(call);
}

struct slow_calls *slow_calls_create(const struct catalog *catalog, struct collector *whole,
				     struct slow_options options)
{
	struct slow_calls *slow = g_new(struct slow_calls, 1);
	*slow = (struct slow_calls){ .options = options,
				     .kept = g_sequence_new(free_slow_call),
				     .tracks = g_new(struct slow_tracks, 1) };
	*slow->tracks = (struct slow_tracks){ catalog, whole,
					      g_hash_table_new_full(NULL, NULL, NULL, free_log) };
	return slow;
}

void slow_calls_destroy(struct slow_calls *slow)
{
	if (!slow)
		return;
	g_sequence_free(slow->kept);
	g_hash_table_unref(slow->tracks->logs);
	g_free(slow->tracks);
	g_free(slow);
}

static struct track_log *log_of(struct slow_tracks *tracks, uint32_t track)
{
	if (tracks->log && tracks->track == track)
		return tracks->log;
	void *key = GUINT_TO_POINTER(track);
	struct track_log *idle = NULL;
	if (tracks->log && !tracks->log->calls->len) {
		idle = tracks->log;
		g_hash_table_steal(tracks->logs, GUINT_TO_POINTER(tracks->track));
	}
	tracks->track = track;
	tracks->log = g_hash_table_lookup(tracks->logs, key);
	if (tracks->log) {
		g_clear_pointer(&idle, free_log);
		return tracks->log;
	}
	if (!idle) {
		idle = g_new0(struct track_log, 1);
		idle->calls = g_array_new(FALSE, FALSE, sizeof(struct watched_call));
		idle->events = g_array_new(FALSE, FALSE, sizeof(struct event));
	}
	g_hash_table_insert(tracks->logs, key, idle);
	tracks->log = idle;
	return idle;
}

static void replay_log(const struct slow_calls *slow, const struct track_log *log,
		       struct watched_call *call)
{
	if (!call->collector) {
		struct collector_options options = { .raw = slow->options.raw,
						     .ignore_within = true,
						     .whole = slow->tracks->whole };
		call->collector = collector_create(slow->tracks->catalog, options);
		collector_consume(call->collector,
				  &(struct event){ .kind = EVENT_BEGIN, .time = call->start }, 1);
	}
	collector_consume(call->collector,
			  &g_array_index(log->events, struct event, call->first_event),
			  log->events->len - call->first_event);
	call->first_event = 0;
}

static void empty_log(const struct slow_calls *slow, struct track_log *log)
{
	for (; log->settled < log->calls->len; log->settled++)
		if (watched_at(log, log->settled)->candidate && log->collectors < LONG_CALLS)
			log->long_calls[log->collectors++] = log->settled;
	for (uint32_t i = 0; i < log->collectors; i++)
		replay_log(slow, log, watched_at(log, log->long_calls[i]));
	g_array_set_size(log->events, 0);
}

static void watch(const struct slow_tracks *tracks, struct track_log *log,
		  const struct event *enter)
{
	struct watched_call call = {
		.start = enter->time,
		.stack = enter->call.stack,
		.first_event = log->events->len,
		.candidate = !collector_has_within(tracks->whole) ||
			     collector_is_within(tracks->whole, enter->call.function),
	};
	log->candidates += call.candidate;
	g_array_append_val(log->calls, call);
}

static void unwatch(struct track_log *log)
{
	uint32_t depth = log->calls->len - 1;
	log->candidates -= watched_at(log, depth)->candidate;
	collector_destroy(watched_at(log, depth)->collector);
	if (log->collectors && log->long_calls[log->collectors - 1] == depth)
		log->collectors--;
	log->settled = MIN(log->settled, depth);
	g_array_set_size(log->calls, depth);
	if (!log->candidates)
		g_array_set_size(log->events, 0);
}

void slow_calls_consume(struct slow_calls *slow, const struct event *events, size_t count)
{
	struct slow_tracks *tracks = slow->tracks;
	collector_consume(tracks->whole, events, 0); /* it reads the new remarks */
	for (const struct event *event = events; event < events + count; event++) {
		struct track_log *log = log_of(tracks, event->track);
		if (log->events->len == LOG_EVENTS)
			empty_log(slow, log);
		if (event->kind == EVENT_ENTER)
			watch(tracks, log, event);
		if (log->candidates && event->kind != EVENT_VALUES)
			g_array_append_vals(log->events, event, 1);
		collector_consume(tracks->whole, event, 1);
		if (event->kind == EVENT_EXIT && log->calls->len)
			unwatch(log);
	}
}

static int slowest_first(const void *one, const void *other, void *unused)
{
	const struct slow_call *a = one, *b = other;
	return ORDER(b->call.duration, a->call.duration) ?: ORDER(a->call.start, b->call.start);
}

static bool make_room(struct slow_calls *slow, uint64_t duration)
{
	if (slow->count <= slow->options.limit)
		return true;
	GSequenceIter *last = g_sequence_iter_prev(g_sequence_get_end_iter(slow->kept));
	const struct slow_call *quickest = g_sequence_get(last);
	if (slow->options.found || duration <= quickest->call.duration)
		return false;
	g_sequence_remove(last);
	return true;
}

void slow_calls_observe(struct slow_calls *slow, const struct call *call, const char *arguments,
			const char *result)
{
	struct track_log *log = slow->tracks->log;
	uint32_t depth = log->calls->len - 1;
	struct watched_call *watched = watched_at(log, depth);
	if (call->duration < slow->options.threshold || !watched->candidate)
		return;
	slow->count++;
	slow->longest = MAX(slow->longest, call->duration);
	if (!make_room(slow, call->duration))
		return;
	struct slow_call *kept = g_new(struct slow_call, 1);
	*kept = (struct slow_call){ *call, watched->stack, g_strdup(arguments), g_strdup(result) };
	if (watched->collector || depth >= log->settled) {
		replay_log(slow, log, watched);
		kept->collector = g_steal_pointer(&watched->collector);
		kept->profile = collector_profile(kept->collector);
	}
	g_sequence_insert_sorted(slow->kept, kept, slowest_first, NULL);
	if (slow->options.found)
		slow->options.found(slow->options.self, kept);
}

static void append_call(void *call, void *calls)
{
	g_ptr_array_add(calls, call);
}

static int by_start(const void *one, const void *other)
{
	const struct call *a = &(*(struct slow_call *const *)one)->call;
	const struct call *b = &(*(struct slow_call *const *)other)->call;
	return ORDER(a->start, b->start) ?: ORDER(a->depth, b->depth);
}

GPtrArray *slow_calls_in_order(const struct slow_calls *slow)
{
	GPtrArray *calls = g_ptr_array_new();
	g_sequence_foreach(slow->kept, append_call, calls);
	g_ptr_array_sort(calls, by_start);
	return calls;
}
