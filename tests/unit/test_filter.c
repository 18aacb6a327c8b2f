#include "unit.h"

#include "capture/filter.h"
#include "capture_file.h"
#include "stream.h"

#include <string.h>

struct wishes {
	const char *only, *excluded, *thread;
	uint64_t from, to;
	const struct catalog *catalog;
};

static enum verdict judge(void *self, uint32_t function)
{
	const struct wishes *wishes = self;
	const char *name = catalog_function(wishes->catalog, function)->name;
	if (!g_strcmp0(name, wishes->excluded))
		return VERDICT_EXCLUDED;
	return !wishes->only || !strcmp(name, wishes->only) ? VERDICT_CHOSEN : VERDICT_PASSED_OVER;
}

static bool keeps(void *self, const struct track *track)
{
	const struct wishes *wishes = self;
	return !wishes->thread || !strcmp(track->thread_name, wishes->thread);
}

static struct transcript *filtered(struct stream *stream, struct wishes wishes)
{
	wishes.catalog = stream->catalog;
	struct transcript *transcript = transcript_create(stream->catalog);
	struct filter_rules rules = { wishes.from, wishes.to ? wishes.to : UINT64_MAX,
				      wishes.only, judge,
				      keeps,	   &wishes };
	g_autoptr(Filter) filter =
		filter_create(stream->catalog, rules, transcript_sink(transcript));
	stream_play(stream, filter_sink(filter));
	assert_true(transcript->ended);
	return transcript;
}

static void add_values(struct stream *stream, const char *text)
{
	stream_add(stream, (struct event){ EVENT_VALUES, .values = { text } });
}

/* outer runs from 10 to 100, and inner from 20 to 60. */
static struct stream *nested_calls(void)
{
	struct stream *stream = stream_create();
	stream_remark(stream, REMARK_TRACED, "outer", NULL);
	stream->overhead = 3;
	stream_sample(stream, "main");
	stream->now += 10;
	stream_enter(stream, "outer", NULL);
	add_values(stream, "a=1");
	stream->now += 10;
	stream_enter(stream, "inner", NULL);
	add_values(stream, "b=2");
	stream_wait(stream, "main;outer;inner;lock", WAIT_LOCK, 30, 10);
	add_values(stream, "return=3");
	stream_exit(stream, "inner", 0, EXIT_RETURNED);
	stream->now += 40;
	add_values(stream, "return=4");
	stream_exit(stream, "outer", 0, EXIT_RETURNED);
	return stream;
}

static void chosen_functions_keep_their_calls_values_and_costs(void **state)
{
	g_autoptr(Stream) stream = nested_calls();
	g_autoptr(Transcript) kept = filtered(stream, (struct wishes){ .only = "inner" });
	assert_string_equal(kept->text->str, "0 t0 begin/0\n"
					     "20 t1 enter/0 inner 3\n"
					     "20 t1 values/0 b=2\n"
					     "60 t1 wait/1 < lock < inner < outer < main 30 10\n"
					     "60 t1 values/0 return=3\n"
					     "60 t1 exit/0 inner 3\n"
					     "100 t0 end/0\n");
	assert_int_equal(catalog_remark(stream->catalog, 1)->function, 0);
}

static void an_excluded_function_leaves_its_time_and_probe_cost_to_its_caller(void **state)
{
	g_autoptr(Stream) stream = nested_calls();
	g_autoptr(Transcript) kept = filtered(stream, (struct wishes){ .excluded = "inner" });
	assert_string_equal(kept->text->str, "0 t0 begin/0\n"
					     "0 t1 sample/0 < main 1000000\n"
					     "10 t1 enter/0 outer 3\n"
					     "10 t1 values/0 a=1\n"
					     "60 t1 wait/1 < lock < outer < main 30 10\n"
					     "100 t1 values/0 return=4\n"
					     "100 t1 exit/0 outer 9\n"
					     "100 t0 end/0\n");
}

static void a_time_range_clips_calls_and_waits(void **state)
{
	g_autoptr(Stream) stream = nested_calls();
	g_autoptr(Transcript) kept = filtered(stream, (struct wishes){ .from = 15, .to = 55 });
	assert_string_equal(kept->text->str, "0 t0 begin/0\n"
					     "0 t1 enter/2 outer 0\n"
					     "5 t1 enter/0 inner 3\n"
					     "5 t1 values/0 b=2\n"
					     "40 t1 wait/1 < lock < inner < outer < main 30 5\n"
					     "40 t1 exit/3 inner 0\n"
					     "40 t1 exit/3 outer 0\n"
					     "40 t0 end/0\n");
}

static void a_call_that_spans_the_range_is_kept(void **state)
{
	g_autoptr(Stream) stream = nested_calls();
	g_autoptr(Transcript) kept = filtered(stream, (struct wishes){ .from = 70, .to = 80 });
	assert_string_equal(kept->text->str, "0 t0 begin/0\n"
					     "0 t1 enter/2 outer 0\n"
					     "10 t1 exit/3 outer 0\n"
					     "10 t0 end/0\n");
}

static void another_threads_free_still_ends_a_block(void **state)
{
	g_autoptr(Stream) stream = stream_create();
	stream_allocate(stream, "main", 64, 8);
	stream_thread(stream, "other", 101);
	stream_call(stream, "work", NULL, 5);
	stream_free(stream, "work", 64);
	g_autoptr(Transcript) kept = filtered(stream, (struct wishes){ .thread = "main" });
	assert_string_equal(kept->text->str, "0 t0 begin/0\n"
					     "0 t1 allocate/0 < main 64 8\n"
					     "5 t2 free/0 64 0\n"
					     "5 t0 end/0\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(chosen_functions_keep_their_calls_values_and_costs),
		cmocka_unit_test(an_excluded_function_leaves_its_time_and_probe_cost_to_its_caller),
		cmocka_unit_test(a_time_range_clips_calls_and_waits),
		cmocka_unit_test(a_call_that_spans_the_range_is_kept),
		cmocka_unit_test(another_threads_free_still_ends_a_block),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
