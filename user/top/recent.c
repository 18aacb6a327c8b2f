#include "top/recent.h"

#include "capture/writer.h"
#include "export/output.h"

#define MOST_BYTES (64 << 20)

struct recent {
	const struct catalog *catalog;
	struct capture_writer *writer;
	GByteArray *bytes;
	uint64_t begin, latest;
	GHashTable *open_calls; /* track -> GArray of its ENTER events */
	GHashTable *probes;	/* function -> the flags of its last EVENT_PROBES */
};

struct recent *recent_create(const struct catalog *catalog)
{
	struct recent *recent = g_new0(struct recent, 1);
	recent->catalog = catalog;
	recent->bytes = g_byte_array_new();
	recent->open_calls = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	recent->probes = g_hash_table_new(NULL, NULL);
	return recent;
}

void recent_destroy(struct recent *recent)
{
	if (!recent)
		return;
	g_clear_pointer(&recent->writer, capture_writer_destroy);
	g_byte_array_unref(recent->bytes);
	g_hash_table_unref(recent->open_calls);
	g_hash_table_unref(recent->probes);
	g_free(recent);
}

static void keep_bytes(void *bytes, const void *more, size_t size)
{
	g_byte_array_append(bytes, more, size);
}

static void add_now(struct recent *recent, struct event event)
{
	event.time = recent->latest;
	capture_writer_add(recent->writer, &event, 1);
}

static void continue_calls(void *track, void *calls, void *recent)
{
	for (uint32_t i = 0; i < ((GArray *)calls)->len; i++) {
		struct event enter = g_array_index((GArray *)calls, struct event, i);
		enter.flags |= ENTER_CONTINUED;
		enter.call.overhead = 0;
		add_now(recent, enter);
	}
}

/* The events that would end the stream now. */
static GArray *ending_of(const struct recent *recent)
{
	GArray *events = g_array_new(FALSE, FALSE, sizeof(struct event));
	GHashTableIter tracks;
	g_hash_table_iter_init(&tracks, recent->open_calls);
	for (GArray *calls; g_hash_table_iter_next(&tracks, NULL, (void **)&calls);) {
		for (uint32_t i = calls->len; i--;) {
			const struct event *enter = &g_array_index(calls, struct event, i);
			struct event exit = { EVENT_EXIT, EXIT_UNFINISHED, enter->track,
					      recent->latest,
					      .call.function = enter->call.function };
			g_array_append_val(events, exit);
		}
	}
	return g_array_append_vals(events, &(struct event){ EVENT_END, .time = recent->latest }, 1);
}

static void repeat_removal(void *function, void *change, void *recent)
{
	if (GPOINTER_TO_UINT(change) != PROBES_ADDED)
		add_now(recent, (struct event){ EVENT_PROBES, GPOINTER_TO_UINT(change),
						.probes.function = GPOINTER_TO_UINT(function) });
}

static void begin_stretch(struct recent *recent)
{
	g_clear_pointer(&recent->writer, capture_writer_destroy);
	g_byte_array_set_size(recent->bytes, 0);
	recent->writer = capture_writer_create(recent->catalog,
					       (struct byte_sink){ keep_bytes, recent->bytes });
	recent->begin = recent->latest;
	add_now(recent, (struct event){ EVENT_BEGIN });
	g_hash_table_foreach(recent->probes, repeat_removal, recent);
	g_hash_table_foreach(recent->open_calls, continue_calls, recent);
}

static void follow_call(struct recent *recent, const struct event *event)
{
	void *track = GUINT_TO_POINTER(event->track);
	GArray *calls = g_hash_table_lookup(recent->open_calls, track);
	if (!calls) {
		calls = g_array_new(FALSE, FALSE, sizeof *event);
		g_hash_table_insert(recent->open_calls, track, calls);
	}
	if (event->kind == EVENT_ENTER)
		g_array_append_vals(calls, event, 1);
	else if (calls->len > 1)
		g_array_set_size(calls, calls->len - 1);
	else
		g_hash_table_remove(recent->open_calls, track);
}

static void keep_events(struct recent *recent, const struct event *events, size_t count)
{
	capture_writer_add(recent->writer, events, count);
	for (const struct event *event = events; event < events + count; event++) {
		recent->latest = MAX(recent->latest, event->time);
		if (event->kind == EVENT_ENTER || event->kind == EVENT_EXIT)
			follow_call(recent, event);
		else if (event->kind == EVENT_PROBES)
			g_hash_table_insert(recent->probes,
					    GUINT_TO_POINTER(event->probes.function),
					    GUINT_TO_POINTER(event->flags));
	}
}

/*
 * How many events come before a place to begin afresh, or 0. Tracks run ahead of each other, but
 * all have caught up when the resident size is taken.
 */
static size_t count_before_restart(const struct recent *recent, const struct event *events,
				   size_t count)
{
	for (size_t i = 0; recent->bytes->len > MOST_BYTES && i < count; i++)
		if (events[i].kind == EVENT_RESIDENT || recent->bytes->len > 2 * MOST_BYTES)
			return i + 1;
	return 0;
}

void recent_consume(struct recent *recent, const struct event *events, size_t count)
{
	if (count && events->kind == EVENT_BEGIN) {
		recent->latest = events->time;
		begin_stretch(recent);
		events++;
		count--;
	}
	size_t before = count_before_restart(recent, events, count);
	if (before) {
		keep_events(recent, events, before);
		begin_stretch(recent);
	}
	keep_events(recent, events + before, count - before);
}

bool recent_save(struct recent *recent, const char *path, uint64_t *length, GError **error)
{
	g_autoptr(Output) output = output_open(path, false, error);
	if (!output)
		return false;
	g_autoptr(GArray) ending = ending_of(recent);
	g_autoptr(GByteArray) last_bytes = g_byte_array_new();
	capture_writer_flush(recent->writer);
	capture_writer_preview(recent->writer, (const void *)ending->data, ending->len,
			       (struct byte_sink){ keep_bytes, last_bytes });
	output_bytes(output, recent->bytes->data, recent->bytes->len);
	output_bytes(output, last_bytes->data, last_bytes->len);
	if (!output_commit(output, error))
		return false;
	*length = recent->latest - recent->begin;
	begin_stretch(recent);
	return true;
}
