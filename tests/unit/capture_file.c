#include "capture_file.h"

#include "memory_file.h"

#include "base/system.h"

#include <inttypes.h>

/* Enough for any comparison, and it keeps a fuzzed stream cheap. */
#define LONGEST_TRANSCRIPT (64 << 20)

static void append_bytes(void *array, const void *bytes, size_t size)
{
	g_byte_array_append(array, bytes, (guint)size);
}

struct byte_sink bytes_sink(GByteArray *bytes)
{
	return (struct byte_sink){ append_bytes, bytes };
}

static void add_events(void *writer, const struct event *events, size_t count)
{
	capture_writer_add(writer, events, count);
}

struct event_sink writer_sink(struct capture_writer *writer)
{
	return (struct event_sink){ add_events, writer };
}

struct capture *capture_of_bytes(const void *bytes, size_t size, GError **error)
{
	AUTO_CLOSE int fd = memory_file(bytes, size);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	return capture_open(path, error);
}

struct transcript *transcript_create(const struct catalog *catalog)
{
	struct transcript *transcript = g_new(struct transcript, 1);
	*transcript = (struct transcript){ catalog, g_string_new(NULL),
					   g_hash_table_new_full(NULL, NULL, NULL,
								 (GDestroyNotify)g_array_unref) };
	return transcript;
}

void transcript_destroy(struct transcript *transcript)
{
	g_string_free(transcript->text, TRUE);
	g_hash_table_unref(transcript->open);
	g_free(transcript);
}

static void append_function(struct transcript *transcript, uint32_t id)
{
	g_assert(id && id < transcript->catalog->functions->len);
	g_string_append_printf(transcript->text, " %s",
			       catalog_function(transcript->catalog, id)->name);
}

static void append_location(struct transcript *transcript, uint32_t id)
{
	g_assert(id && id < transcript->catalog->locations->len);
	const struct location *location = catalog_location(transcript->catalog, id);
	append_function(transcript, location->function);
	if (location->line)
		g_string_append_printf(transcript->text, ":%u", location->line);
}

/* Innermost first. */
static void append_stack(struct transcript *transcript, uint32_t id)
{
	g_assert(id < transcript->catalog->stacks->len);
	for (int shown = 0; id && shown < 16; shown++) {
		const struct stack *stack = catalog_stack(transcript->catalog, id);
		g_assert(stack->caller < id);
		g_string_append(transcript->text, " <");
		append_location(transcript, stack->location);
		id = stack->caller;
	}
}

static void append_number(struct transcript *transcript, uint64_t number)
{
	g_string_append_printf(transcript->text, " %" PRIu64, number);
}

static void check_nesting(struct transcript *transcript, const struct event *event)
{
	GArray *open = g_hash_table_lookup(transcript->open, GUINT_TO_POINTER(event->track));
	if (!open) {
		open = g_array_new(FALSE, FALSE, sizeof(struct event));
		g_hash_table_insert(transcript->open, GUINT_TO_POINTER(event->track), open);
	}
	const struct event *top =
		open->len ? &g_array_index(open, struct event, open->len - 1) : NULL;
	g_assert(!top || top->time <= event->time);
	if (event->kind == EVENT_ENTER) {
		g_array_append_vals(open, event, 1);
		return;
	}
	g_assert(top && top->call.function == event->call.function);
	if (!g_array_set_size(open, open->len - 1)->len)
		g_hash_table_remove(transcript->open, GUINT_TO_POINTER(event->track));
}

static void append_fields(struct transcript *transcript, const struct event *event)
{
	switch (event->kind) {
	case EVENT_ENTER:
	case EVENT_EXIT:
		check_nesting(transcript, event);
		append_function(transcript, event->call.function);
		append_stack(transcript, event->kind == EVENT_ENTER ? event->call.stack : 0);
		append_number(transcript, event->call.overhead);
		break;
	case EVENT_VALUES:
		g_assert(g_utf8_validate(event->values.text, -1, NULL) &&
			 !strchr(event->values.text, '\033'));
		g_string_append_printf(transcript->text, " %s", event->values.text);
		break;
	case EVENT_SAMPLE:
		append_stack(transcript, event->sample.stack);
		append_number(transcript, event->sample.period);
		break;
	case EVENT_WAIT:
		append_stack(transcript, event->wait.stack);
		append_number(transcript, event->wait.blocked);
		append_number(transcript, event->wait.runnable);
		break;
	case EVENT_ALLOCATE:
	case EVENT_FREE:
		append_stack(transcript, event->heap.stack);
		append_number(transcript, event->heap.address);
		append_number(transcript, event->heap.size);
		break;
	case EVENT_HITS:
		append_location(transcript, event->hits.location);
		append_number(transcript, event->hits.count);
		break;
	case EVENT_RESIDENT:
		append_number(transcript, event->resident.bytes);
		break;
	case EVENT_LOSS:
		append_number(transcript, event->loss.count);
		break;
	case EVENT_PROBES:
		append_function(transcript, event->probes.function);
		break;
	default:
		g_assert(!g_hash_table_size(transcript->open));
	}
}

static void take_down(void *self, const struct event *events, size_t count)
{
	static const char *const kinds[] = { "begin",	 "end",	 "enter",    "exit", "values",
					     "sample",	 "wait", "allocate", "free", "hits",
					     "resident", "loss", "probes" };
	struct transcript *transcript = self;
	for (const struct event *event = events; event < events + count; event++) {
		g_assert(event->kind < EVENT_KINDS &&
			 event->track < transcript->catalog->tracks->len);
		g_assert(!transcript->ended &&
			 !transcript->count++ == (event->kind == EVENT_BEGIN));
		transcript->ended = event->kind == EVENT_END;
		if (event->kind == EVENT_BEGIN)
			transcript->start = event->time;
		if (transcript->text->len > LONGEST_TRANSCRIPT)
			g_string_truncate(transcript->text, 0);
		g_string_append_printf(transcript->text, "%" PRIu64 " t%u %s/%u",
				       event->time - transcript->start, event->track,
				       kinds[event->kind], event->flags);
		append_fields(transcript, event);
		g_string_append_c(transcript->text, '\n');
	}
}

struct event_sink transcript_sink(struct transcript *transcript)
{
	return (struct event_sink){ take_down, transcript };
}

struct transcript *transcript_of(struct capture *capture)
{
	struct transcript *transcript = transcript_create(capture_catalog(capture));
	while (capture_step(capture, transcript_sink(transcript)))
		continue;
	g_assert(transcript->ended);
	return transcript;
}
