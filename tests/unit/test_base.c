#include "base/id_map.h"
#include "base/text.h"

#include "unit.h"

static void printable_keeps_text_and_shows_the_rest(void **state)
{
	static const char *const cases[][2] = {
		{ "größe<T>", "größe<T>" },
		{ "a\033[31mb\n", "a\\x1b[31mb\\x0a" },
		{ "cut\xc3", "cut\\xc3" },
		{ "\xc2\x9b", "\\xc2\\x9b" },
		{ "\xe2\x80\xaeturned",
		  "\\xe2\\x80\\xaeturned" }, /* NOLINT(misc-misleading-bidirectional) */
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *printable = text_printable(cases[i][0]);
		assert_string_equal(printable, cases[i][1]);
	}
}

static void quantities_have_three_digits(void **state)
{
	assert_string_equal(text_duration(999).text, "999 ns");
	assert_string_equal(text_duration(1250).text, "1.25 us");
	assert_string_equal(text_duration(999600).text, "1.00 ms");
	assert_string_equal(text_duration(99.96e6).text, "100 ms");
	assert_string_equal(text_bytes(3.5 * 1024 * 1024).text, "3.50 MiB");
	assert_string_equal(text_count(12345).text, "12.3 k");
}

static void durations_parse_in_their_ordinary_forms(void **state)
{
	static const struct {
		const char *text;
		uint64_t nanoseconds;
	} cases[] = {
		{ "10", 10000000000 }, { "50ms", 50000000 },	 { " 1.5 S\r\n", 1500000000 },
		{ "7NS", 7 },	       { "1m30s", 90000000000 }, { "2h", 7200000000000 },
		{ "3µs", 3000 },       { ".5", 500000000 },	 { "0", 0 },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		uint64_t parsed;
		assert_true(text_parse_duration(cases[i].text, &parsed, NULL));
		assert_int_equal(parsed, cases[i].nanoseconds);
	}
}

static void other_durations_are_refused(void **state)
{
	static const char *const cases[] = { "",    "s",      "-1s",  "1e3",   "0x10",
					     "nan", "5 days", "1m30", "1.2.3", "99999999999h" };
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;
		uint64_t parsed;
		assert_false(text_parse_duration(cases[i], &parsed, &error));
		assert_int_equal(error->code, ERROR_USAGE);
	}
}

static void percentages_parse(void **state)
{
	double fraction;
	assert_true(text_parse_percent(" 12.5 % ", &fraction, NULL));
	assert_true(fraction == 0.125);
	assert_true(text_parse_percent("50", &fraction, NULL));
	assert_true(fraction == 0.5);
	assert_false(text_parse_percent("ten%", &fraction, NULL));
	assert_false(text_parse_percent("10%%", &fraction, NULL));
}

static void id_map_agrees_with_an_array(void **state)
{
	enum {
		KEYS = 500
	};
	uint32_t expected[KEYS] = { 0 };
	struct id_map map = { 0 };
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (uint32_t step = 1; step < 50000; step++) {
		uint32_t key = g_rand_int_range(random, 0, KEYS);
		assert_int_equal(id_map_get(&map, id_pair(key, key)), expected[key]);
		if (g_rand_boolean(random)) {
			*id_map_slot(&map, id_pair(key, key)) = expected[key] = step;
		} else {
			assert_int_equal(id_map_remove(&map, id_pair(key, key)), expected[key]);
			expected[key] = 0;
		}
	}
	id_map_clear(&map);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(printable_keeps_text_and_shows_the_rest),
		cmocka_unit_test(quantities_have_three_digits),
		cmocka_unit_test(durations_parse_in_their_ordinary_forms),
		cmocka_unit_test(other_durations_are_refused),
		cmocka_unit_test(percentages_parse),
		cmocka_unit_test(id_map_agrees_with_an_array),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
