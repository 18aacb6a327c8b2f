#include "capture/writer.h"

#include "capture/layout.h"

#include <string.h>
#include <zstd.h>

/* A chunk is written once a part holds this much. */
#define FULL_PART (256 << 10)
/* Room for the largest entry or event beyond that: a run has five texts. */
#define PART_SIZE (FULL_PART + 6 * LONGEST_TEXT)
#define COMPRESSION_LEVEL 1

struct part {
	uint8_t *start, *at;
};

struct capture_writer {
	const struct catalog *catalog;
	struct byte_sink sink;
	ZSTD_CCtx *compressor;
	ZSTD_outBuffer packed;
	struct part parts[PARTS];
	GHashTable *texts; /* a catalog string -> its number, from 1 */
	struct {
		guint functions, locations, stacks, tracks, renames, remarks, source_lines;
		struct run run;
	} written;
	struct {
		uint64_t time, address;
		uint32_t track;
	} last;
};

struct capture_writer *capture_writer_create(const struct catalog *catalog, struct byte_sink sink)
{
	struct capture_writer *writer = g_new(struct capture_writer, 1);
	size_t room = ZSTD_compressBound((size_t)PARTS * PART_SIZE);
	*writer = (struct capture_writer){
		.catalog = catalog,
		.sink = sink,
		.compressor = ZSTD_createCCtx(),
		.packed = { g_malloc(room), room },
		.texts = g_hash_table_new(NULL, NULL),
		.written = { 1, 1, 1, 1, catalog->renamed_tracks->len, 1, 1 },
	};
	for (int i = 0; i < PARTS; i++)
		writer->parts[i].start = writer->parts[i].at = g_malloc(PART_SIZE);
	ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_checksumFlag, 1);
	uint32_t version = CAPTURE_VERSION;
	sink.write(sink.self, CAPTURE_MAGIC, CAPTURE_MAGIC_SIZE);
	sink.write(sink.self, &version, sizeof(version));
	return writer;
}

void capture_writer_destroy(struct capture_writer *writer)
{
	if (!writer)
		return;
	for (int i = 0; i < PARTS; i++)
		g_free(writer->parts[i].start);
	ZSTD_freeCCtx(writer->compressor);
	g_free(writer->packed.dst);
	g_hash_table_unref(writer->texts);
	g_free(writer);
}

static size_t size_of(const struct part *part)
{
	return (size_t)(part->at - part->start);
}

static inline void put(struct part *part, uint64_t number)
{
	uint8_t *at = part->at;
	for (; number >= 0x80; number >>= 7)
		*at++ = (uint8_t)number | 0x80;
	*at++ = (uint8_t)number;
	part->at = at;
}

static void put_text(struct part *part, const char *text)
{
	part->at = mempcpy(part->at, text, strnlen(text, LONGEST_TEXT - 1));
	*part->at++ = '\0';
}

static void compress(struct capture_writer *writer, const void *bytes, size_t size,
		     ZSTD_EndDirective directive)
{
	size_t result = ZSTD_compressStream2(writer->compressor, &writer->packed,
					     &(ZSTD_inBuffer){ bytes, size }, directive);
	if (ZSTD_isError(result))
		g_error("cannot compress: %s", ZSTD_getErrorName(result)); /* out of memory */
}

/* Each part ends a zstd block, and so gets entropy tables of its own. */
static void write_chunk(struct capture_writer *writer, int part_count)
{
	uint32_t sizes[PARTS] = { 0 }, total = 0;
	for (int i = 0; i < part_count; i++)
		total += sizes[i] = (uint32_t)size_of(&writer->parts[i]);
	if (!total)
		return;
	writer->packed.pos = 0;
	ZSTD_CCtx_setPledgedSrcSize(writer->compressor, sizeof(sizes) + total);
	compress(writer, sizes, sizeof(sizes), ZSTD_e_continue);
	for (int i = 0; i < part_count; i++) {
		compress(writer, writer->parts[i].start, sizes[i],
			 i + 1 == part_count ? ZSTD_e_end : ZSTD_e_flush);
		writer->parts[i].at = writer->parts[i].start;
	}
	uint32_t size = (uint32_t)writer->packed.pos;
	writer->sink.write(writer->sink.self, &size, sizeof(size));
	writer->sink.write(writer->sink.self, writer->packed.dst, size);
}

/* A large catalog takes chunks of its own, ahead of the events that use it. */
static struct part *begin_entry(struct capture_writer *writer, enum entry_tag tag)
{
	struct part *part = &writer->parts[PART_CATALOG];
	if (size_of(part) >= FULL_PART)
		write_chunk(writer, PART_CATALOG + 1);
	put(part, tag);
	return part;
}

static void put_name(struct capture_writer *writer, const char *name)
{
	struct part *part = &writer->parts[PART_CATALOG];
	guint number = GPOINTER_TO_UINT(g_hash_table_lookup(writer->texts, name));
	put(part, number);
	if (number)
		return;
	put_text(part, name ? name : "");
	number = g_hash_table_size(writer->texts) + 1;
	g_hash_table_insert(writer->texts, (gpointer)name, GUINT_TO_POINTER(number));
}

static void put_run(struct capture_writer *writer)
{
	const struct run *run = &writer->catalog->run, *old = &writer->written.run;
	if (old->label && run->features == old->features && run->frequency == old->frequency)
		return;
	writer->written.run = *run;
	struct part *part = begin_entry(writer, ENTRY_RUN);
	const char *texts[] = { run->label, run->target, run->invocation, run->host, run->kernel };
	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		put_name(writer, texts[i]);
	put(part, zigzag((uint64_t)run->wall_offset));
	put(part, run->slow);
	put(part, run->pid);
	put(part, run->frequency);
	put(part, run->features);
}

static void put_function(struct capture_writer *writer, const struct function *function)
{
	struct part *part = begin_entry(writer, ENTRY_FUNCTION);
	put_name(writer, function->name);
	put_name(writer, function->object);
	put_name(writer, function->file);
	put(part, function->line);
	put(part, function->kind);
}

static void put_location(struct capture_writer *writer, const struct location *location)
{
	struct part *part = begin_entry(writer, ENTRY_LOCATION);
	put_name(writer, location->file);
	put(part, location->function);
	put(part, location->line);
	put(part, location->inlined);
}

static void put_stack(struct capture_writer *writer, uint32_t id)
{
	struct part *part = begin_entry(writer, ENTRY_STACK);
	const struct stack *stack = catalog_stack(writer->catalog, id);
	put(part, stack->caller ? id - stack->caller : 0);
	put(part, stack->location);
}

static void put_track(struct capture_writer *writer, enum entry_tag tag, uint32_t id)
{
	struct part *part = begin_entry(writer, tag);
	const struct track *track = catalog_track(writer->catalog, id);
	put_name(writer, track->thread_name);
	put_name(writer, track->process_name);
	if (tag == ENTRY_RENAME) {
		put(part, id);
		return;
	}
	put(part, track->pid);
	put(part, track->tid);
	put(part, track->fiber);
}

static void put_remark(struct capture_writer *writer, const struct remark *remark)
{
	if (remark->kind >= REMARK_KINDS) /* withdrawn by a filter */
		return;
	struct part *part = begin_entry(writer, ENTRY_REMARK);
	put_name(writer, remark->text);
	put(part, remark->function);
	put(part, remark->kind);
}

static void put_source_line(struct capture_writer *writer, const struct source_line *line)
{
	struct part *part = begin_entry(writer, ENTRY_SOURCE_LINE);
	put_name(writer, line->file);
	put_name(writer, line->text);
	put(part, line->line);
}

void capture_writer_flush(struct capture_writer *writer)
{
	const struct catalog *catalog = writer->catalog;
	typeof(writer->written) *written = &writer->written;
	put_run(writer);
	while (written->functions < catalog->functions->len)
		put_function(writer, catalog_function(catalog, written->functions++));
	while (written->locations < catalog->locations->len)
		put_location(writer, catalog_location(catalog, written->locations++));
	while (written->stacks < catalog->stacks->len)
		put_stack(writer, written->stacks++);
	while (written->tracks < catalog->tracks->len)
		put_track(writer, ENTRY_TRACK, written->tracks++);
	while (written->renames < catalog->renamed_tracks->len)
		put_track(writer, ENTRY_RENAME,
			  g_array_index(catalog->renamed_tracks, uint32_t, written->renames++));
	while (written->remarks < catalog->remarks->len)
		put_remark(writer, catalog_remark(catalog, written->remarks++));
	while (written->source_lines < catalog->source_lines->len)
		put_source_line(writer, &g_array_index(catalog->source_lines, struct source_line,
						       written->source_lines++));
	write_chunk(writer, PARTS);
}

static void put_fields(struct capture_writer *writer, const struct event *event)
{
	struct part *shapes = &writer->parts[PART_SHAPES], *numbers = &writer->parts[PART_NUMBERS];
	switch (event->kind) {
	case EVENT_ENTER:
		put(shapes, event->call.function);
		put(shapes, event->call.stack);
		put(shapes, event->call.overhead);
		break;
	case EVENT_EXIT:
		put(shapes, event->call.overhead);
		break;
	case EVENT_VALUES:
		put_text(shapes, event->values.text);
		break;
	case EVENT_SAMPLE:
		put(shapes, event->sample.stack);
		put(shapes, event->sample.period);
		break;
	case EVENT_WAIT:
		put(shapes, event->wait.stack);
		put(numbers, event->wait.blocked);
		put(numbers, event->wait.runnable);
		break;
	case EVENT_ALLOCATE:
	case EVENT_FREE:
		put(shapes, event->heap.stack);
		put(shapes, event->heap.size);
		put(numbers, zigzag(event->heap.address - writer->last.address));
		writer->last.address = event->heap.address;
		break;
	case EVENT_HITS:
		put(shapes, event->hits.location);
		put(numbers, event->hits.count);
		break;
	case EVENT_RESIDENT:
		put(numbers, event->resident.bytes);
		break;
	case EVENT_LOSS:
		put(numbers, event->loss.count);
		break;
	case EVENT_PROBES:
		put(shapes, event->probes.function);
		break;
	default:
		break;
	}
}

void capture_writer_add(struct capture_writer *writer, const struct event *events, size_t count)
{
	struct part *shapes = &writer->parts[PART_SHAPES], *numbers = &writer->parts[PART_NUMBERS];
	for (const struct event *event = events; event < events + count; event++) {
		if (size_of(shapes) >= FULL_PART || size_of(numbers) >= FULL_PART)
			capture_writer_flush(writer);
		bool new_track = event->track != writer->last.track;
		*shapes->at++ = (uint8_t)(event->kind | event->flags << HEAD_FLAGS_SHIFT |
					  (new_track ? HEAD_NEW_TRACK : 0));
		if (new_track)
			put(shapes, event->track);
		put(numbers, zigzag(event->time - writer->last.time));
		writer->last.track = event->track;
		writer->last.time = event->time;
		put_fields(writer, event);
	}
}

void capture_writer_preview(struct capture_writer *writer, const struct event *events, size_t count,
			    struct byte_sink sink)
{
	const struct capture_writer before = *writer;
	writer->sink = sink;
	capture_writer_add(writer, events, count);
	capture_writer_flush(writer);
	*writer = before;
}
