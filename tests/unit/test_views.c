#include "stream.h"

#include "export/report.h"
#include "export/views.h"
#include "profile/comparison.h"

#include <glib/gstdio.h>

#include "unit.h"

#define MS UINT64_C(1000000)

static char *report_of(struct stream *stream, const char *format, struct report_options options)
{
	g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
	g_autofree char *path = g_strdup_printf("%s/out", folder);
	g_autofree char *argument = g_strdup_printf("%s:%s", format, path);
	g_autoptr(GPtrArray) outputs = g_ptr_array_new();
	g_ptr_array_add(outputs, argument);
	options.outputs = outputs;
	options.quiet = true;
	g_autoptr(Report) report = report_open(&options, stream->catalog, NULL);
	stream_play(stream, report_sink(report));
	assert_true(report_finish(report, NULL, NULL));
	char *text;
	assert_true(g_file_get_contents(path, &text, NULL, NULL));
	g_remove(path);
	g_rmdir(folder);
	return text;
}

static void assert_has(const char *text, const char *part)
{
	if (!strstr(text, part))
		assert_string_equal(text, part); /* fails, and shows both */
}

static void add_values(struct stream *stream, const char *text)
{
	stream_add(stream, (struct event){ .kind = EVENT_VALUES, .values.text = text });
}

static void add_requests(struct stream *stream)
{
	stream->catalog->run.target = "app --serve";
	for (int i = 0; i < 10; i++) {
		stream_enter(stream, "handle", "main:8");
		add_values(stream, i == 6 ? "id=6\nname=\"x\"\n" : "id=0\n");
		stream_call(stream, "parse", "handle:20", MS);
		stream_sample(stream, "main:8;handle:21;hash:40");
		if (i == 6)
			stream_wait(stream, "main:8;handle:22;lock:50", WAIT_LOCK, 80 * MS, 0);
		stream->now += MS;
		add_values(stream, "return=1");
		stream_exit(stream, "handle", 0, EXIT_RETURNED);
	}
}

static void the_table_and_its_views_read_as_expected(void **state)
{
	g_autoptr(Stream) stream = stream_create();
	add_requests(stream);
	g_autofree char *text = report_of(
		stream, "txt",
		(struct report_options){
			.tree = true, .callers = true, .histogram = true, .per_thread = true });
	assert_has(text, "CALLS    TOTAL     SELF     MEAN  FUNCTION\n"
			 "   10   100 ms  90.0 ms  10.0 ms  handle  app.c:1\n"
			 "   10  10.0 ms  10.0 ms  1.00 ms  parse  app.c:1\n");
	assert_has(text, "2.00 ms  2.00 ms  2.00 ms  82.0 ms  82.0 ms  handle\n");
	assert_has(text, "100.0%  10.0 ms  100.0%      3  hash  app.c:1\n");
	assert_has(text, "   10  10.0 ms  10.0 ms                        parse\n");
	assert_has(text, "from handle  app.c:20\n");
	assert_has(text, "67.1 ms   134 ms      1  10.0%  ####\n");
	assert_has(text, "== Thread 100 (main) of process 100 (app)\n");
	assert_has(text, "100 ms  20.0 ms  80.0 ms  handle\n");
	assert_has(text, "80.0 ms (100.0%), on a lock\n    lock  app.c:50\n    handle  app.c:22\n");
}

static void many_idle_functions_take_one_line(void **state)
{
	g_autoptr(Stream) stream = stream_create();
	for (char name[] = "a"; name[0] <= 'z'; name[0]++)
		stream_remark(stream, REMARK_TRACED, name, NULL);
	stream_call(stream, "q", NULL, 5);
	g_autofree char *text = report_of(stream, "txt", (struct report_options){ 0 });
	assert_has(text, "q  app.c:1\n25 traced functions were never called");
}

static void what_many_rows_would_repeat_is_said_once(void **state)
{
	g_autoptr(Stream) stream = stream_create();
	for (char name[] = "a"; name[0] <= 'c'; name[0]++) {
		stream_remark(stream, REMARK_NOTE, name, "has copies");
		stream_call(stream, name, NULL, MS);
		stream_add(stream,
			   (struct event){ EVENT_PROBES, PROBES_OVER_BUDGET,
					   .probes.function = stream_function(stream, name) });
	}
	stream_sample(stream, "c");
	stream->now += MS;
	g_autofree char *text = report_of(stream, "txt", (struct report_options){ 0 });
	assert_has(text, "MEAN  TRACED    ~CPU NOTE FUNCTION\n");
	assert_has(text, "3.00 ms 1.00 ms    1 c  app.c:1\n");
	assert_has(text, "\nNote 1: has copies\nTRACED: ");
}

static void a_slow_call_is_explained(void **state)
{
	g_autoptr(Stream) stream = stream_create();
	add_requests(stream);
	g_autofree char *text = report_of(
		stream, "txt", (struct report_options){ .has_slow = true, .slow = 50 * MS });
	assert_has(text, "Slow call: handle took 82.0 ms\n"
			 "  at 00:00:01.012 UTC (+12.0 ms), thread 100 (main), process 100\n"
			 "  arguments: id=6, name=\"x\"\n"
			 "  result: return=1\n"
			 "  2.00 ms running, 80.0 ms waiting on a lock\n"
			 "  called from\n"
			 "    main  app.c:8\n");
	assert_has(text, "1 call took 50.0 ms or more");
}

static void a_slow_call_may_outlast_the_log(void **state)
{
	g_autoptr(Stream) stream = stream_create();
	stream_enter(stream, "main", NULL);
	for (int round = 1; round <= 3; round++) {
		stream_enter(stream, "batch", "main:3");
		for (int i = 0; i < 5000 * round; i++)
			stream_call(stream, "item", "batch:9", 1000);
		stream_exit(stream, "batch", 0, EXIT_RETURNED);
	}
	stream_exit(stream, "main", 0, EXIT_UNFINISHED);
	g_autofree char *text =
		report_of(stream, "txt",
			  (struct report_options){ .has_slow = true, .slow = MS, .slow_limit = 3 });
	assert_has(text, "Slow call: main took 30.0 ms so far, unfinished\n");
	assert_has(text, "  30000  30.0 ms  30.0 ms      item\n");
	assert_has(text, "  10000  10.0 ms  10.0 ms    item\n");
	assert_has(text, "  15000  15.0 ms  15.0 ms    item\n");
	assert_null(strstr(text, "took 5.00 ms"));
	assert_has(text,
		   "4 calls took 1.00 ms or more; the slowest took 30.0 ms\nOnly the slowest 3");
}

static void lines_and_memory_show_their_source(void **state)
{
	static const char *const source[] = {
		"void work(void)", "{",		  "    keep = strdup(name);",
		"    spin();",	   "    rest();", "}",
		"int other;"
	};
	g_autoptr(Stream) stream = stream_create();
	for (uint32_t i = 0; i < G_N_ELEMENTS(source); i++)
		catalog_add_source_line(stream->catalog,
					(struct source_line){ "app.c", source[i], i + 1 });
	stream_remark(stream, REMARK_LINES, "work", NULL);
	for (int i = 0; i < 4; i++)
		stream_sample(stream, i ? "work:4;+spin:30" : "work:3");
	struct function strdup = { "strdup", "/lib/libc.so.6" };
	struct location inside = { .function = catalog_add_function(stream->catalog, strdup) };
	uint32_t stack = catalog_add_stack(stream->catalog, stream_stack(stream, "work:3"),
					   catalog_add_location(stream->catalog, inside));
	stream->catalog->run.features |= RUN_MEMORY;
	stream_add(stream, (struct event){ .kind = EVENT_ALLOCATE, .heap = { stack, 16, 24 } });
	g_autofree char *text = report_of(stream, "txt", (struct report_options){ 0 });
	assert_has(text, "                           2  {\n"
			 "1.00 ms  25.0%    24 B     3      keep = strdup(name);\n"
			 "3.00 ms  75.0%             4      spin();\n"
			 "                           5      rest();\n"
			 "                           6  }\n");
	g_autofree char *page = report_of(stream, "html", (struct report_options){ 0 });
	g_autofree char *allocation =
		g_strdup_printf("*\"allocations\":[[%u,?,3,[*", stream_function(stream, "work"));
	assert_true(g_pattern_match_simple(allocation, page));
	assert_null(strstr(text, "other"));
	assert_has(text, "Still live at the end (leaks): 24 B in 1 block\n"
			 "BYTES   SHARE  COUNT  FUNCTION AND LINE\n"
			 " 24 B  100.0%      1  work  app.c:3\n"
			 "                        keep = strdup(name);\n");
}

static void long_and_wide_names_fit_80_columns(void **state)
{
	static const char *const names[] = {
		"std::map<std::string, std::vector<int>>::insert(std::pair<int, int> const&, bool)",
		"非常に長い関数の名前非常に長い関数の名前非常に長い関数の名前非常に長い関数の名前",
		"a_plain_name_that_goes_on_and_on_and_on_and_on_and_on_and_on_and_on_and_on_and_on",
	};
	g_autoptr(Stream) stream = stream_create();
	for (size_t i = 0; i < 3 * G_N_ELEMENTS(names); i++) {
		stream_enter(stream, names[i % 3], NULL);
		stream_sample(stream, names[i % 3]);
		stream_allocate(stream, names[i % 3], i + 1, 123456);
		stream_wait(stream, names[i % 3], i % WAIT_KINDS, 1234, 1234);
	}
	for (size_t i = 3 * G_N_ELEMENTS(names); i > 0; i--)
		stream_exit(stream, names[(i - 1) % 3], 1234, i % 4);
	g_autofree char *text = report_of(
		stream, "txt",
		(struct report_options){
			.tree = true, .callers = true, .histogram = true, .has_slow = true });
	g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
	for (char **line = lines; *line; line++)
		assert_in_range(text_width(*line), 0, 80);
	assert_true(g_utf8_validate(text, -1, NULL));
	assert_has(text, "std::map<...>::insert(...)");
	g_autofree char *tight = name_shortened(names[0], 12);
	assert_string_equal(tight, "map::insert");
}

static void each_thread_has_its_own_allocations(void **state)
{
	g_autoptr(Stream) stream = stream_create();
	for (uint32_t i = 1; i <= 2; i++) {
		stream_thread(stream, "worker", 100 + i);
		stream_enter(stream, "work", NULL);
		stream_allocate(stream, "work", i, UINT64_C(100) * i);
		stream_exit(stream, "work", 5, EXIT_RETURNED);
	}
	stream_thread(stream, "idle", 200);
	stream_wait(stream, "nap", WAIT_SLEEP, 5, 0);
	g_autofree char *text =
		report_of(stream, "txt", (struct report_options){ .per_thread = true });
	assert_has(text, "100 B  work");
	assert_has(text, "5 ns  200 B  work");
	assert_null(strstr(text, "(idle)"));
}

static void csv_cells_are_never_formulas(void **state)
{
	g_autoptr(Stream) stream = stream_create();
	stream_call(stream, "=cmd(\"a\", b)", NULL, 5);
	g_autofree char *text = report_of(stream, "csv", (struct report_options){ 0 });
	assert_true(g_str_has_prefix(
		text,
		"function,object,file,line,calls,total_ns,self_ns,min_ns,p50_ns,p90_ns,p99_ns,"
		"max_ns,wait_ns,samples,self_samples,alloc_count,alloc_bytes,note,"));
	assert_has(text, "\n\"'=cmd(\"\"a\"\", b)\",/bin/app,app.c,1,1,5,5,5,5,5,5,5,,,,,,,");
}

static void comparison_tells_change_from_noise(void **state)
{
	g_autoptr(Stream) before = stream_create();
	g_autoptr(Stream) after = stream_create();
	stream_call(after, "added", NULL, 1);
	for (uint64_t i = 0; i < 20; i++) {
		stream_call(before, "slower", NULL, 10 * MS + i);
		stream_call(after, "slower", NULL, 12 * MS + i);
		stream_call(before, "erratic", NULL, MS);
		stream_call(after, "erratic", NULL, i ? MS : 21 * MS);
	}
	const struct profile *profiles[] = {
		stream_profile(before, (struct collector_options){ 0 }),
		stream_profile(after, (struct collector_options){ 0 })
	};
	g_autoptr(GPtrArray) rows = compare_profiles(profiles, 2, COLUMN_MEAN);
	const struct compared_row *slower = rows->pdata[0], *erratic = rows->pdata[1],
				  *added = rows->pdata[2];
	assert_string_equal(slower->name, "slower");
	assert_float_equal(slower->cells[1].change, 0.2, 1e-4);
	assert_false(slower->cells[1].within_noise);
	assert_float_equal(erratic->cells[1].change, 1, 1e-4);
	assert_true(erratic->cells[1].within_noise);
	assert_false(added->cells[0].measured);
	assert_false(added->cells[1].compared);
}

static struct stream *stream_over_budget(void)
{
	struct stream *stream = stream_create();
	stream_call(stream, "hot", NULL, MS);
	stream_add(stream, (struct event){ EVENT_PROBES, PROBES_OVER_BUDGET,
					   .probes.function = stream_function(stream, "hot") });
	stream->now += MS;
	return stream;
}

static void sums_that_the_budget_cut_are_told_and_not_compared(void **state)
{
	g_autoptr(Stream) cut = stream_over_budget();
	g_autoptr(Stream) whole = stream_create();
	stream_call(whole, "hot", NULL, MS);
	stream_call(whole, "hot", NULL, MS);
	g_autofree char *text = report_of(cut, "callgrind", (struct report_options){ 0 });
	assert_has(text, "desc: Note: Functions that the budget stopped tracing");
	const struct profile *profiles[] = { stream_profile(cut, (struct collector_options){ 0 }),
					     stream_profile(whole,
							    (struct collector_options){ 0 }) };
	g_autoptr(GPtrArray) totals = compare_profiles(profiles, 2, COLUMN_TOTAL);
	g_autoptr(GPtrArray) means = compare_profiles(profiles, 2, COLUMN_MEAN);
	assert_false(((struct compared_row *)totals->pdata[0])->cells[1].compared);
	assert_true(((struct compared_row *)means->pdata[0])->cells[1].compared);
}

static void of_equal_slices_the_parent_comes_first(void **state)
{
	g_autoptr(Stream) sampled = stream_create();
	g_autoptr(Stream) traced = stream_create();
	sampled->now += MS;
	stream_sample(sampled, "parent;child");
	sampled->catalog->run.features = 0;
	stream_add(traced, (struct event){ EVENT_ENTER, ENTER_CONTINUED,
					   .call.function = stream_function(traced, "parent") });
	stream_add(traced, (struct event){ EVENT_ENTER, ENTER_CONTINUED,
					   .call.function = stream_function(traced, "child") });
	stream_exit(traced, "child", MS, EXIT_UNFINISHED);
	stream_exit(traced, "parent", 0, EXIT_UNFINISHED);
	struct stream *streams[] = { sampled, traced };
	for (size_t i = 0; i < G_N_ELEMENTS(streams); i++) {
		g_autofree char *text =
			report_of(streams[i], "trace", (struct report_options){ 0 });
		assert_true(g_pattern_match_simple("*\"parent\"*\"child\"*", text));
	}
}

static void a_name_of_many_scopes_is_shortened_in_one_pass(void **state)
{
	g_autoptr(GString) name = g_string_new(NULL);
	for (int i = 0; i < 1000000; i++)
		g_string_append(name, "a::");
	g_autofree char *shortened = name_shortened(g_string_append(name, "run")->str, 9);
	assert_string_equal(shortened, "a::a::run");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_table_and_its_views_read_as_expected),
		cmocka_unit_test(many_idle_functions_take_one_line),
		cmocka_unit_test(what_many_rows_would_repeat_is_said_once),
		cmocka_unit_test(a_slow_call_is_explained),
		cmocka_unit_test(a_slow_call_may_outlast_the_log),
		cmocka_unit_test(lines_and_memory_show_their_source),
		cmocka_unit_test(long_and_wide_names_fit_80_columns),
		cmocka_unit_test(each_thread_has_its_own_allocations),
		cmocka_unit_test(csv_cells_are_never_formulas),
		cmocka_unit_test(comparison_tells_change_from_noise),
		cmocka_unit_test(sums_that_the_budget_cut_are_told_and_not_compared),
		cmocka_unit_test(of_equal_slices_the_parent_comes_first),
		cmocka_unit_test(a_name_of_many_scopes_is_shortened_in_one_pass),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
