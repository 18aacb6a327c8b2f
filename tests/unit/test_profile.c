#include "stream.h"

#include "profile/columns.h"

#include "unit.h"

#define NOT_MEASURED UINT64_MAX

static const struct collector_options plain;

static const struct function_profile *row_of(struct stream *stream, const char *name)
{
	const struct function_profile *row =
		profile_function(stream->profile, stream_function(stream, name));
	assert_non_null(row);
	return row;
}

static uint64_t figure(struct stream *stream, const char *name, enum column column)
{
	uint64_t value;
	return column_value(stream->profile, row_of(stream, name), column, &value) ? value
										   : NOT_MEASURED;
}

static const struct node *node_at(struct stream *stream, const struct tree *tree, const char *path)
{
	g_auto(GStrv) names = g_strsplit(path, ";", 0);
	uint32_t id = 0;
	for (char **name = names; *name; name++) {
		id = tree->nodes[id].first_child;
		while (id && tree->nodes[id].function != stream_function(stream, *name))
			id = tree->nodes[id].next_sibling;
		assert_int_not_equal(id, 0);
	}
	return &tree->nodes[id];
}

static struct edge edge_at(struct stream *stream, const char *caller, uint32_t line,
			   const char *callee)
{
	for (uint32_t i = 0; i < stream->profile->edge_count; i++) {
		struct edge edge = stream->profile->edges[i];
		if (edge.caller == stream_function(stream, caller) && edge.line == line &&
		    edge.callee == stream_function(stream, callee))
			return edge;
	}
	return (struct edge){ 0 };
}

static struct line_profile line_at(struct stream *stream, const char *function, uint32_t number)
{
	for (uint32_t i = 0; i < stream->profile->line_count; i++) {
		struct line_profile line = stream->profile->lines[i];
		if (line.function == stream_function(stream, function) && line.line == number)
			return line;
	}
	return (struct line_profile){ 0 };
}

static void times_and_call_sites_are_exact(void **state)
{
	g_autoptr(Stream) stream = stream_create();
	stream_remark(stream, REMARK_TRACED, "idle", NULL);
	stream_enter(stream, "parent", "main:5");
	stream->now += 100;
	stream_call(stream, "child", "parent:11", 10);
	stream_call(stream, "child", "parent:11", 20);
	stream_call(stream, "child", "helper:30", 60);
	stream_exit(stream, "parent", 5, EXIT_RETURNED);
	const struct profile *profile = stream_profile(stream, plain);

	assert_int_equal(figure(stream, "parent", COLUMN_TOTAL), 195);
	assert_int_equal(figure(stream, "parent", COLUMN_SELF), 105);
	assert_int_equal(figure(stream, "child", COLUMN_CALLS), 3);
	assert_int_equal(figure(stream, "child", COLUMN_MEAN), 30);
	assert_int_equal(figure(stream, "child", COLUMN_MIN), 10);
	assert_int_equal(figure(stream, "child", COLUMN_P50), 20);
	assert_int_equal(figure(stream, "child", COLUMN_MAX), 60);
	assert_int_equal(figure(stream, "idle", COLUMN_CALLS), 0);
	assert_int_equal(figure(stream, "helper", COLUMN_CALLS), NOT_MEASURED);
	assert_int_equal(figure(stream, "child", COLUMN_SAMPLES), NOT_MEASURED);
	assert_int_equal(edge_at(stream, "parent", 11, "child").total[COST_CALLS], 2);
	assert_int_equal(edge_at(stream, "helper", 30, "child").total[COST_TIME], 60);
	assert_int_equal(edge_at(stream, "parent", 0, "helper").total[COST_TIME], 60);
	assert_int_equal(
		node_at(stream, &profile->calls, "main;parent;helper;child")->self[COST_TIME], 60);
}

static void recursion_counts_once_on_each_thread(void **state)
{
	g_autoptr(Stream) stream = stream_create();
	uint32_t first = stream->track;
	stream_enter(stream, "down", NULL);
	stream->now += 10;
	stream_call(stream, "down", "down:3", 100);
	stream_thread(stream, "other", 101);
	stream_call(stream, "down", NULL, 7);
	stream->track = first;
	stream_exit(stream, "down", 0, EXIT_RETURNED);
	stream_profile(stream, plain);

	assert_int_equal(figure(stream, "down", COLUMN_CALLS), 3);
	assert_int_equal(row_of(stream, "down")->outer_calls, 2);
	assert_int_equal(figure(stream, "down", COLUMN_TOTAL), 117 + 7);
	assert_int_equal(figure(stream, "down", COLUMN_SELF), 117 + 7);
}

static void deep_recursion_keeps_the_tree_small(void **state)
{
	enum {
		DEPTH = 100000
	};
	g_autoptr(Stream) stream = stream_create();
	for (int i = 0; i < DEPTH; i++)
		stream_enter(stream, i % 2 ? "odd" : "even", i % 2 ? "even:2" : "odd:2");
	for (int i = DEPTH - 1; i >= 0; i--)
		stream_exit(stream, i % 2 ? "odd" : "even", 3, EXIT_RETURNED);
	const struct profile *profile = stream_profile(stream, plain);

	assert_in_range(profile->calls.count, 2, 300);
	assert_int_equal(figure(stream, "even", COLUMN_TOTAL), 3 * DEPTH);
	assert_int_equal(figure(stream, "odd", COLUMN_SELF), 3 * DEPTH / 2);
	assert_int_equal(edge_at(stream, "even", 2, "odd").total[COST_CALLS], DEPTH / 2);
}

static void a_tail_call_stands_under_its_caller(void **state)
{
	g_autoptr(Stream) stream = stream_create();
	stream_enter(stream, "wrapper", "main:5");
	stream_enter(stream, "work", "main:5");
	stream_sample(stream, "start;main:5;work:9;leaf");
	stream_exit(stream, "work", 10, EXIT_RETURNED);
	stream_exit(stream, "wrapper", 0, EXIT_RETURNED);
	const struct profile *profile = stream_profile(stream, plain);

	assert_int_equal(
		node_at(stream, &profile->calls, "main;wrapper;work;leaf")->self[COST_SAMPLES], 1);
	assert_int_equal(figure(stream, "wrapper", COLUMN_SAMPLES), 1);
	assert_int_equal(figure(stream, "work", COLUMN_SAMPLES), 1);
}

static void odd_ends_stay_out_of_percentiles(void **state)
{
	g_autoptr(Stream) stream = stream_create();
	static const uint64_t durations[] = { 10, 20, 5, 9000 };
	for (enum exit_kind kind = EXIT_RETURNED; kind <= EXIT_UNFINISHED; kind++) {
		stream_enter(stream, "work", NULL);
		stream_exit(stream, "work", durations[kind], kind);
	}
	stream_profile(stream, plain);

	assert_int_equal(figure(stream, "work", COLUMN_CALLS), 4);
	assert_int_equal(figure(stream, "work", COLUMN_TOTAL), 9035);
	assert_int_equal(figure(stream, "work", COLUMN_MIN), 10);
	assert_int_equal(figure(stream, "work", COLUMN_MAX), 20);
	assert_string_equal(row_of(stream, "work")->note,
			    "1 unfinished, 9.00 us so far; 1 unwound; 1 with no end seen");
}

static void a_continued_call_adds_time_but_no_call(void **state)
{
	g_autoptr(Stream) stream = stream_create();
	stream_add(stream, (struct event){ .kind = EVENT_ENTER,
					   .flags = ENTER_CONTINUED,
					   .call.function = stream_function(stream, "serve") });
	stream_exit(stream, "serve", 50, EXIT_RETURNED);
	stream_profile(stream, plain);

	assert_int_equal(figure(stream, "serve", COLUMN_CALLS), 0);
	assert_int_equal(figure(stream, "serve", COLUMN_TOTAL), 50);
	assert_int_equal(figure(stream, "serve", COLUMN_MAX), NOT_MEASURED);
}

static void noisy_probe_cost_comes_out_without_bias(void **state)
{
	g_autoptr(Stream) stream = stream_create();
	stream->overhead = 1000;
	stream_enter(stream, "parent", NULL);
	stream->now += 200000;
	for (int i = 0; i < 1000; i++) {
		stream->now += i % 2 ? 1300 : 700;
		stream_call(stream, "child", "parent:4", i % 2 ? 1400 : 600);
	}
	stream_exit(stream, "parent", 1000, EXIT_RETURNED);

	assert_int_equal(stream_profile(stream, plain)->overhead, 2001 * 1000);
	assert_int_equal(figure(stream, "child", COLUMN_TOTAL), 0);
	assert_int_equal(figure(stream, "parent", COLUMN_TOTAL), 200000);
	stream_profile(stream, (struct collector_options){ .raw = true });
	assert_int_equal(figure(stream, "child", COLUMN_TOTAL), 1000 * 1000);
	assert_int_equal(figure(stream, "parent", COLUMN_TOTAL), 200000 + 2001 * 1000);
}

static void overestimated_probe_cost_cannot_hide_a_slow_call(void **state)
{
	g_autoptr(Stream) stream = stream_create();
	stream->overhead = 1000;
	for (int i = 0; i < 10000; i++)
		stream_call(stream, "work", NULL, 500);
	stream_call(stream, "work", NULL, 1001000);
	stream_profile(stream, plain);

	assert_int_equal(figure(stream, "work", COLUMN_MAX), 999000);
}

static void samples_join_the_tree_and_change_no_time(void **state)
{
	g_autoptr(Stream) stream = stream_create();
	stream_sample(stream, "start;main:2");
	stream_enter(stream, "work", "main:5");
	stream_sample(stream, "start;main:5;work:10;+peek:7;walk:20;walk:20");
	stream_sample(stream, CUT_STACK_NAME ";walk:21");
	stream_add(stream,
		   (struct event){ .kind = EVENT_SAMPLE,
				   .flags = SAMPLE_IN_PROBE,
				   .sample = { stream_stack(stream, "work"), STREAM_PERIOD } });
	stream_exit(stream, "work", 50, EXIT_RETURNED);
	const struct profile *profile = stream_profile(stream, plain);

	assert_int_equal(figure(stream, "work", COLUMN_SELF), 50);
	assert_int_equal(figure(stream, "work", COLUMN_SELF_SAMPLES), 0);
	assert_int_equal(figure(stream, "walk", COLUMN_SAMPLES), 2);
	assert_int_equal(figure(stream, "main", COLUMN_CPU), 2 * STREAM_PERIOD);
	assert_int_equal(row_of(stream, "work")->depth, 3);
	assert_int_equal(line_at(stream, "work", 10).total[COST_SAMPLES], 1);
	assert_int_equal(line_at(stream, "walk", 20).total[COST_SAMPLES], 1);
	assert_true(node_at(stream, &profile->calls, "main;work;peek")->inlined);
	assert_int_equal(node_at(stream, &profile->calls, "main;work")->total[COST_SAMPLES], 2);
	assert_int_equal(node_at(stream, &profile->stacks, "start;main")->total[COST_SAMPLES], 2);
	assert_int_equal(profile->probe_samples, 1);
	assert_int_equal(profile->cut_samples, 1);
}

static void within_restricts_every_figure(void **state)
{
	g_autoptr(Stream) stream = stream_create();
	stream_remark(stream, REMARK_WITHIN, "request", NULL);
	stream_enter(stream, "loop", NULL);
	for (uint64_t inside = 0; inside < 2; inside++) {
		if (inside)
			stream_enter(stream, "request", NULL);
		stream_call(stream, "parse", NULL, 10);
		stream_sample(stream, "request");
		stream_wait(stream, "request", WAIT_IO, 30, 4);
		stream_allocate(stream, "request", 16 + inside * 16, 100);
	}
	stream_exit(stream, "request", 1, EXIT_RETURNED);
	stream_free(stream, "loop", 32);
	stream_exit(stream, "loop", 1, EXIT_RETURNED);
	const uint64_t *total = stream_profile(stream, plain)->total;

	assert_int_equal(total[COST_CALLS], 2);
	assert_int_equal(total[COST_TIME], 45);
	assert_int_equal(total[COST_SAMPLES], 1);
	assert_int_equal(total[COST_WAIT], 34);
	assert_int_equal(total[COST_ALLOCATED], 100);
	assert_int_equal(total[COST_LEAKED], 0);
}

static void waits_split_the_time_of_each_open_call_once(void **state)
{
	g_autoptr(Stream) stream = stream_create();
	stream_enter(stream, "outer", NULL);
	stream_wait(stream, "outer;sleep", WAIT_SLEEP, 1000, 0);
	stream_enter(stream, "inner", NULL);
	stream_enter(stream, "inner", NULL);
	stream_wait(stream, "outer;inner;inner;lock", WAIT_LOCK, 300, 20);
	stream_exit(stream, "inner", 5, EXIT_RETURNED);
	stream_exit(stream, "inner", 0, EXIT_RETURNED);
	stream_exit(stream, "outer", 2, EXIT_RETURNED);
	stream_profile(stream, plain);

	assert_int_equal(figure(stream, "outer", COLUMN_WAIT), 1320);
	assert_int_equal(figure(stream, "outer", COLUMN_RUNNING), 7);
	assert_int_equal(figure(stream, "inner", COLUMN_WAITED + WAIT_LOCK), 300);
	assert_int_equal(figure(stream, "inner", COLUMN_WAITED + WAIT_PREEMPTED), 20);
	assert_int_equal(figure(stream, "sleep", COLUMN_WAIT), 1000);
}

static void the_heap_has_a_peak_and_leaks(void **state)
{
	g_autoptr(Stream) stream = stream_create();
	stream_allocate(stream, "main:1;cache:5", 16, 100);
	stream_allocate(stream, "main:2;buffer:9", 32, 1000);
	stream_free(stream, "main:3", 32);
	stream_free(stream, "main:3", 999);
	stream_allocate(stream, "main:1;cache:5", 32, 200);
	stream_add(stream, (struct event){ .kind = EVENT_FREE, .heap = { 0, 32, 50 } });
	stream_profile(stream, plain);

	assert_int_equal(figure(stream, "main", COLUMN_ALLOCATIONS), 3);
	assert_int_equal(figure(stream, "main", COLUMN_PEAK), 1100);
	assert_int_equal(figure(stream, "cache", COLUMN_PEAK), 100);
	assert_int_equal(figure(stream, "cache", COLUMN_LEAKED), 250);
	assert_int_equal(figure(stream, "buffer", COLUMN_LEAKED), 0);
	assert_int_equal(line_at(stream, "main", 3).total[COST_FREED], 1000);
}

static void an_ended_process_leaks_but_leaves_the_peak(void **state)
{
	g_autoptr(Stream) stream = stream_create();
	stream_allocate(stream, "first", 16, 100);
	stream_free(stream, NULL, 0);
	stream_allocate(stream, "second", 16, 150);
	const uint64_t *total = stream_profile(stream, plain)->total;

	assert_int_equal(total[COST_PEAK], 150);
	assert_int_equal(total[COST_LEAKED], 250);
}

static void a_row_says_how_long_it_was_traced(void **state)
{
	g_autoptr(Stream) stream = stream_create();
	stream_call(stream, "hot", NULL, 2000000);
	stream_add(stream, (struct event){ .kind = EVENT_PROBES,
					   .flags = PROBES_OVER_BUDGET,
					   .probes.function = stream_function(stream, "hot") });
	stream->now += 8000000;
	stream_sample(stream, "hot");
	stream_profile(stream, plain);

	assert_string_equal(
		row_of(stream, "hot")->note,
		"over budget: traced for 2.00 ms of 10.0 ms, sampled ~1.00 ms of CPU in all");
}

static void series_stay_bounded_and_keep_their_highs(void **state)
{
	g_autoptr(Stream) stream = stream_create();
	for (uint64_t i = 0; i < 100000; i++) {
		stream_call(stream, "work", NULL, i == 777 ? 1000000 : i % 1000);
		stream_add(stream, (struct event){ .kind = EVENT_RESIDENT,
						   .resident.bytes = i == 777 ? 100010 : 10 });
	}
	const struct profile *profile =
		stream_profile(stream, (struct collector_options){ .timeline = true });

	uint64_t longest = 0, highest = 0;
	for (uint32_t i = 0; i < profile->timeline_count; i++)
		longest = MAX(longest, profile->timeline[i].duration);
	for (uint32_t i = 0; i < profile->resident_count; i++)
		highest = MAX(highest, profile->resident[i].bytes);
	assert_int_equal(profile->timeline_count,
			 (1000 - profile->timeline_floor) * 100 + (profile->timeline_floor > 777));
	assert_int_equal(longest, 1000000);
	assert_in_range(profile->resident_count, 512, 1024);
	assert_int_equal(highest, 100010);
	assert_int_equal(profile->resident_mean, 11);
}

static void percentiles_are_within_one_percent(void **state)
{
	for (uint64_t step = 1; step < UINT64_C(1) << 40; step *= 7) {
		struct histogram histogram = { 0 };
		for (uint64_t i = 0; i < 10000; i++)
			histogram_add(&histogram, (i * 7919 % 10000 + 1) * step);
		for (uint64_t percent = 1; percent <= 100; percent++)
			assert_in_range(histogram_percentile(&histogram, (double)percent),
					percent * 99 * step, percent * 101 * step);
		assert_int_equal(histogram_count_to(&histogram, 4095), 4095 / step);
		histogram_clear(&histogram);
	}
}

static void add_random_event(struct stream *stream, GRand *random, GPtrArray *open)
{
	static const char *const names[] = { "a", "b", "c", "d" };
	static const char *const stacks[] = { "a:1",	     "m:1;b:2",		"m:1;u:4;+v:5",
					      "m:2;a:1;a:1", "m:3;c:3;u:4;d:1", "u:4" };
	const char *stack = stacks[g_rand_int_range(random, 0, G_N_ELEMENTS(stacks))];
	uint64_t amount = g_rand_int_range(random, 1, 50);
	int choice = g_rand_int_range(random, 0, 12);
	stream->now += g_rand_int_range(random, 0, 2000);
	stream->overhead = g_rand_int_range(random, 0, 2000);
	if (choice < 4) {
		g_ptr_array_add(open, (char *)names[choice]);
		stream_enter(stream, names[choice], amount % 5 ? stack : NULL);
	} else if (choice < 8 && open->len) {
		stream_exit(stream, g_ptr_array_steal_index(open, open->len - 1), 0, amount % 3);
	} else if (choice == 8) {
		stream_wait(stream, stack, amount % WAIT_KINDS, amount, 3);
	} else if (choice == 9) {
		stream_allocate(stream, stack, amount, amount * 3);
	} else if (choice == 10) {
		stream_free(stream, stack, amount - 1);
	} else {
		stream_sample(stream, stack);
		stream_add(stream, (struct event){ .kind = EVENT_LOSS, .loss.count = amount });
	}
}

static void assert_cost_adds_up(const struct profile *profile, enum cost cost)
{
	g_autofree uint64_t *incoming = g_new0(uint64_t, profile->catalog->functions->len);
	uint64_t of_rows = 0, of_lines = 0;
	for (uint32_t i = 0; i < profile->edge_count; i++)
		incoming[profile->edges[i].callee] += profile->edges[i].total[cost];
	for (uint32_t i = 0; i < profile->line_count; i++)
		of_lines += profile->lines[i].self[cost];
	for (uint32_t i = 0; i < profile->function_count; i++) {
		const struct function_profile *row = &profile->functions[i];
		of_rows += row->self[cost];
		assert_in_range(row->total[cost], row->self[cost], profile->total[cost]);
		if (cost == COST_CALLS || (cost != COST_TIME && !row->traced))
			assert_int_equal(incoming[row->function], row->total[cost]);
	}
	assert_int_equal(of_rows, profile->total[cost]);
	assert_int_equal(of_lines, profile->total[cost]);
	assert_int_equal(profile->calls.nodes[0].total[cost], profile->total[cost]);
	assert_int_equal(profile_tree(profile, cost)->nodes[0].total[cost], profile->total[cost]);
}

static void add_outer_call(void *self, const struct call *call, const char *arguments,
			   const char *result)
{
	uint64_t *sums = self;
	assert_true(call->duration <= call->end - call->start);
	sums[0] += call->depth ? 0 : call->duration;
	sums[1] += call->depth ? 0 : call->end - call->start;
}

static void any_stream_adds_up(void **state)
{
	enum {
		THREADS = 3
	};
	for (uint32_t seed = 0; seed < 100; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autoptr(Stream) stream = stream_create();
		stream->catalog->run.features |= seed % 2 ? RUN_STACKS : 0;
		if (seed % 5 == 0)
			stream_remark(stream, REMARK_WITHIN, "b", NULL);
		GPtrArray *open[THREADS];
		for (uint32_t i = 0; i < THREADS; i++) {
			open[i] = g_ptr_array_new();
			stream_thread(stream, "worker", 101 + i);
		}
		uint32_t first = stream->track - (THREADS - 1);
		for (int i = 0; i < 1000; i++) {
			stream->track = first + g_rand_int_range(random, 0, THREADS);
			add_random_event(stream, random, open[stream->track - first]);
		}
		for (uint32_t i = 0; i < THREADS; i++) {
			stream->track = first + i;
			for (uint32_t depth = open[i]->len; depth > 0; depth--)
				stream_exit(stream, open[i]->pdata[depth - 1], 1, EXIT_UNFINISHED);
			g_ptr_array_unref(open[i]);
		}
		uint64_t sums[2] = { 0 };
		const struct profile *profile = stream_profile(
			stream, (struct collector_options){ .observer = { add_outer_call, sums } });
		for (enum cost cost = 0; cost < COSTS; cost++)
			assert_cost_adds_up(profile, cost);
		assert_int_equal(profile->total[COST_TIME], sums[0]);
		assert_int_equal(profile->total[COST_TIME] + profile->overhead, sums[1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(times_and_call_sites_are_exact),
		cmocka_unit_test(recursion_counts_once_on_each_thread),
		cmocka_unit_test(deep_recursion_keeps_the_tree_small),
		cmocka_unit_test(a_tail_call_stands_under_its_caller),
		cmocka_unit_test(odd_ends_stay_out_of_percentiles),
		cmocka_unit_test(a_continued_call_adds_time_but_no_call),
		cmocka_unit_test(noisy_probe_cost_comes_out_without_bias),
		cmocka_unit_test(overestimated_probe_cost_cannot_hide_a_slow_call),
		cmocka_unit_test(samples_join_the_tree_and_change_no_time),
		cmocka_unit_test(within_restricts_every_figure),
		cmocka_unit_test(waits_split_the_time_of_each_open_call_once),
		cmocka_unit_test(the_heap_has_a_peak_and_leaks),
		cmocka_unit_test(an_ended_process_leaks_but_leaves_the_peak),
		cmocka_unit_test(a_row_says_how_long_it_was_traced),
		cmocka_unit_test(series_stay_bounded_and_keep_their_highs),
		cmocka_unit_test(percentiles_are_within_one_percent),
		cmocka_unit_test(any_stream_adds_up),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
