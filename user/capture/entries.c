#include "capture/entries.h"

#include "capture/layout.h"

#define DEEPEST_STACK (1 << 16)

static GArray *ids_with_none(void)
{
	return g_array_set_size(g_array_new(FALSE, TRUE, sizeof(uint32_t)), 1);
}

void entries_init(struct entries *entries, struct catalog *catalog)
{
	*entries = (struct entries){ catalog,	      g_ptr_array_new(), ids_with_none(),
				     ids_with_none(), ids_with_none(),	 ids_with_none() };
}

void entries_clear(struct entries *entries)
{
	g_ptr_array_unref(entries->texts);
	g_array_unref(entries->functions);
	g_array_unref(entries->locations);
	g_array_unref(entries->stacks);
	g_array_unref(entries->depths);
}

static void append(GArray *ids, uint32_t id)
{
	g_array_append_val(ids, id);
}

static const char *read_name(struct entries *entries, struct reader *part)
{
	uint32_t number = read_below(part, entries->texts->len + UINT64_C(1));
	if (number)
		return entries->texts->pdata[number - 1];
	const char *text = reader_string(part);
	size_t length = strlen(text);
	if (length >= LONGEST_TEXT)
		reader_fail(part);
	text = catalog_string(entries->catalog, part->failed ? "" : text);
	g_ptr_array_add(entries->texts, (gpointer)text);
	entries->count += length / 64;
	return text;
}

static void read_run(struct entries *entries, struct reader *part)
{
	struct run run;
	const char **texts[] = { &run.label, &run.target, &run.invocation, &run.host, &run.kernel };
	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		*texts[i] = read_name(entries, part);
	run.wall_offset = (int64_t)unzigzag(reader_uleb(part));
	run.slow = reader_uleb(part);
	run.pid = read_u32(part);
	run.frequency = read_u32(part);
	run.features = read_u32(part);
	if (run.wall_offset > (int64_t)LATEST_TIME || run.wall_offset < -(int64_t)LATEST_TIME)
		reader_fail(part);
	if (!part->failed)
		entries->catalog->run = run;
}

static void read_function(struct entries *entries, struct reader *part)
{
	struct function function;
	function.name = read_name(entries, part);
	function.object = read_name(entries, part);
	function.file = read_name(entries, part);
	function.line = read_u32(part);
	function.kind = read_below(part, FUNCTION_KINDS);
	if (!part->failed)
		append(entries->functions, catalog_add_function(entries->catalog, function));
}

static void read_location(struct entries *entries, struct reader *part)
{
	struct location location;
	location.file = read_name(entries, part);
	location.function = read_id(part, entries->functions);
	location.line = read_u32(part);
	location.inlined = read_below(part, 2);
	if (!location.function)
		reader_fail(part);
	if (!part->failed)
		append(entries->locations, catalog_add_location(entries->catalog, location));
}

static void read_stack(struct entries *entries, struct reader *part)
{
	uint32_t distance = read_below(part, entries->stacks->len);
	uint32_t caller = distance ? entries->stacks->len - distance : 0;
	uint32_t location = read_id(part, entries->locations);
	uint32_t depth = g_array_index(entries->depths, uint32_t, caller) + 1;
	if (!location || depth > DEEPEST_STACK)
		reader_fail(part);
	if (part->failed)
		return;
	caller = g_array_index(entries->stacks, uint32_t, caller);
	append(entries->stacks, catalog_add_stack(entries->catalog, caller, location));
	append(entries->depths, depth);
}

static void read_track(struct entries *entries, struct reader *part)
{
	struct track track;
	track.thread_name = read_name(entries, part);
	track.process_name = read_name(entries, part);
	track.pid = read_u32(part);
	track.tid = read_u32(part);
	track.fiber = read_u32(part);
	if (!part->failed)
		catalog_add_track(entries->catalog, track);
}

static void read_rename(struct entries *entries, struct reader *part)
{
	const char *thread_name = read_name(entries, part);
	const char *process_name = read_name(entries, part);
	uint32_t track = read_below(part, entries->catalog->tracks->len);
	if (track)
		catalog_rename_track(entries->catalog, track, thread_name, process_name);
}

static void read_remark(struct entries *entries, struct reader *part)
{
	struct remark remark;
	remark.text = read_name(entries, part);
	remark.function = read_id(part, entries->functions);
	remark.kind = read_below(part, REMARK_KINDS);
	bool about_run = remark.kind == REMARK_NOTE || remark.kind == REMARK_WITHIN;
	if (!part->failed && (remark.function || about_run))
		catalog_add_remark(entries->catalog, remark);
}

static void read_source_line(struct entries *entries, struct reader *part)
{
	struct source_line line;
	line.file = read_name(entries, part);
	line.text = read_name(entries, part);
	line.line = read_u32(part);
	if (!part->failed)
		catalog_add_source_line(entries->catalog, line);
}

bool entries_read(struct entries *entries, struct reader part)
{
	static void (*const readers[])(struct entries *, struct reader *) = {
		[ENTRY_RUN] = read_run,		  [ENTRY_FUNCTION] = read_function,
		[ENTRY_LOCATION] = read_location, [ENTRY_STACK] = read_stack,
		[ENTRY_TRACK] = read_track,	  [ENTRY_RENAME] = read_rename,
		[ENTRY_REMARK] = read_remark,	  [ENTRY_SOURCE_LINE] = read_source_line,
	};
	for (; reader_left(&part); entries->count++)
		readers[read_below(&part, G_N_ELEMENTS(readers))](entries, &part);
	return !part.failed;
}
