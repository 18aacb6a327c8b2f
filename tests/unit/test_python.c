#include "python/names.h"
#include "python/tables.h"

#include "unit.h"

struct expected_line {
	int32_t instruction;
	uint32_t line;
};

static void assert_lines(enum line_format format, const uint8_t *table, size_t size,
			 const struct expected_line *expected)
{
	g_autoptr(GArray) ranges = line_table_decode(format, table, size, 1);
	for (; expected->instruction >= 0; expected++) {
		size_t index = line_table_find(ranges, expected->instruction);
		assert_true(index < ranges->len);
		assert_int_equal(g_array_index(ranges, struct line_range, index).line,
				 expected->line);
	}
}

/* Each table is that of a try statement with a call 200 lines long; the lines are from `dis`. */
static void lines_of_3_9(void **state)
{
	static const uint8_t table[] = { 0, 1,	 2, 1,	 2, 127, 0,  74, 2, 128,
					 0, 183, 8, 127, 0, 75,	 12, 1,	 6, 1 };
	static const struct expected_line lines[] = { { 0, 2 },	   { 2, 3 },	{ 4, 204 },
						      { 12, 3 },   { 14, 205 }, { 26, 206 },
						      { 90, 207 }, { -1 } };
	assert_lines(LINES_LNOTAB, table, sizeof table, lines);
}

static void lines_of_3_10(void **state)
{
	static const uint8_t table[] = { 2, 1,	 2, 1,	0,  127, 2, 74, 0, 129, 6, 182,
					 0, 127, 4, 77, 12, 254, 2, 1,	4, 1,	2, 254 };
	static const struct expected_line lines[] = { { 0, 2 },	   { 1, 3 },	{ 2, 204 },
						      { 5, 3 },	   { 6, 207 },	{ 13, 205 },
						      { 14, 206 }, { 17, 205 }, { -1 } };
	assert_lines(LINES_RANGES, table, sizeof table, lines);
}

static void lines_of_3_12(void **state)
{
	static const uint8_t table[] = { 128, 0,  240, 2,   76,	 3,   5,  13, 217, 12,	13,  240,
					 82,  6,  0,   13,  14,	 243, 83, 6,  73,  3,	13,  15,
					 136, 1,  240, 88,  6,	 0,   12, 13, 128, 72,	248, 244,
					 5,   0,  12,  13,  242, 0,   1,  5,  13,  216, 8,   12,
					 216, 11, 12,  128, 72,	 240, 5,  1,  5,   13,	250 };
	static const struct expected_line lines[] = { { 0, 1 },	  { 1, 2 },    { 3, 3 },
						      { 4, 204 }, { 9, 3 },    { 10, 207 },
						      { 12, 0 },  { 20, 205 }, { 21, 206 },
						      { 27, 0 },  { -1 } };
	assert_lines(LINES_LOCATIONS, table, sizeof table, lines);
}

static void handlers_cover_their_ranges_alone(void **state)
{
	static const uint8_t table[] = { 130, 8,  12, 0,   140, 9, 25, 3, 152,
					 1,   25, 3,  193, 0,	2, 1,  0 };
	for (int32_t at = -1; at < 70; at++)
		assert_int_equal(handler_table_covers(table, sizeof table, at),
				 (at >= 2 && at < 10) || (at >= 12 && at < 21) || at == 24 ||
					 at == 64 || at == 65);
}

static void scripts_are_named_after_their_files(void **state)
{
	static const char *const cases[][3] = {
		{ "shop.db", "/srv/shop/db.py", "shop.db" },
		{ "__main__", "/srv/app.py", "app" },
		{ "__mp_main__", "app.py", "app" },
		{ "__main__", "/srv/shop/__main__.py", "shop.__main__" },
		{ "__main__", "<string>", "__main__" },
		{ "", "<template>", "<template>" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *name = python_module_name(cases[i][0], cases[i][1]);
		assert_string_equal(name, cases[i][2]);
	}
}

static bool selects(const char *pattern)
{
	return python_name_matches(pattern, strchr(pattern, '*'), "shop.db.Store.get", "shop.db");
}

static void patterns_match_at_dots(void **state)
{
	assert_true(selects("get") && selects("Store.get") && selects("db.Store.get"));
	assert_true(selects("*") && selects("shop.*") && selects("Store.*") && selects("g*"));
	assert_false(selects("et") || selects("Store") || selects("shop.get") || selects("db.*"));
}

static void qualified_names_come_from_the_source(void **state)
{
	g_auto(GStrv) lines = g_strsplit("class A(B):\n"
					 "    '''\n"
					 "def get(): in a string\n"
					 "    '''\n"
					 "    @cached(1,\n"
					 "2)  # (\n"
					 "    async def get(self, key=lambda: 0):\n"
					 "# a comment\n"
					 "        def check(): pass\n"
					 "        return [x for x in \\\n"
					 "'\\'']\n"
					 "    def put(): pass\n"
					 "f = lambda: 0\n",
					 "\n", 0);
	static const struct {
		const char *name, *qualified;
		uint32_t line;
	} cases[] = {
		{ "<module>", "<module>", 1 },
		{ "get", "A.get", 5 },
		{ "<lambda>", "A.<lambda>", 7 },
		{ "check", "A.get.<locals>.check", 9 },
		{ "<listcomp>", "A.get.<locals>.<listcomp>", 10 },
		{ "put", "A.put", 12 },
		{ "<lambda>", "<lambda>", 13 },
		{ "moved", "moved", 12 },
	};
	struct scopes *scopes = scopes_parse(lines);
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *name = scopes_qualify(scopes, cases[i].name, cases[i].line);
		assert_string_equal(name, cases[i].qualified);
	}
	scopes_destroy(scopes);
}

static void only_the_widths_of_a_str_are_read(void **state)
{
	static const uint8_t bytes[] = { 0xe9, 0, 0, 0, 0xe9, 0, 0, 0 };
	static const guint lengths[] = { 0, 10, 6, 0, 4, 0, 0, 0 };
	for (size_t width = 0; width <= PYTHON_PIECE_WIDTH; width++) {
		g_autoptr(GByteArray) text = g_byte_array_new();
		python_text_append(text, bytes, sizeof bytes, width);
		assert_int_equal(text->len, lengths[width]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lines_of_3_9),
		cmocka_unit_test(lines_of_3_10),
		cmocka_unit_test(lines_of_3_12),
		cmocka_unit_test(handlers_cover_their_ranges_alone),
		cmocka_unit_test(scripts_are_named_after_their_files),
		cmocka_unit_test(patterns_match_at_dots),
		cmocka_unit_test(only_the_widths_of_a_str_are_read),
		cmocka_unit_test(qualified_names_come_from_the_source),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
