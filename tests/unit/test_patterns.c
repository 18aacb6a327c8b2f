#include "plan/plan.h"

#include "unit.h"

static GPtrArray *parsed(const char *list)
{
	GPtrArray *patterns = patterns_create();
	assert_true(patterns_add(patterns, list, ROLE_TRACE, NULL));
	return patterns;
}

static void assert_item(const GPtrArray *patterns, size_t index, const char *alias,
			const char *object, const char *name)
{
	const struct pattern *pattern = patterns->pdata[index];
	assert_string_equal(pattern->alias ?: "", alias);
	assert_string_equal(pattern->object ?: "", object);
	assert_string_equal(pattern->name, name);
}

static void a_list_splits_only_outside_brackets_and_operators(void **state)
{
	g_autoptr(GPtrArray) patterns =
		parsed(" get = libssl : SSL_read ,map<int, int>::at,f(int, char),,V::operator<,"
		       "V::operator==,x=V::operator=,/lib/a.so:main.(*T).Get\r\npy:a.b,");
	assert_int_equal(patterns->len, 8);
	assert_item(patterns, 0, "get", "libssl", "SSL_read");
	assert_item(patterns, 1, "", "", "map<int, int>::at");
	assert_item(patterns, 2, "", "", "f(int, char)");
	assert_item(patterns, 3, "", "", "V::operator<");
	assert_item(patterns, 4, "", "", "V::operator==");
	assert_item(patterns, 5, "x", "", "V::operator=");
	assert_item(patterns, 6, "", "/lib/a.so", "main.(*T).Get");
	assert_true(((struct pattern *)patterns->pdata[7])->is_python);
}

static void an_empty_piece_is_refused(void **state)
{
	static const char *const lists[] = { "", " , ", "libc:", ":read", "=read", "a=" };
	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
		g_autoptr(GPtrArray) patterns = patterns_create();
		g_autoptr(GError) error = NULL;
		assert_false(patterns_add(patterns, lists[i], ROLE_TRACE, &error));
		assert_int_equal(error->code, ERROR_USAGE);
	}
}

static void names_match_as_people_write_them(void **state)
{
	static const struct {
		const char *pattern, *name;
		bool is_glob, matches;
	} cases[] = {
		{ "read", "read", false, true },
		{ "read", "readv", false, false },
		{ "ns::T::get", "ns::T::get(int) const", false, true },
		{ "ns::T::get(int)", "ns::T::get(int) const", false, true },
		{ "ns::T::get(long)", "ns::T::get(int)", false, false },
		{ "f(char *,int)", "f(char*, int)", false, true },
		{ "Box::get", "Box<int, Box<char> >::get<long>()", false, true },
		{ "Box<int>::get", "Box<char>::get()", false, false },
		{ "hidden", "(anonymous namespace)::hidden(int)", false, true },
		{ "V::operator*(V const&)", "V::operator*(V const&)", false, true },
		{ "V::operator()", "V::operator()(int)", false, true },
		{ "V::operator<<", "V::operator<<(int)", false, true },
		{ "operator new", "operator new(unsigned long)", false, true },
		{ "operator new", "operator new[](unsigned long)", false, false },
		{ "main.(*Server).Get", "main.(*Server).Get", false, true },
		{ "main.(*Server).Get", "main.(*WebServer).Get", false, false },
		{ "main.Map", "main.Map[go.shape.int]", false, true },
		{ "sort::merge", "sort::merge::<u8>", false, true },
		{ "main.(*Server).*", "main.(*Server).Get", true, true },
		{ "*Command", "getCommand", true, true },
		{ "*::get", "T::get(int)", true, true },
		{ "V::operator*", "V::operator+(V const&)", true, true },
		{ "?et[A-C]*", "setCommand", true, true },
		{ "[!s]et*", "setCommand", true, false },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GPtrArray) patterns = parsed(cases[i].pattern);
		const struct pattern *pattern = patterns->pdata[0];
		if (pattern->is_glob != cases[i].is_glob ||
		    pattern_matches_name(pattern, cases[i].name) != cases[i].matches)
			g_error("%s against %s", cases[i].pattern, cases[i].name);
	}
}

static void an_object_answers_to_its_short_names(void **state)
{
	g_autoptr(GPtrArray) patterns =
		parsed("libc:f,c:f,libc.so.6:f,/usr/lib/libc.so.6:f,libc*:f");
	for (size_t i = 0; i < patterns->len; i++) {
		assert_true(pattern_matches_object(patterns->pdata[i], "/usr/lib/libc.so.6"));
		assert_int_equal(pattern_matches_object(patterns->pdata[i], "/usr/lib/libcap.so.2"),
				 i == 4);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_list_splits_only_outside_brackets_and_operators),
		cmocka_unit_test(an_empty_piece_is_refused),
		cmocka_unit_test(names_match_as_people_write_them),
		cmocka_unit_test(an_object_answers_to_its_short_names),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
