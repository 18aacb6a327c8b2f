#include "unit.h"

#include "capture/layout.h"
#include "capture_file.h"
#include "stream.h"

#include <string.h>

#define VERSION_1_FILE "tests/unit/version-1.btprof"

static const char every_kind_text[] =
	"0 t0 begin/0\n"
	"10 t1 enter/1 serve < main:12 0\n"
	"10 t1 values/0 id=7\nname=\"é\"\n"
	"20 t1 sample/0 < peek:7 < serve:30 < main:12 1000000\n"
	"520 t1 wait/1 < serve:31 < main:12 400 100\n"
	"520 t1 allocate/0 < serve:32 < main:12 18446744073709551600 4096\n"
	"515 t2 free/0 18446744073709551600 1024\n"
	"515 t2 enter/1 work 40\n"
	"5000000515 t2 exit/1 work 40\n"
	"5000000515 t1 values/0 return=true\n"
	"5000000515 t1 exit/0 serve 40\n"
	"5000000515 t0 hits/0 serve:33 5000000000\n"
	"5000000515 t0 resident/0 8589934592\n"
	"5000000515 t0 loss/1 3\n"
	"5000000515 t0 probes/2 work\n"
	"5000000515 t0 end/0\n";

static void add_catalog_entries(struct stream *stream)
{
	struct catalog *catalog = stream->catalog;
	catalog->run = (struct run){ catalog_string(catalog, "before"),
				     catalog_string(catalog, "app --fast"),
				     catalog_string(catalog, "btprof -f serve"),
				     catalog_string(catalog, "example"),
				     catalog_string(catalog, "6.1.0"),
				     INT64_C(1700000000000000000),
				     50,
				     100,
				     1000,
				     127 };
	stream_remark(stream, REMARK_TRACED, "serve", NULL);
	stream_remark(stream, REMARK_ALIAS, "work", "job");
	catalog_add_source_line(catalog, (struct source_line){ "app.c", "total += 1;", 33 });
}

static struct stream *every_kind(void)
{
	struct stream *stream = stream_create();
	add_catalog_entries(stream);
	stream->now += 10;
	stream_add(stream, (struct event){ EVENT_ENTER, ENTER_WHOLE_STACK,
					   .call = { stream_function(stream, "serve"),
						     stream_stack(stream, "main:12") } });
	stream_add(stream, (struct event){ EVENT_VALUES, .values = { "id=7\nname=\"é\"" } });
	stream->now += 10;
	stream_sample(stream, "main:12;serve:30;+peek:7");
	stream_wait(stream, "main:12;serve:31", WAIT_LOCK, 400, 100);
	stream_allocate(stream, "main:12;serve:32", UINT64_MAX - 15, 4096);
	uint32_t worker = stream_thread(stream, "app", 101);
	stream->now -= 5;
	stream->overhead = 40;
	stream_add(stream, (struct event){ EVENT_FREE, .heap = { 0, UINT64_MAX - 15, 1024 } });
	stream_enter(stream, "work", NULL);
	stream_exit(stream, "work", UINT64_C(5000000000), EXIT_UNWOUND);
	catalog_rename_track(stream->catalog, worker, "worker", "app");
	stream->track = 1;
	stream_add(stream, (struct event){ EVENT_VALUES, .values = { "return=true" } });
	stream_exit(stream, "serve", 0, EXIT_RETURNED);
	stream->track = 0;
	uint32_t stack = stream_stack(stream, "serve:33");
	uint32_t line = catalog_stack(stream->catalog, stack)->location;
	stream_add(stream, (struct event){ EVENT_HITS, .hits = { line, UINT64_C(5000000000) } });
	stream_add(stream, (struct event){ EVENT_RESIDENT, .resident = { UINT64_C(1) << 33 } });
	stream_add(stream, (struct event){ EVENT_LOSS, LOSS_SAMPLES, .loss = { 3 } });
	stream_add(stream, (struct event){ EVENT_PROBES, PROBES_OVER_BUDGET,
					   .probes = { stream_function(stream, "work") } });
	return stream;
}

static GByteArray *save(struct stream *stream)
{
	GByteArray *bytes = g_byte_array_new();
	struct capture_writer *writer = capture_writer_create(stream->catalog, bytes_sink(bytes));
	stream_play(stream, writer_sink(writer));
	capture_writer_flush(writer);
	capture_writer_destroy(writer);
	return bytes;
}

static void assert_every_kind(struct capture *capture)
{
	assert_non_null(capture);
	const struct catalog *catalog = capture_catalog(capture);
	const struct run *run = &catalog->run;
	g_autofree char *texts = g_strjoin("|", run->label, run->target, run->invocation, run->host,
					   run->kernel, NULL);
	assert_string_equal(texts, "before|app --fast|btprof -f serve|example|6.1.0");
	assert_int_equal(run->wall_offset, INT64_C(1700000000000000000));
	assert_true(run->slow == 50 && run->pid == 100 && run->frequency == 1000 &&
		    run->features == 127);

	g_autoptr(Transcript) transcript = transcript_of(capture);
	assert_string_equal(transcript->text->str, every_kind_text);
	assert_null(capture_damage(capture));
	const struct function *serve =
		catalog_function(catalog, catalog_remark(catalog, 1)->function);
	assert_string_equal(serve->name, "serve");
	assert_string_equal(serve->object, "/bin/app");
	assert_string_equal(catalog_source_text(catalog, serve->file, 33), "total += 1;");
	assert_string_equal(catalog_remark(catalog, 2)->text, "job");
	assert_string_equal(catalog_track(catalog, 2)->thread_name, "worker");
	assert_int_equal(catalog_track(catalog, 2)->tid, 101);
	assert_true(catalog_location(catalog, 3)->inlined);
}

static void every_kind_comes_back(void **state)
{
	g_autoptr(Stream) stream = every_kind();
	g_autoptr(GByteArray) bytes = save(stream);
	g_autoptr(Capture) capture = capture_of_bytes(bytes->data, bytes->len, NULL);
	assert_every_kind(capture);
}

/* The file is every_kind() as the first release wrote it. It is never to be written again. */
static void version_1_stays_readable(void **state)
{
	g_autoptr(Capture) capture = capture_open(VERSION_1_FILE, NULL);
	assert_every_kind(capture);
}

static void add_random_calls(struct stream *stream, GRand *random, int count)
{
	uint32_t functions[500];
	for (size_t i = 0; i < G_N_ELEMENTS(functions); i++) {
		g_autofree char *name = g_strdup_printf("f%zu", i);
		functions[i] = stream_function(stream, name);
	}
	uint32_t other = stream_thread(stream, "other", 101);
	for (int i = 0; i < 2 * count; i++) {
		uint32_t function = functions[g_rand_int_range(random, 0, G_N_ELEMENTS(functions))];
		if (i % 2)
			function = g_array_index(stream->events, struct event, i).call.function;
		else
			stream->track = g_rand_boolean(random) ? other : 1;
		stream->now += (uint64_t)g_rand_int_range(random, 1000, 100000);
		stream_add(stream, (struct event){ i % 2 ? EVENT_EXIT : EVENT_ENTER,
						   .call = { function, 0, 1100 } });
	}
}

static void a_long_run_is_exact_and_takes_under_8_bytes_a_call(void **state)
{
	enum {
		CALLS = 150000
	};
	g_autoptr(Stream) stream = stream_create();
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	add_random_calls(stream, random, CALLS);
	g_autoptr(GByteArray) bytes = save(stream);
	assert_in_range(bytes->len, CALLS, 8 * CALLS);

	g_autoptr(Transcript) sent = transcript_create(stream->catalog);
	stream_play(stream, transcript_sink(sent));
	g_autoptr(Capture) capture = capture_of_bytes(bytes->data, bytes->len, NULL);
	g_autoptr(Transcript) received = transcript_of(capture);
	assert_true(g_string_equal(sent->text, received->text));
}

static void a_catalog_larger_than_a_chunk_is_whole(void **state)
{
	enum {
		FUNCTIONS = 300
	};
	g_autoptr(Stream) stream = stream_create();
	g_autofree char *filler = g_strnfill(60000, 'x');
	for (int i = 0; i < FUNCTIONS; i++) {
		g_autofree char *name = g_strdup_printf("%d%s", i, filler);
		stream_call(stream, name, NULL, 1);
	}
	g_autoptr(GByteArray) bytes = save(stream);
	g_autoptr(Capture) capture = capture_of_bytes(bytes->data, bytes->len, NULL);
	g_autoptr(Transcript) transcript = transcript_of(capture);
	assert_int_equal(transcript->count, 2 * FUNCTIONS + 2);
	assert_null(capture_damage(capture));
	assert_int_equal(capture_catalog(capture)->functions->len, FUNCTIONS + 1);
}

/* One chunk for each event; ends[i] is the file's size after event i. */
static GByteArray *save_in_chunks(struct stream *stream, GArray *ends)
{
	g_byte_array_unref(save(stream)); /* adds EVENT_END */
	GByteArray *bytes = g_byte_array_new();
	struct capture_writer *writer = capture_writer_create(stream->catalog, bytes_sink(bytes));
	for (guint i = 0; i < stream->events->len; i++) {
		capture_writer_add(writer, &g_array_index(stream->events, struct event, i), 1);
		capture_writer_flush(writer);
		g_array_append_val(ends, bytes->len);
	}
	capture_writer_destroy(writer);
	return bytes;
}

/* Each chunk that ends by `good` bytes must come back, and the reader must tell of the rest. */
static void assert_read_up_to(const GByteArray *bytes, size_t size, GArray *ends, size_t good)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(Capture) capture = capture_of_bytes(bytes->data, size, &error);
	guint whole = 0;
	while (whole < ends->len && g_array_index(ends, guint, whole) <= good)
		whole++;
	assert_true(capture ? !error : error && !whole);
	if (!capture)
		return;
	g_autoptr(Transcript) transcript = transcript_of(capture);
	assert_true(transcript->count > whole);
	/* zstd ignores a few bits of its headers. */
	if (!capture_damage(capture))
		return assert_string_equal(transcript->text->str, every_kind_text);
	assert_in_range(transcript->count, whole + 1, whole + 3);
	const struct catalog *catalog = capture_catalog(capture);
	assert_string_equal(catalog_remark(catalog, catalog->remarks->len - 1)->text,
			    capture_damage(capture));
}

static void any_cut_or_flipped_bit_loses_only_what_follows(void **state)
{
	g_autoptr(Stream) stream = every_kind();
	g_autoptr(GArray) ends = g_array_new(FALSE, FALSE, sizeof(guint));
	g_autoptr(GByteArray) bytes = save_in_chunks(stream, ends);
	for (size_t at = 0; at < bytes->len; at++) {
		assert_read_up_to(bytes, at, ends, at);
		bytes->data[at] ^= 1U << at % 8;
		assert_read_up_to(bytes, bytes->len, ends, at);
		bytes->data[at] ^= 1U << at % 8;
	}
}

static void a_cut_capture_closes_its_open_calls(void **state)
{
	g_autoptr(Stream) stream = every_kind();
	g_autoptr(GArray) ends = g_array_new(FALSE, FALSE, sizeof(guint));
	g_autoptr(GByteArray) bytes = save_in_chunks(stream, ends);
	g_autoptr(Capture) capture =
		capture_of_bytes(bytes->data, g_array_index(ends, guint, 7), NULL);
	g_autoptr(Transcript) transcript = transcript_of(capture);
	assert_true(g_str_has_suffix(transcript->text->str, "515 t2 enter/1 work 40\n"
							    "520 t1 exit/3 serve 0\n"
							    "520 t2 exit/3 work 0\n"
							    "520 t0 end/0\n"));
	assert_non_null(strstr(capture_damage(capture), "cut short: only the first 520 ns"));
}

static void an_event_that_makes_no_sense_ends_the_stream(void **state)
{
	const struct event senseless[] = {
		{ EVENT_BEGIN },
		{ EVENT_EXIT, .track = 1 },
		{ EVENT_ENTER, .track = 1, .call.function = 99 },
		{ EVENT_ENTER, .track = 99, .call.function = 1 },
		{ EVENT_SAMPLE, .track = 1, .sample.stack = 99 },
		{ EVENT_WAIT, WAIT_KINDS, 1 },
		{ EVENT_HITS, .hits.location = 99 },
		{ EVENT_LOSS, .time = UINT64_MAX },
		{ EVENT_KINDS },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(senseless); i++) {
		g_autoptr(Stream) stream = stream_create();
		stream_call(stream, "serve", NULL, 5);
		g_array_append_val(stream->events, senseless[i]);
		g_autoptr(GByteArray) bytes = save(stream);
		g_autoptr(Capture) capture = capture_of_bytes(bytes->data, bytes->len, NULL);
		g_autoptr(Transcript) transcript = transcript_of(capture);
		assert_int_equal(transcript->count, 4);
		assert_non_null(strstr(capture_damage(capture), "damaged"));
	}
}

static void values_cannot_carry_escape_codes(void **state)
{
	g_autoptr(Stream) stream = stream_create();
	stream_add(stream, (struct event){ EVENT_VALUES, .values = { "a=\033[2J\nb=\xff" } });
	g_autoptr(GByteArray) bytes = save(stream);
	g_autoptr(Capture) capture = capture_of_bytes(bytes->data, bytes->len, NULL);
	g_autoptr(Transcript) transcript = transcript_of(capture);
	assert_non_null(strstr(transcript->text->str, "a=\\x1b[2J\nb=\\xff\n"));
}

static void assert_refused(const char *bytes, size_t size, const char *cause)
{
	g_autoptr(GError) error = NULL;
	assert_null(capture_of_bytes(bytes, size, &error));
	assert_non_null(strstr(error->message, cause));
}

static void other_files_are_refused_with_the_cause(void **state)
{
	assert_refused("", 0, "is empty");
	assert_refused("function,object\n", 16, "is not a btprof capture");
	assert_refused(CAPTURE_MAGIC "\2\0\0\0", 12, "version 2 capture");
	assert_refused(CAPTURE_MAGIC "\1\0\0\0", 12, "cut short before its first event");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_kind_comes_back),
		cmocka_unit_test(version_1_stays_readable),
		cmocka_unit_test(a_long_run_is_exact_and_takes_under_8_bytes_a_call),
		cmocka_unit_test(a_catalog_larger_than_a_chunk_is_whole),
		cmocka_unit_test(any_cut_or_flipped_bit_loses_only_what_follows),
		cmocka_unit_test(a_cut_capture_closes_its_open_calls),
		cmocka_unit_test(an_event_that_makes_no_sense_ends_the_stream),
		cmocka_unit_test(values_cannot_carry_escape_codes),
		cmocka_unit_test(other_files_are_refused_with_the_cause),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
