/* A record that is taken alone goes the long way, so it shows what the short cut must do. */
#include "record/call_hits.h"

#include "record/pairing.h"
#include "unit.h"

enum {
	RECORDS = 200000,
	LONGEST_STRETCH = 40,
	ENTRIES = 4, /* the first kinds of probe; exits follow, and then what is rare */
	EXITS = 3,
	FRAME = 0x100,
};

static const struct action actions[] = {
	{ .kind = SITE_ENTRY, .subject = 1 },
	{ .kind = SITE_ENTRY, .subject = 2, .tail_calls = true },
	{ .kind = SITE_ENTRY, .subject = 3, .brevity = BREVITY_STRAIGHT },
	{ .kind = SITE_ENTRY, .subject = 4, .brevity = BREVITY_CERTAIN },
	{ .kind = SITE_RETURN },
	{ .kind = SITE_EXIT },
	{ .kind = SITE_EXIT, .condition = CONDITION_CODE + 2 },
	{ .kind = SITE_ENTRY, .subject = 1, .count_only = true },
	{ .kind = SITE_EXIT, .frame_offset = FRAME },
	{ .kind = SITE_UNWOUND, .frame_offset = BEYOND_EVERY_FRAME },
	{ .kind = SITE_UNWOUND },
	{ .kind = SITE_ESCAPE },
	{ .kind = SITE_LOOP },
	{ .kind = SITE_SUSPEND },
	{ .kind = SITE_RESUME },
};

struct pipeline {
	struct recording recording;
	struct image image;
	struct probe_table table;
	struct call_hits *hits;
	uint64_t highest_lost[GAP_SLOTS];
	GString *events;
};

static void write_events(void *text, const struct event *events, size_t count)
{
	for (const struct event *event = events; event < events + count; event++)
		g_string_append_printf(text, "%u %u %u %lu %u %u\n", event->kind, event->flags,
				       event->track, event->time, event->call.function,
				       event->call.overhead);
}

static struct pipeline *pipeline_create(void)
{
	struct pipeline *pipeline = g_new0(struct pipeline, 1);
	struct recording *recording = &pipeline->recording;
	static const struct record_options options;
	pipeline->events = g_string_new(NULL);
	recording->options = &options;
	recording->catalog = catalog_create();
	recording->batch_texts = g_string_chunk_new(64);
	recording->sink = (struct event_sink){ write_events, pipeline->events };
	recording->costs = (struct probe_costs){ 300, 900, 200, 100, { 20, 30 }, { 40, 50 } };
	recording->pairing = pairing_create(recording, pipeline->highest_lost);
	for (size_t slot = 0; slot < GAP_SLOTS; slot++)
		pipeline->highest_lost[slot] = 12UL * FRAME;
	probe_table_init(&pipeline->table);
	for (size_t i = 0; i < G_N_ELEMENTS(actions); i++) {
		struct probe *probe = g_malloc(sizeof *probe + sizeof *actions);
		*probe = (struct probe){ .is_return = actions[i].kind == SITE_RETURN,
					 .emulated = i % 2,
					 .action_count = 1 };
		probe->actions[0] = actions[i];
		g_ptr_array_add(pipeline->table.probes, probe);
	}
	pipeline->hits = call_hits_create(recording, &pipeline->table, NULL, NULL);
	return pipeline;
}

static char *pipeline_finish(struct pipeline *pipeline)
{
	struct recording *recording = &pipeline->recording;
	recording_flush(recording);
	g_string_append_printf(pipeline->events, "%lu %lu", pairing_calls(recording->pairing),
			       pairing_overhead(recording->pairing));
	char *events = g_string_free(pipeline->events, FALSE);
	call_hits_destroy(pipeline->hits);
	probe_table_clear(&pipeline->table);
	pairing_destroy(recording->pairing);
	catalog_destroy(recording->catalog);
	g_string_chunk_free(recording->batch_texts);
	g_free(pipeline);
	return events;
}

static bool one_in(GRand *random, int32_t times)
{
	return !g_rand_int_range(random, 0, times);
}

/* Calls mostly nest. *depth counts down from 16, as a stack grows. */
static void next_record(GRand *random, struct call_record *call, uint64_t *depth)
{
	uint32_t kind = g_rand_int_range(random, 0, G_N_ELEMENTS(actions));
	call->sp = *depth * FRAME;
	if (one_in(random, 10)) {
		call->sp += (uint64_t)g_rand_int_range(random, -1, 2) * FRAME;
	} else if (*depth == 16 || (*depth > 8 && one_in(random, 2))) {
		kind = g_rand_int_range(random, 0, ENTRIES);
		call->sp = --*depth * FRAME;
	} else {
		kind = ENTRIES + g_rand_int_range(random, 0, EXITS);
		++*depth;
	}
	call->header.site = (kind + 1) | one_in(random, 50) << CALL_PROBE_BITS;
	call->header.time += g_rand_int_range(random, -100, 1000);
	call->header.gaps += one_in(random, 300) ? 2 : 0;
	call->header.flags = g_rand_int(random) & (one_in(random, 20) ? 0xff : CALL_CPU_FLAGS);
}

static void stretches_give_the_events_of_single_records(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(3);
	struct pipeline *together = pipeline_create(), *singly = pipeline_create();
	struct call_record calls[LONGEST_STRETCH], latest = { { .time = 1000000, .tid = 7 } };
	uint64_t depths[] = { 16, 16, 16 };
	for (size_t taken = 0, count; taken < RECORDS; taken += count) {
		count = g_rand_int_range(random, 1, LONGEST_STRETCH);
		latest.goroutine = g_rand_int_range(random, 0, G_N_ELEMENTS(depths));
		bool deep = false;
		for (size_t i = 0; i < count; i++) {
			next_record(random, &latest, &depths[latest.goroutine]);
			calls[i] = latest;
			deep |= call_hits_take(singly->hits, &singly->image, &latest, 1);
		}
		assert_int_equal(call_hits_take(together->hits, &together->image, calls, count),
				 deep);
		if (one_in(random, 50)) {
			bool muted = one_in(random, 2);
			call_hits_mute(together->hits, 1, muted);
			call_hits_mute(singly->hits, 1, muted);
		}
	}
	g_autofree char *expected = pipeline_finish(singly), *events = pipeline_finish(together);
	assert_true(strlen(expected) > RECORDS);
	assert_true(!strcmp(events, expected));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stretches_give_the_events_of_single_records),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
