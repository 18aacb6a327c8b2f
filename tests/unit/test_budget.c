#include "record/budget.h"

#include "unit.h"

#define PERIOD 100000000
enum {
	HOT = 1,
	WARM,
	COOL,
	EXEMPT
};

#define STARVED_THREAD 1000

static uint64_t read_cpu_wait(uint32_t tid)
{
	return tid == STARVED_THREAD ? mock() : 0;
}

static int set_up(void **state)
{
	*state = budget_create(0.10, 4, read_cpu_wait);
	for (uint32_t function = HOT; function <= EXEMPT; function++)
		budget_cover(*state, function, function != EXEMPT);
	return 0;
}

static int tear_down(void **state)
{
	budget_destroy(*state);
	return 0;
}

static void assert_taken_out(struct budget *budget, const uint32_t *functions, size_t count)
{
	g_autoptr(GArray) over = budget_review(budget, PERIOD);
	assert_int_equal(over->len, count);
	for (size_t i = 0; i < count; i++)
		assert_int_equal(g_array_index(over, uint32_t, i), functions[i]);
}

static void the_hottest_go_until_the_rest_fit(void **state)
{
	budget_charge(*state, COOL, 7, PERIOD / 10000);
	budget_charge(*state, WARM, 7, PERIOD / 5);
	budget_charge(*state, HOT, 7, PERIOD / 2);
	assert_taken_out(*state, (uint32_t[]){ HOT, WARM }, 2);
	assert_taken_out(*state, NULL, 0);
}

static void probes_on_their_way_out_do_not_hide_the_rest(void **state)
{
	budget_charge(*state, HOT, 7, PERIOD / 2);
	assert_taken_out(*state, (uint32_t[]){ HOT }, 1);
	budget_cover(*state, HOT, false);
	budget_charge(*state, HOT, 7, PERIOD * 0.45);
	budget_charge(*state, WARM, 7, PERIOD / 40);
	assert_taken_out(*state, (uint32_t[]){ WARM }, 1);
}

static void threads_within_the_limit_do_not_add_up_to_break_it(void **state)
{
	for (uint32_t tid = 1; tid <= 4; tid++)
		budget_charge(*state, HOT, tid, PERIOD / 40);
	assert_taken_out(*state, NULL, 0);
}

static void more_threads_than_cpus_do(void **state)
{
	for (uint32_t tid = 1; tid <= 100; tid++)
		budget_charge(*state, HOT, tid, PERIOD / 50);
	assert_taken_out(*state, (uint32_t[]){ HOT }, 1);
}

static void an_exempt_function_costs_the_others_nothing(void **state)
{
	budget_charge(*state, EXEMPT, 7, PERIOD / 2);
	budget_charge(*state, COOL, 7, PERIOD / 1000);
	assert_taken_out(*state, NULL, 0);
}

static void time_spent_waiting_for_a_cpu_is_not_the_threads(void **state)
{
	will_return(read_cpu_wait, 0);
	budget_charge(*state, HOT, STARVED_THREAD, PERIOD / 40);
	assert_taken_out(*state, NULL, 0);
	will_return(read_cpu_wait, PERIOD * 0.8);
	budget_charge(*state, HOT, STARVED_THREAD, PERIOD / 40);
	assert_taken_out(*state, (uint32_t[]){ HOT }, 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_hottest_go_until_the_rest_fit),
		TEST(threads_within_the_limit_do_not_add_up_to_break_it),
		TEST(more_threads_than_cpus_do),
		TEST(probes_on_their_way_out_do_not_hide_the_rest),
		TEST(time_spent_waiting_for_a_cpu_is_not_the_threads),
		TEST(an_exempt_function_costs_the_others_nothing),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
