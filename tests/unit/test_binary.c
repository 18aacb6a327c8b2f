/* The file under test is this program's own. */
#include "unit.h"

#include "base/system.h"
#include "binary/file_access.h"
#include "binary/perf_map.h"
#include "binary_survey.h"
#include "memory_file.h"

#include <elf.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <string.h>

static GByteArray *own_file(void)
{
	char *bytes;
	size_t size;
	assert_true(g_file_get_contents("/proc/self/exe", &bytes, &size, NULL));
	return g_byte_array_new_take((uint8_t *)bytes, size);
}

static struct binary *open_file(int fd, GError **error)
{
	return binary_open(fd, "/bin/app", file_access_invoking(), error);
}

static void functions_have_their_place_in_the_source(void **state)
{
	const uint32_t line = __LINE__ - 2;
	AUTO_CLOSE int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	g_autoptr(Binary) binary = open_file(fd, NULL);
	uint64_t address = 0, size = 0, offset = 0, back = 0;
	struct source_function function = { 0 };
	assert_true(binary_lookup(binary, __func__, &address, &size));
	assert_true(binary_function_at(binary, address + size - 1, &function));
	assert_string_equal(function.name, __func__);
	assert_true(g_str_has_suffix(function.file, __FILE__));
	assert_int_equal(function.line, line);
	assert_true(binary_offset_of(binary, address, &offset) &&
		    binary_address_of(binary, offset, &back));
	assert_int_equal(back, address);
	assert_false(binary_is_stripped(binary) || binary_is_go(binary));
}

static void stubs_are_named_after_their_targets(void **state)
{
	AUTO_CLOSE int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	g_autoptr(Binary) binary = open_file(fd, NULL);
	struct section stubs;
	struct source_function function;
	size_t bytes = 0;
	assert_true(binary_section(binary, ".plt.sec", &stubs) ||
		    binary_section(binary, ".plt", &stubs));
	for (uint64_t at = stubs.address; at < stubs.address + stubs.size; at++)
		bytes += binary_function_at(binary, at, &function) &&
			 !strcmp(function.name, "g_rand_int@plt");
	assert_in_range(bytes, 16, 24);
}

static void assert_refused(size_t offset, uint8_t value, const char *cause)
{
	g_autoptr(GByteArray) file = own_file();
	g_autoptr(GError) error = NULL;
	file->data[offset] = value;
	AUTO_CLOSE int fd = memory_file(file->data, file->len);
	assert_null(open_file(fd, &error));
	assert_true(g_str_has_prefix(error->message, "/bin/app ") && strstr(error->message, cause));
}

static void other_files_are_refused_with_the_cause(void **state)
{
	assert_refused(EI_MAG1, 'X', "not an ELF file");
	assert_refused(EI_CLASS, ELFCLASS32, "32-bit");
	assert_refused(offsetof(Elf64_Ehdr, e_machine), EM_RISCV, "another kind of machine");
	assert_refused(offsetof(Elf64_Ehdr, e_type), ET_REL, "neither an executable");
	assert_refused(offsetof(Elf64_Ehdr, e_phnum), 0, "nothing to load");
}

static void a_file_cut_while_it_is_open_reads_as_zeros(void **state)
{
	g_autoptr(GByteArray) file = own_file();
	AUTO_CLOSE int fd = memory_file(file->data, file->len);
	g_autoptr(Binary) binary = open_file(fd, NULL);
	assert_int_equal(ftruncate(fd, 0), 0);
	size_t count;
	struct source_function function;
	assert_int_equal(*binary_bytes(binary, binary_entry_point(binary), &count), 0);
	binary_symbols(binary, &count);
	assert_int_equal(count, 0);
	assert_false(binary_function_at(binary, binary_entry_point(binary) + 1000, &function));
}

static void cut_files_give_no_more_than_the_whole(void **state)
{
	g_autoptr(GByteArray) file = own_file();
	size_t whole = binary_survey(file->data, file->len);
	assert_true(whole > 50);
	for (size_t size = 0; size < file->len; size += size / 4 + 7)
		assert_true(binary_survey(file->data, size) < whole);
}

/* The headers at both ends steer all the rest, so they get their share of the damage. */
static void corrupt_files_give_consistent_answers(void **state)
{
	enum {
		ROUNDS = 60,
		HEADERS = 3000
	};
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	int readable = 0;
	for (int round = 0; round < ROUNDS; round++) {
		g_autoptr(GByteArray) file = own_file();
		int32_t size = (int32_t)file->len;
		const int32_t areas[][3] = { { 0, HEADERS, 10 },
					     { size - HEADERS, size, 30 },
					     { HEADERS, size - HEADERS, 1000 } };
		const int32_t *area = areas[round % G_N_ELEMENTS(areas)];
		for (int i = 0; i < area[2]; i++)
			file->data[g_rand_int_range(random, area[0], area[1])] =
				(uint8_t)g_rand_int(random);
		readable += binary_survey(file->data, file->len) > 0;
	}
	assert_true(readable > ROUNDS / 2);
}

static const char *jit_name(const struct perf_map *map, uint64_t address)
{
	const struct jit_code *code = perf_map_at(map, address);
	return code ? code->name : "";
}

static void append_and_update(struct perf_map *map, int fd, const char *text)
{
	assert_int_equal(write(fd, text, strlen(text)), strlen(text));
	perf_map_update(map);
}

static void a_perf_map_is_followed_as_it_grows(void **state)
{
	g_autofree char *root = g_dir_make_tmp(NULL, NULL);
	g_autofree char *path = g_build_filename(root, "tmp", "perf-7.map", NULL);
	g_autofree char *folder = g_path_get_dirname(path);
	assert_int_equal(g_mkdir(folder, 0700), 0);
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	AUTO_CLOSE int root_fd = open(root, O_PATH | O_CLOEXEC);
	struct file_access access = { root_fd, { geteuid(), getegid() } };
	assert_int_equal(write(fd, "junk\n", 5), 5);
	int64_t in_a_minute = g_get_real_time() * 1000 + 60 * (int64_t)SECOND;
	assert_null(perf_map_open(access, 7, in_a_minute));
	struct perf_map *map = perf_map_open(access, 7, 0);
	assert_int_equal(g_remove(path) + g_remove(folder) + g_remove(root), 0);

	append_and_update(map, fd, "1000 20 old one\n0x1020 0x20 kept\r\n2000 10 hal");
	assert_string_equal(jit_name(map, 0x101f), "old one");
	assert_string_equal(jit_name(map, 0x1020), "kept");
	assert_string_equal(jit_name(map, 0x2000), "");
	append_and_update(map, fd, "f written\n1010 8 new\n");
	assert_string_equal(jit_name(map, 0x2000), "half written");
	assert_string_equal(jit_name(map, 0x1010), "new");
	assert_string_equal(jit_name(map, 0x1000), "");

	assert_int_equal(lseek(fd, 0, SEEK_SET) + ftruncate(fd, 0), 0);
	g_autofree char *longer = g_strdup_printf("3000 8 rewritten\n4000 8 %0100d\n", 0);
	append_and_update(map, fd, longer);
	assert_string_equal(jit_name(map, 0x3000), "rewritten");
	perf_map_close(map);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(functions_have_their_place_in_the_source),
		cmocka_unit_test(stubs_are_named_after_their_targets),
		cmocka_unit_test(other_files_are_refused_with_the_cause),
		cmocka_unit_test(a_file_cut_while_it_is_open_reads_as_zeros),
		cmocka_unit_test(cut_files_give_no_more_than_the_whole),
		cmocka_unit_test(corrupt_files_give_consistent_answers),
		cmocka_unit_test(a_perf_map_is_followed_as_it_grows),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
