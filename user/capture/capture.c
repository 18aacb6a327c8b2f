#include "capture/capture.h"

#include "base/text.h"
#include "capture/chunks.h"
#include "capture/entries.h"

#define BATCH_SIZE 512
/* A small file can unpack to billions of entries or open calls, which no recording does. */
#define FREE_ITEMS (4 << 20)
#define ITEMS_PER_BYTE 16

/* A track's calls that have begun and not ended. */
struct open_calls {
	uint32_t *functions;
	uint32_t count, capacity;
	uint64_t time; /* of its last ENTER or EXIT */
};

struct capture {
	char *path, *damage;
	struct chunks *chunks;
	struct entries entries;
	struct reader parts[PARTS];
	enum chunk_result state; /* CHUNK_READ while .parts holds events yet to be sent */
	GArray *open;		 /* struct open_calls, by track */
	uint64_t open_capacity;
	struct {
		uint64_t time, address;
		uint32_t track;
	} last;
	uint64_t start, latest;
	bool began, ended;
	struct event end;
	struct event_sink sink;
	size_t batched;
	struct event batch[BATCH_SIZE];
};

/* One more than the greatest flags of each kind. */
static const uint8_t flag_limits[HEAD_KIND_MASK + 1] = {
	[EVENT_BEGIN] = 1,
	[EVENT_END] = 1,
	[EVENT_ENTER] = (ENTER_WHOLE_STACK | ENTER_CONTINUED) + 1,
	[EVENT_EXIT] = EXIT_UNFINISHED + 1,
	[EVENT_VALUES] = 2,
	[EVENT_SAMPLE] = SAMPLE_IN_PROBE + 1,
	[EVENT_WAIT] = WAIT_KINDS,
	[EVENT_ALLOCATE] = 1,
	[EVENT_FREE] = 1,
	[EVENT_HITS] = 1,
	[EVENT_RESIDENT] = 1,
	[EVENT_LOSS] = LOSS_KINDS,
	[EVENT_PROBES] = PROBES_OVER_BUDGET + 1,
};

static bool is_plausible(const struct capture *capture)
{
	return capture->entries.count + capture->open_capacity <=
	       FREE_ITEMS + ITEMS_PER_BYTE * chunks_position(capture->chunks);
}

/* Reads chunks until one has events. */
static void read_chunks(struct capture *capture)
{
	do {
		capture->state = chunks_next(capture->chunks, capture->parts);
		if (capture->state == CHUNK_READ &&
		    !(entries_read(&capture->entries, capture->parts[PART_CATALOG]) &&
		      is_plausible(capture)))
			capture->state = CHUNK_DAMAGED;
	} while (capture->state == CHUNK_READ && !reader_left(&capture->parts[PART_SHAPES]));
	g_array_set_size(capture->open, capture->entries.catalog->tracks->len);
}

static void clear_open_calls(gpointer calls)
{
	g_free(((struct open_calls *)calls)->functions);
}

struct capture *capture_open(const char *path, GError **error)
{
	g_autoptr(Capture) capture = g_new0(struct capture, 1);
	capture->path = g_strdup(path);
	capture->open = g_array_new(FALSE, TRUE, sizeof(struct open_calls));
	g_array_set_clear_func(capture->open, clear_open_calls);
	entries_init(&capture->entries, catalog_create());
	capture->chunks = chunks_open(path, error);
	if (!capture->chunks)
		return NULL;
	read_chunks(capture);
	if (capture->state == CHUNK_READ)
		return g_steal_pointer(&capture);
	fail(error, "%s is %s before its first event", path,
	     capture->state == CHUNK_DAMAGED ? "damaged" : "cut short");
	return NULL;
}

void capture_close(struct capture *capture)
{
	if (!capture)
		return;
	chunks_close(capture->chunks);
	catalog_destroy(capture->entries.catalog);
	entries_clear(&capture->entries);
	g_array_unref(capture->open);
	g_free(capture->path);
	g_free(capture->damage);
	g_free(capture);
}

struct catalog *capture_catalog(const struct capture *capture)
{
	return capture->entries.catalog;
}

const char *capture_path(const struct capture *capture)
{
	return capture->path;
}

double capture_progress(const struct capture *capture)
{
	double size = (double)chunks_file_size(capture->chunks);
	return size ? MIN((double)chunks_position(capture->chunks) / size, 1) : -1;
}

const char *capture_damage(const struct capture *capture)
{
	return capture->damage;
}

static void send_batch(struct capture *capture)
{
	if (capture->batched)
		capture->sink.consume(capture->sink.self, capture->batch, capture->batched);
	capture->batched = 0;
}

static void send(struct capture *capture, struct event event)
{
	send_batch(capture);
	capture->sink.consume(capture->sink.self, &event, 1);
}

static inline bool read_call(struct capture *capture, struct event *event, struct reader *shapes)
{
	struct open_calls *open = &g_array_index(capture->open, struct open_calls, event->track);
	if (event->kind == EVENT_ENTER) {
		event->call.function = read_id(shapes, capture->entries.functions);
		event->call.stack = read_id(shapes, capture->entries.stacks);
	} else {
		event->call.function = open->count ? open->functions[open->count - 1] : 0;
	}
	event->call.overhead = read_u32(shapes);
	if (!event->call.function || !event->track || shapes->failed)
		return false;
	event->time = open->time = MAX(event->time, open->time);
	if (event->kind == EVENT_EXIT) {
		open->count--;
		return true;
	}
	if (open->count == open->capacity) {
		capture->open_capacity += open->capacity + 4;
		open->capacity = 2 * open->capacity + 4;
		open->functions = g_renew(uint32_t, open->functions, open->capacity);
	}
	open->functions[open->count++] = event->call.function;
	return true;
}

static bool is_plain(const char *text)
{
	while (g_ascii_isprint(*text) || *text == '\n')
		text++;
	return !*text;
}

/* Text that needs escaping has no place in the chunk to point to, so it is sent by itself. */
static void send_escaped(struct capture *capture, struct event event)
{
	g_auto(GStrv) lines = g_strsplit(event.values.text, "\n", -1);
	for (char **line = lines; *line; line++) {
		g_autofree char *raw = *line;
		*line = text_printable(raw);
	}
	g_autofree char *text = g_strjoinv("\n", lines);
	event.values.text = text;
	send(capture, event);
}

static bool read_other_fields(struct capture *capture, struct event *event, struct reader *shapes,
			      struct reader *numbers)
{
	const struct entries *entries = &capture->entries;
	switch (event->kind) {
	case EVENT_VALUES:
		event->values.text = reader_string(shapes);
		return event->track && strlen(event->values.text) < LONGEST_TEXT;
	case EVENT_SAMPLE:
		event->sample.stack = read_id(shapes, entries->stacks);
		event->sample.period = read_u32(shapes);
		return true;
	case EVENT_WAIT:
		event->wait.stack = read_id(shapes, entries->stacks);
		event->wait.blocked = reader_uleb(numbers);
		event->wait.runnable = reader_uleb(numbers);
		return event->wait.blocked <= LATEST_TIME && event->wait.runnable <= LATEST_TIME;
	case EVENT_ALLOCATE:
	case EVENT_FREE:
		event->heap.stack = read_id(shapes, entries->stacks);
		event->heap.size = reader_uleb(shapes);
		event->heap.address = capture->last.address += unzigzag(reader_uleb(numbers));
		return true;
	case EVENT_HITS:
		event->hits.location = read_id(shapes, entries->locations);
		event->hits.count = reader_uleb(numbers);
		return event->hits.location;
	case EVENT_RESIDENT:
		event->resident.bytes = reader_uleb(numbers);
		return true;
	case EVENT_LOSS:
		event->loss.count = reader_uleb(numbers);
		return true;
	case EVENT_PROBES:
		event->probes.function = read_id(shapes, entries->functions);
		return event->probes.function;
	default:
		return true;
	}
}

static inline bool read_event(struct capture *capture, struct event *event, struct reader *shapes,
			      struct reader *numbers)
{
	uint8_t head = reader_u8(shapes);
	if (head & HEAD_NEW_TRACK)
		capture->last.track = read_below(shapes, capture->open->len);
	capture->last.time += unzigzag(reader_uleb(numbers));
	*event = (struct event){ head & HEAD_KIND_MASK, head >> HEAD_FLAGS_SHIFT,
				 capture->last.track, capture->last.time };
	if (event->flags >= flag_limits[event->kind] || event->time > LATEST_TIME ||
	    numbers->failed || capture->ended || capture->began == (event->kind == EVENT_BEGIN))
		return false;
	if (event->kind == EVENT_ENTER || event->kind == EVENT_EXIT)
		return read_call(capture, event, shapes);
	return read_other_fields(capture, event, shapes, numbers) && !shapes->failed &&
	       !numbers->failed;
}

/* EVENT_END is kept back until the file has been read, as notes may follow it. */
static bool send_events(struct capture *capture)
{
	struct reader shapes = capture->parts[PART_SHAPES], numbers = capture->parts[PART_NUMBERS];
	while (reader_left(&shapes)) {
		struct event *event = &capture->batch[capture->batched];
		if (!read_event(capture, event, &shapes, &numbers))
			return false;
		capture->latest = MAX(capture->latest, event->time);
		if (event->kind == EVENT_BEGIN) {
			capture->began = true;
			capture->start = event->time;
		}
		if (event->kind == EVENT_END) {
			capture->ended = true;
			capture->end = *event;
		} else if (event->kind == EVENT_VALUES && !is_plain(event->values.text)) {
			send_escaped(capture, *event);
		} else if (++capture->batched == BATCH_SIZE) {
			send_batch(capture);
		}
	}
	return true;
}

static void note_damage(struct capture *capture)
{
	const char *what = capture->state == CHUNK_DAMAGED ? "damaged" : "cut short";
	if (capture->ended)
		capture->damage = g_strdup("the capture has stray bytes after its end");
	else
		capture->damage = g_strdup_printf(
			"the capture is %s: only the first %s of the run could be read", what,
			text_duration((double)(capture->latest - capture->start)).text);
	catalog_note(capture->entries.catalog, 0, "%s", capture->damage);
}

static void close_stream(struct capture *capture)
{
	if (!capture->ended || capture->state != CHUNK_NONE)
		note_damage(capture);
	if (!capture->began)
		send(capture, (struct event){ EVENT_BEGIN });
	uint64_t end = capture->ended ? MAX(capture->end.time, capture->start) : capture->latest;
	for (uint32_t track = 0; track < capture->open->len; track++) {
		struct open_calls *open = &g_array_index(capture->open, struct open_calls, track);
		while (open->count)
			send(capture,
			     (struct event){ EVENT_EXIT, EXIT_UNFINISHED, track,
					     MAX(end, open->time),
					     .call.function = open->functions[--open->count] });
	}
	send(capture, (struct event){ EVENT_END, .time = end });
}

bool capture_step(struct capture *capture, struct event_sink sink)
{
	capture->sink = sink;
	bool whole = send_events(capture);
	send_batch(capture);
	if (whole)
		read_chunks(capture);
	else
		capture->state = CHUNK_DAMAGED;
	if (capture->state == CHUNK_READ)
		return true;
	close_stream(capture);
	return false;
}
