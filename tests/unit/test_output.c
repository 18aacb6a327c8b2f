#include "export/output.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

static void check_decimal(uint64_t value)
{
	char written[DECIMAL_LIMIT + 1], expected[DECIMAL_LIMIT + 1];
	*put_decimal(written, value) = '\0';
	g_snprintf(expected, sizeof expected, "%" G_GUINT64_FORMAT, value);
	assert_string_equal(written, expected);
}

static void decimals_match_printf(void **state)
{
	for (uint64_t value = 0; value < 20000; value++)
		check_decimal(value);
	for (uint64_t power = 10; power <= UINT64_MAX / 10; power *= 10)
		for (uint64_t value = power - 1; value <= power + 1; value++)
			check_decimal(value);
	for (uint64_t i = 0, value = 1; i < 100000; i++, value = value * 6364136223846793005 + 1)
		check_decimal(value >> i % 64);
	check_decimal(UINT64_MAX);
}

static void json_strings_cannot_end_a_script(void **state)
{
	g_autoptr(GString) json = g_string_new(NULL);
	append_json_string(json, "a\"\\\n</script>é");
	assert_string_equal(json->str, "\"a\\\"\\\\\\u000a\\u003c/script>é\"");
}

static void appends_cross_the_buffers_end(void **state)
{
	int fd = memfd_create("output", 0);
	g_autoptr(Output) output = output_from_fd(dup(fd), "memory");
	g_autoptr(GString) expected = g_string_new(NULL);
	for (unsigned i = 0; i < 40; i++) {
		g_autofree char *filler = g_strnfill(i * i * 200, (char)('A' + i));
		output_printf(output, "%s.", filler);
		output_uint(output, i);
		output_text(output, filler);
		g_string_append_printf(expected, "%s.%u%s", filler, i, filler);
	}
	assert_int_equal(output_size(output), expected->len);
	assert_true(output_commit(output, NULL));
	g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, FALSE, NULL);
	assert_int_equal(g_mapped_file_get_length(file), expected->len);
	assert_memory_equal(g_mapped_file_get_contents(file), expected->str, expected->len);
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(decimals_match_printf),
		cmocka_unit_test(json_strings_cannot_end_a_script),
		cmocka_unit_test(appends_cross_the_buffers_end),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
