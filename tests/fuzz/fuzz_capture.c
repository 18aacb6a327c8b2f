/*
 * Any bytes, taken as one unpacked chunk, replay as a well-formed stream, through the filter too,
 * and every view and export can be made of it. The checksum would hide the parser from a fuzzer.
 */
#include "../unit/capture_file.h"
#include "capture/filter.h"
#include "capture/layout.h"
#include "export/report.h"

#include <zstd.h>

static GByteArray *capture_around(const uint8_t *chunk, size_t size)
{
	size_t room = ZSTD_compressBound(size);
	g_autofree uint8_t *packed = g_malloc(room);
	uint32_t numbers[] = { CAPTURE_VERSION,
			       (uint32_t)ZSTD_compress(packed, room, chunk, size, 1) };
	GByteArray *file = g_byte_array_new();
	g_byte_array_append(file, (const uint8_t *)CAPTURE_MAGIC, CAPTURE_MAGIC_SIZE);
	g_byte_array_append(file, (const uint8_t *)numbers, sizeof(numbers));
	return g_byte_array_append(file, packed, numbers[1]);
}

static enum verdict judge_by_id(void *self, uint32_t function)
{
	return VERDICT_CHOSEN + (function + 1) % 3;
}

static bool keeps_even_threads(void *self, const struct track *track)
{
	return track->tid % 2 == 0;
}

static void replay_filtered(struct capture *capture)
{
	struct catalog *catalog = capture_catalog(capture);
	g_autoptr(Transcript) transcript = transcript_create(catalog);
	struct filter_rules rules = { 15, 600, true, judge_by_id, keeps_even_threads };
	g_autoptr(Filter) filter = filter_create(catalog, rules, transcript_sink(transcript));
	while (capture_step(capture, filter_sink(filter)))
		continue;
	g_assert(transcript->ended);
}

static void replay_plain(struct capture *capture)
{
	transcript_destroy(transcript_of(capture));
}

static void replay_to_exports(struct capture *capture)
{
	static const char *const formats[] = { "txt",  "csv",	 "table-json", "callgrind",
					       "json", "pstats", "pprof",      "folded",
					       "svg",  "dot",	 "html",       "prom" };
	g_autoptr(GPtrArray) outputs = g_ptr_array_new_with_free_func(g_free);
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		g_ptr_array_add(outputs, g_strconcat(formats[i], ":/dev/null", NULL));
	struct report_options options = { outputs,	     .tree = true,	 .callers = true,
					  .histogram = true, .per_thread = true, .has_slow = true,
					  .quiet = true };
	g_autoptr(GError) error = NULL;
	g_autoptr(Report) report = report_open(&options, capture_catalog(capture), &error);
	g_assert_no_error(error);
	while (capture_step(capture, report_sink(report)))
		continue;
	report_finish(report, NULL, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	void (*const replays[])(struct capture *) = { replay_plain, replay_filtered,
						      replay_to_exports };
	g_autoptr(GByteArray) file = capture_around(data, size);
	for (size_t i = 0; i < G_N_ELEMENTS(replays); i++) {
		g_autoptr(Capture) capture = capture_of_bytes(file->data, file->len, NULL);
		if (capture)
			replays[i](capture);
	}
	return 0;
}
