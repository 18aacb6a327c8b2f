/* Events are written as "(a" for an entry of a, and ")" with a mark for how a call ended. */
#include "record/pairing.h"

#include "unit.h"

#define TID 7
#define CALLER 0x400000

struct fixture {
	struct recording recording;
	struct image image;
	struct record record;
	uint64_t highest_lost[GAP_SLOTS];
	GString *text;
	uint64_t overhead;
	GHashTable *depths; /* by track */
};

static void write_events(void *self, const struct event *events, size_t count)
{
	struct fixture *fixture = self;
	for (const struct event *event = events; event < events + count; event++) {
		static const char *const ends[] = { [EXIT_RETURNED] = ")",
						    [EXIT_UNWOUND] = ")^",
						    [EXIT_UNKNOWN] = ")?",
						    [EXIT_UNFINISHED] = ")..." };
		gpointer track = GUINT_TO_POINTER(event->track);
		int depth = GPOINTER_TO_INT(g_hash_table_lookup(fixture->depths, track));
		depth += event->kind == EVENT_ENTER ? 1 : -1;
		assert_true(depth >= 0);
		g_hash_table_insert(fixture->depths, track, GINT_TO_POINTER(depth));
		fixture->overhead += event->call.overhead;
		if (event->kind == EVENT_EXIT)
			g_string_append(fixture->text, ends[event->flags]);
		else
			g_string_append_printf(
				fixture->text, "%s(%s", event->flags & ENTER_CONTINUED ? "+" : "",
				catalog_function(fixture->recording.catalog, event->call.function)
					->name);
	}
}

static int set_up(void **state)
{
	struct fixture *fixture = *state = g_new0(struct fixture, 1);
	fixture->text = g_string_new(NULL);
	fixture->depths = g_hash_table_new(NULL, NULL);
	fixture->record.tid = TID;
	fixture->recording.catalog = catalog_create();
	fixture->recording.batch_texts = g_string_chunk_new(64);
	fixture->recording.sink = (struct event_sink){ write_events, fixture };
	fixture->recording.pairing = pairing_create(&fixture->recording, fixture->highest_lost);
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;
	pairing_destroy(fixture->recording.pairing);
	catalog_destroy(fixture->recording.catalog);
	g_string_chunk_free(fixture->recording.batch_texts);
	g_string_free(fixture->text, TRUE);
	g_hash_table_unref(fixture->depths);
	g_free(fixture);
	return 0;
}

static struct hit at(struct fixture *fixture, uint64_t frame)
{
	fixture->record.time += 1000;
	return (struct hit){ &fixture->image, &fixture->record, frame, .before = 30, .after = 70 };
}

static uint32_t function_named(struct fixture *fixture, const char *name)
{
	return catalog_add_function(fixture->recording.catalog, (struct function){ name });
}

/* A name in capitals is that of a function with tail calls. */
static void enter_at(struct fixture *fixture, struct hit hit, const char *name)
{
	struct entry entry = { function_named(fixture, name), .return_address = CALLER,
			       .tail_calls = g_ascii_isupper(*name) };
	pairing_enter(fixture->recording.pairing, &hit, &entry);
}

static void enter(struct fixture *fixture, uint64_t frame, const char *name)
{
	enter_at(fixture, at(fixture, frame), name);
}

static void leave_at(struct fixture *fixture, struct hit hit)
{
	pairing_exit(fixture->recording.pairing, &hit, EXIT_RETURNED, NULL);
}

static void leave(struct fixture *fixture, uint64_t frame)
{
	leave_at(fixture, at(fixture, frame));
}

static void pass(struct fixture *fixture, void (*site)(struct pairing *, const struct hit *),
		 uint64_t frame)
{
	struct hit hit = at(fixture, frame);
	site(fixture->recording.pairing, &hit);
}

static void assert_events(struct fixture *fixture, const char *expected)
{
	recording_flush(&fixture->recording);
	assert_string_equal(fixture->text->str, expected);
}

static void calls_nest_and_carry_the_cost_between_their_timestamps(void **state)
{
	leave(*state, 0x9000); /* entered before the probes were in */
	enter(*state, 0x9000, "a");
	enter(*state, 0x8000, "b");
	leave(*state, 0x8000);
	leave(*state, 0x9000);
	assert_events(*state, "(a(b))");
	assert_int_equal(((struct fixture *)*state)->overhead, 5 * 100 - 70);
}

static void a_brief_call_is_all_probe_cost_unless_it_can_have_faulted(void **state)
{
	struct fixture *fixture = *state;
	static const uint64_t overheads[] = { [BREVITY_STRAIGHT] = 100, [BREVITY_CERTAIN] = 1000 };
	for (int brevity = BREVITY_STRAIGHT; brevity <= BREVITY_CERTAIN; brevity++) {
		struct hit hit = at(fixture, 0x9000);
		pairing_enter(fixture->recording.pairing, &hit,
			      &(struct entry){ function_named(fixture, "a"), .brevity = brevity });
		recording_flush(&fixture->recording);
		fixture->overhead = 0;
		leave(fixture, 0x9000);
		recording_flush(&fixture->recording);
		assert_int_equal(fixture->overhead, overheads[brevity]);
	}
}

static void a_tail_callee_ends_its_caller(void **state)
{
	enter(*state, 0x9000, "A");
	enter(*state, 0x9000, "b");
	leave(*state, 0x9000);
	assert_events(*state, "(A(b))");
}

static void a_frame_that_is_used_again_was_left(void **state)
{
	enter(*state, 0x9000, "a");
	enter(*state, 0x8000, "b");
	enter(*state, 0x9000, "c");
	assert_events(*state, "(a(b)?)?(c");
}

static void unwinding_ends_only_the_frames_below(void **state)
{
	enter(*state, 0x9000, "a");
	enter(*state, 0x8000, "b");
	pass(*state, pairing_unwound, 0x8800);
	enter(*state, 0x7000, "c");
	assert_events(*state, "(a(b)^(c");
}

static void a_loop_to_the_entry_is_no_call(void **state)
{
	enter(*state, 0x9000, "a");
	pass(*state, pairing_loop, 0x9000);
	enter(*state, 0x9000, "a");
	leave(*state, 0x9000);
	assert_events(*state, "(a)");
}

static void an_entry_probe_and_its_replacement_see_one_call(void **state)
{
	struct fixture *fixture = *state;
	for (uint64_t frame = 0x9000; frame >= 0x8000; frame -= 0x1000) {
		enter(fixture, frame, "a");
		struct hit moved = at(fixture, frame);
		pairing_enter(fixture->recording.pairing, &moved,
			      &(struct entry){ function_named(fixture, "a"), .generation = 1 });
	}
	assert_events(fixture, "(a(a");
}

static void an_escape_is_followed_only_into_a_traced_callee(void **state)
{
	enter(*state, 0x9000, "a");
	pass(*state, pairing_escape, 0x9000);
	enter(*state, 0x9000, "b");
	leave(*state, 0x9000);
	enter(*state, 0x9000, "a");
	pass(*state, pairing_escape, 0x9000);
	enter(*state, 0x8000, "c");
	assert_events(*state, "(a(b))(a)?(c");
}

static void a_signal_stack_above_the_thread_ends_nothing(void **state)
{
	enter(*state, 0x9000, "a");
	struct hit handler = at(*state, 0x20000);
	handler.on_signal_stack = true;
	enter_at(*state, handler, "b");
	leave_at(*state, handler);
	leave(*state, 0x9000);
	assert_events(*state, "(a(b))");
}

static void fibers_pair_by_stack_on_any_thread(void **state)
{
	struct fixture *fixture = *state;
	enter(fixture, 0x29000, "a");
	pass(fixture, pairing_suspend, 0x28000);
	pass(fixture, pairing_resume, 0x1f000);
	enter(fixture, 0x19000, "b");
	pass(fixture, pairing_suspend, 0x18000);
	fixture->record.tid = TID + 1;
	pass(fixture, pairing_resume, 0x28008);
	leave(fixture, 0x29000);
	pass(fixture, pairing_suspend, 0x2a000);
	pass(fixture, pairing_resume, 0x18008);
	leave(fixture, 0x19000);
	assert_events(fixture, "(a(b))");
	assert_int_equal(g_hash_table_size(fixture->depths), 2);
}

static void a_loss_spares_the_calls_above_it_and_bends_nothing(void **state)
{
	struct fixture *fixture = *state;
	enter(fixture, 0x9000, "a");
	enter(fixture, 0x8000, "b");
	fixture->record.gaps += 2;
	fixture->highest_lost[TID] = 0x8000;
	enter(fixture, 0x7000, "c");
	leave(fixture, 0x7000);
	leave(fixture, 0x8000);
	leave(fixture, 0x9000);
	assert_events(fixture, "(a(b)?([lost calls](c))?)");
}

static void open_calls_go_on_in_the_next_window(void **state)
{
	struct fixture *fixture = *state;
	enter(fixture, 0x9000, "a");
	pairing_end_window(fixture->recording.pairing, fixture->record.time);
	pairing_begin_window(fixture->recording.pairing, fixture->record.time);
	leave(fixture, 0x9000);
	assert_events(fixture, "(a)...+(a)");
}

static void calls_inside_a_forgotten_function_go_on(void **state)
{
	struct fixture *fixture = *state;
	enter(fixture, 0x9000, "a");
	enter(fixture, 0x8000, "b");
	pairing_forget_function(fixture->recording.pairing, function_named(fixture, "a"));
	leave(fixture, 0x8000);
	assert_events(fixture, "(a(b)...)?+(b)");
}

static void any_hits_give_events_that_nest(void **state)
{
	struct fixture *fixture = *state;
	void (*const sites[])(struct pairing *, const struct hit *) = {
		pairing_escape, pairing_loop, pairing_unwound, pairing_suspend, pairing_resume,
	};
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	for (int step = 0; step < 100000; step++) {
		fixture->record.tid = TID + g_rand_int_range(random, 0, 3);
		fixture->record.gaps += g_rand_int_range(random, 0, 200) ? 0 : 2;
		struct hit hit = at(fixture, 0x200 * (uint64_t)g_rand_int_range(random, 1, 20));
		fixture->highest_lost[TID] = hit.frame;
		hit.goroutine = g_rand_int_range(random, 0, 10) / 8;
		hit.token = g_rand_int_range(random, 0, 12) / 9;
		int choice = g_rand_int_range(random, -12, G_N_ELEMENTS(sites) + 1);
		if (choice < -4)
			enter_at(fixture, hit, choice % 2 ? "a" : "B");
		else if (choice < 0)
			leave_at(fixture, hit);
		else if (choice < (int)G_N_ELEMENTS(sites))
			sites[choice](fixture->recording.pairing, &hit);
		else
			pairing_thread_ended(fixture->recording.pairing, TID, fixture->record.time);
	}
	pairing_image_ended(fixture->recording.pairing, &fixture->image, fixture->record.time);
	recording_flush(&fixture->recording);
	g_autoptr(GList) depths = g_hash_table_get_values(fixture->depths);
	for (const GList *depth = depths; depth; depth = depth->next)
		assert_null(depth->data);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(calls_nest_and_carry_the_cost_between_their_timestamps),
		TEST(a_brief_call_is_all_probe_cost_unless_it_can_have_faulted),
		TEST(a_tail_callee_ends_its_caller),
		TEST(a_frame_that_is_used_again_was_left),
		TEST(unwinding_ends_only_the_frames_below),
		TEST(a_loop_to_the_entry_is_no_call),
		TEST(an_entry_probe_and_its_replacement_see_one_call),
		TEST(an_escape_is_followed_only_into_a_traced_callee),
		TEST(a_signal_stack_above_the_thread_ends_nothing),
		TEST(fibers_pair_by_stack_on_any_thread),
		TEST(a_loss_spares_the_calls_above_it_and_bends_nothing),
		TEST(open_calls_go_on_in_the_next_window),
		TEST(calls_inside_a_forgotten_function_go_on),
		TEST(any_hits_give_events_that_nest),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
