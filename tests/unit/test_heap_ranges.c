#include "record/heap_ranges.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
	PAGES = 64
};

static void cuts_agree_with_a_table_of_pages(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(GTree) ranges = heap_ranges_create();
	uint64_t owner[PAGES] = { 0 };
	for (uint64_t block = 1; block < 2000; block++) {
		int start = g_rand_int_range(random, 0, PAGES);
		int size = g_rand_int_range(random, 1, PAGES - start + 1);
		bool maps = g_rand_boolean(random);
		uint64_t newest = maps ? block : block / 2 * 2 - 1, expected = 0, found = 0;
		for (int page = start; page < start + size; page++) {
			if (owner[page] > newest)
				continue;
			expected += owner[page];
			owner[page] = maps ? block : 0;
		}
		for (struct heap_cut cut; heap_ranges_cut(ranges, start, size, newest, &cut);)
			found += cut.block * cut.size;
		assert_int_equal(found, expected);
		if (maps)
			heap_ranges_add(ranges, start, size, block);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(cuts_agree_with_a_table_of_pages) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
