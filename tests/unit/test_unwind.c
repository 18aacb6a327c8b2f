/* Unwind rows against libdw's reading of the same files, and on made-up call frame instructions. */
#include "base/system.h"
#include "binary/unwind_table.h"
#include "unwind_file.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <link.h>
#include <setjmp.h>

#include <cmocka.h>

#if UNWIND_X86_64
enum {
	DWARF_BASE = 3,
	DWARF_FP = 6,
	DWARF_SP = 7,
	DWARF_RETURN = 16
};
#else
enum {
	DWARF_BASE = 19,
	DWARF_FP = 29,
	DWARF_RETURN = 30,
	DWARF_SP = 31
};
#endif

static struct unwind_rule rule_at(const GArray *rows, const struct rule_pool *pool, uint64_t offset)
{
	size_t count;
	return rule_pool_rules(pool, &count)[unwind_table_find(rows, offset)];
}

static void check_place(Dwarf_Frame *frame, int dwarf_number, const struct unwind_rule *rule,
			enum saved_register saved)
{
	Dwarf_Op memory[3], *operations;
	size_t count;
	assert_int_equal(dwarf_frame_register(frame, dwarf_number, memory, &operations, &count), 0);
	bool at_cfa = count && operations[0].atom == DW_OP_call_frame_cfa &&
		      (count == 1 || (count == 2 && operations[1].atom == DW_OP_plus_uconst));
	assert_int_equal(rule->place_kinds[saved] == PLACE_AT_CFA, at_cfa);
	if (at_cfa)
		assert_int_equal(8L * rule->places[saved],
				 count == 2 ? (int64_t)operations[1].number : 0);
}

/* Returns whether the rule was of the plain kind, which is compared in full. */
static bool check_rule(Dwarf_Frame *frame, const struct unwind_rule *rule)
{
	bool is_signal;
	int return_number = dwarf_frame_info(frame, NULL, NULL, &is_signal);
	assert_int_equal(rule->kind == RULE_SIGNAL, is_signal);
	assert_int_not_equal(rule->kind, RULE_NONE);
	Dwarf_Op *cfa;
	size_t count;
	if (is_signal || rule->kind == RULE_OUTERMOST || dwarf_frame_cfa(frame, &cfa, &count) ||
	    count != 1 || cfa->atom != DW_OP_bregx)
		return false;
	assert_int_equal(rule->kind, RULE_OFFSET);
	assert_int_equal(rule->offset, (int64_t)cfa->number2);
	assert_int_equal(rule->cfa_register == REGISTER_SP, cfa->number == DWARF_SP);
	assert_int_equal(rule->cfa_register == REGISTER_FP, cfa->number == DWARF_FP);
	assert_int_equal(rule->cfa_register == REGISTER_BASE, cfa->number == DWARF_BASE);
	check_place(frame, return_number, rule, SAVED_RETURN);
	check_place(frame, DWARF_FP, rule, SAVED_FP);
	check_place(frame, DWARF_BASE, rule, SAVED_BASE);
	return true;
}

/* Checks the first and last byte of each row, and returns how many were compared. */
static size_t check_file(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	g_autoptr(Binary) binary = binary_open(fd, path, (struct file_access){ .root = -1 }, NULL);
	assert_non_null(binary);
	struct rule_pool *pool = rule_pool_create();
	g_autoptr(GArray) rows = unwind_table_build(binary, pool);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(binary_elf(binary));
	size_t compared = 0;
	for (guint i = 2; i < 2 * rows->len; i++) {
		uint64_t offset = g_array_index(rows, struct unwind_row, i / 2).start - i % 2,
			 address;
		struct unwind_rule rule = rule_at(rows, pool, offset);
		Dwarf_Frame *frame;
		if (binary_address_of(binary, offset, &address) &&
		    !dwarf_cfi_addrframe(cfi, address, &frame)) {
			compared += check_rule(frame, &rule);
			free(frame);
		}
	}
	dwarf_cfi_end(cfi);
	rule_pool_destroy(pool);
	return compared;
}

static int check_loaded_file(struct dl_phdr_info *info, size_t size, void *compared)
{
	if (info->dlpi_name[0] == '/')
		*(size_t *)compared += check_file(info->dlpi_name);
	return 0;
}

static void rows_agree_with_libdw(void **state)
{
	size_t compared = check_file("/proc/self/exe");
	dl_iterate_phdr(check_loaded_file, &compared);
	assert_in_range(compared, 20000, SIZE_MAX);
}

static void append_entry(GByteArray *section, const void *head, size_t head_size, const void *tail,
			 size_t tail_size)
{
	uint32_t length = head_size + tail_size;
	g_byte_array_append(section, (const guint8 *)&length, sizeof length);
	g_byte_array_append(section, head, head_size);
	g_byte_array_append(section, tail, tail_size);
}

/* The rule at a position in a function of 16 bytes that has these instructions. */
static struct unwind_rule rule_of(uint64_t position, const uint8_t *instructions, size_t size)
{
	static const uint8_t cie[] = {
		0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, DWARF_RETURN, 1, DW_EH_PE_udata4
	};
	static const uint8_t initial[] = { DW_CFA_def_cfa, DWARF_SP, 8,
					   DW_CFA_offset | DWARF_RETURN, 1 };
	g_autoptr(GByteArray) section = g_byte_array_new();
	append_entry(section, cie, sizeof cie, initial, sizeof initial);
	uint32_t fde[] = { section->len + 4, UNWIND_FILE_CODE, 16, 0 };
	append_entry(section, fde, 3 * sizeof *fde + 1, instructions, size);

	g_autoptr(Binary) binary = unwind_file_create(section->data, section->len);
	struct rule_pool *pool = rule_pool_create();
	g_autoptr(GArray) rows = unwind_table_build(binary, pool);
	struct unwind_rule rule = rule_at(rows, pool, UNWIND_FILE_CODE + position);
	rule_pool_destroy(pool);
	return rule;
}

#define RULE_OF(position, ...)                                                                     \
	rule_of(position, (const uint8_t[]){ __VA_ARGS__ },                                        \
		sizeof((const uint8_t[]){ __VA_ARGS__ }))

static void a_rule_ends_with_its_function(void **state)
{
	assert_int_equal(RULE_OF(-1, DW_CFA_nop).kind, RULE_NONE);
	assert_int_equal(RULE_OF(15, DW_CFA_nop).kind, RULE_OFFSET);
	assert_int_equal(RULE_OF(16, DW_CFA_nop).kind, RULE_NONE);
	assert_int_equal(RULE_OF(40, DW_CFA_advance_loc | 32, DW_CFA_def_cfa_offset, 16).kind,
			 RULE_NONE);
}

static void expressions_are_recognised(void **state)
{
	struct unwind_rule rule = RULE_OF(0, DW_CFA_def_cfa_expression, 5, DW_OP_breg0 + DWARF_SP,
					  40, DW_OP_deref, DW_OP_plus_uconst, 8);
	assert_true(rule.kind == RULE_INDIRECT && rule.offset == 40 && rule.addend == 8);
	rule = RULE_OF(0, DW_CFA_expression, DWARF_BASE, 2, DW_OP_breg0 + DWARF_FP, 0x70);
	assert_true(rule.place_kinds[SAVED_BASE] == PLACE_AT_FP && rule.places[SAVED_BASE] == -2);
	rule = RULE_OF(0, DW_CFA_def_cfa_expression, 11, DW_OP_breg0 + DWARF_SP, 8, DW_OP_breg16, 0,
		       DW_OP_lit15, DW_OP_and, DW_OP_lit11, DW_OP_ge, DW_OP_lit3, DW_OP_shl,
		       DW_OP_plus);
	assert_true(rule.kind == RULE_PLT && rule.offset == 8 && rule.addend == 11);
}

static void only_an_undefined_return_address_ends_a_stack(void **state)
{
	assert_int_equal(RULE_OF(0, DW_CFA_undefined, DWARF_RETURN).kind, RULE_OUTERMOST);
	assert_int_equal(RULE_OF(0, DW_CFA_val_offset, DWARF_RETURN, 1).kind, RULE_UNUSABLE);
	assert_int_equal(RULE_OF(0, DW_CFA_offset | DWARF_RETURN, 0xff, 0xff, 0x7f).kind,
			 RULE_UNUSABLE);
}

static void what_is_not_understood_is_unusable(void **state)
{
	assert_int_equal(RULE_OF(3, DW_CFA_advance_loc | 4, DW_CFA_high_user).kind, RULE_OFFSET);
	assert_int_equal(RULE_OF(4, DW_CFA_advance_loc | 4, DW_CFA_high_user).kind, RULE_UNUSABLE);
	assert_int_equal(RULE_OF(0, DW_CFA_restore_state).kind, RULE_UNUSABLE);
	assert_int_equal(RULE_OF(0, DW_CFA_def_cfa, 99, 8).kind, RULE_UNUSABLE);
	assert_int_equal(RULE_OF(0, DW_CFA_def_cfa_expression, 1, DW_OP_lit0).kind, RULE_UNUSABLE);
	assert_int_equal(RULE_OF(0, DW_CFA_def_cfa_expression, 9, DW_OP_breg7).kind, RULE_UNUSABLE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rows_agree_with_libdw),
		cmocka_unit_test(a_rule_ends_with_its_function),
		cmocka_unit_test(expressions_are_recognised),
		cmocka_unit_test(only_an_undefined_return_address_ends_a_stack),
		cmocka_unit_test(what_is_not_understood_is_unusable),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
