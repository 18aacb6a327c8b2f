/* Where the planner puts the probes of small functions that are given as machine code. */
#include "code_file.h"
#include "plan/plan.h"

#include "unit.h"

#include <unistd.h>

struct example {
	const char *what, *code; /* in hexadecimal */
	/* KIND@OFFSET, then +FRAME_OFFSET, ?CONDITION, =RESULT_REGISTER, and ! if it is stepped */
	const char *sites;
	struct planner_options options;
};

#define EXITS                                                                                      \
	{                                                                                          \
		.no_uretprobes = true                                                              \
	}

/* A jump to the next instruction, which copies a register to sp. */
#ifdef __x86_64__
#define LOAD_STACK "eb00 4c89e4"
#else
#define LOAD_STACK "01000014 7f020091"
#endif

static const struct example examples[] = {
#ifdef __x86_64__
	{ "endbr64; push", "f30f1efa 53 5b c3", "entry@4 return@4" },
	{ "mov; test; jcc", "8b07 85c0 7402 ffc0 c3", "entry@4 return@4" },
	{ "nothing emulated", "8d4701 c3", "entry@0! return@0!" },
	{ "one step is enough", "8d4701 c3", "entry@3! exit@3!", EXITS },
	{ "arguments are wanted",
	  "31ff 53 5b c3",
	  "entry@0! return@0!",
	  { .entry_at_start = true } },
	{ "sp has moved", "4883ec18 53 ffd0 5b 4883c418 c3", "entry@4+24 exit@12!", EXITS },
	{ "a loop after the entry", "31c0 ffcf 75fc c3", "entry@0! return@0!" },
	{ "a loop to the entry", "ffcf 75fc c3", "entry@2 loop@2?5 exit@2?4" },
	{ "both ways return", "53 85ff 7402 ffc0 5b c3", "entry@3+8 exit@3+8", EXITS },
	{ "a loop ends it", "53 ffcf 75fc 5b c3", "entry@0 exit@6!", EXITS },
	{ "a switch loops back", "53 ffd0 85c0 7402 ffe1 5b c3 ebf6", "entry@0 exit@10!", EXITS },
	{ "a stepped path pays for no branch", "53 ffd0 7404 ffd0 5b c3 5b c3",
	  "entry@0 exit@10! exit@8!", EXITS },
	{ "but for the one of the entry", "53 85ff 7404 ffd0 5b c3 5b c3",
	  "entry@3+8 exit@3+8?4 exit@8!", EXITS },
	{ "a later branch is spared", "53 ffd0 7405 ffd0 90 5b c3 5b c3",
	  "entry@0 exit@3+8?4 exit@7+8", EXITS },
	{ "only the last traps are cheaper than a step",
	  "53 ffd0 7502 5bc3 7502 5bc3 7502 5bc3 7502 5bc3 7502 5bc3 5bc3",
	  "entry@0 exit@6! exit@7+8?4 exit@11+8?4 exit@15+8?4 exit@19+8", EXITS },
	{ "a long nop takes no probe", "53 ffd0 eb00 7409 ffcf 75fc 0f1f440000 5b c3",
	  "entry@0 exit@17!", EXITS },
	{ "a result is stored late",
	  "53 ffd0 7504 8903 5b c3 0f0b",
	  "entry@0 exit@8!",
	  { .entry_at_start = true, .no_uretprobes = true } },
	{ "the result is copied late",
	  "53 ffd0 7505 4c89d8 5b c3 0f0b",
	  "entry@0 exit@3+8?4=11",
	  { .entry_at_start = true, .no_uretprobes = true, .result_anywhere = true } },
	{ "the result is computed late",
	  "53 ffd0 7506 498d4308 5b c3 0f0b",
	  "entry@0 exit@10!",
	  { .entry_at_start = true, .no_uretprobes = true, .result_anywhere = true } },
	{ "a stack protector", "53 ffd0 39d8 7502 5b c3 0f0b", "entry@0 exit@5+8?4", EXITS },
	{ "the result is made late",
	  "53 ffd0 7504 ffc0 5b c3 0f0b",
	  "entry@0 exit@8!",
	  { .entry_at_start = true, .no_uretprobes = true } },
	{ "a jump through a pointer", "53 ffd0 7503 5b ff27 0f0b", "entry@0 escape@3+8?4", EXITS },
	{ "notrack is refused", "53 ffd0 5b 3eff27", "entry@0 escape@3+8!", EXITS },
	{ "lock is refused", "f0ff07 ffc0 c3", "entry@3! return@3!" },
	{ "a jump over a lock prefix", "7401 f0ff07 c3", "entry@0 return@0" },
	{ "it reads its return address", "488b0424 c3", "entry@4! exit@4!" },
	{ "it pops its return address", "5f 0f05 57 c3", "entry@0! exit@3-8" },
	{ "data that is jumped over", "eb02 c3c3 ffd0 c3", "entry@0 exit@6!", EXITS },
	{ "bytes that are no code", "53 06 c3", "entry@0" },
	{ "a system call comes first", "0f05 c3", "" },
#else
	{ "stp; blr", "fd7bbfa9 00003fd6 fd7bc1a8 c0035fd6", "entry@4+16 exit@12" },
	{ "cmp; b.eq", "1f000071 40000054 00040011 c0035fd6", "entry@4 exit@12", EXITS },
	{ "paciasp signs the return address", "3f2303d5 00000090 bf2303d5 c0035fd6",
	  "entry@0! exit@12", EXITS },
	{ "retaa is never probed", "3f2303d5 fd7bbfa9 00003fd6 fd7bc1a8 ff0b5fd6",
	  "entry@0! exit@12+16!", EXITS },
	{ "a loop by cbnz", "00040051 e0ffff35 c0035fd6", "entry@4 loop@4 exit@8" },
	{ "it reads its return address", "e0031eaa c0035fd6", "entry@0! exit@4" },
	{ "an exclusive load comes first", "017c5f88 017c0288 c2ffff35 c0035fd6", "" },
#endif
};

static struct binary *binary_of(const char *hexadecimal)
{
	g_autoptr(GByteArray) code = g_byte_array_new();
	for (const char *at = hexadecimal; *at; at += 2 + (at[2] == ' ')) {
		uint8_t byte = g_ascii_xdigit_value(at[0]) << 4 | g_ascii_xdigit_value(at[1]);
		g_byte_array_append(code, &byte, 1);
	}
	return code_file_open(code->data, code->len, &(struct code_symbol){ "f", 0, code->len }, 1);
}

static char *describe(const GArray *sites)
{
	static const char *const kinds[] = { "entry", "return", "exit", "escape", "loop" };
	GString *text = g_string_new(NULL);
	for (size_t i = 0; i < sites->len; i++) {
		const struct site *site = &g_array_index(sites, struct site, i);
		g_string_append_printf(text, "%s%s@%d", i ? " " : "", kinds[site->kind],
				       (int)(site->address - CODE_ADDRESS));
		if (site->frame_offset)
			g_string_append_printf(text, "%+d", site->frame_offset);
		if (site->condition)
			g_string_append_printf(text, "?%d", site->condition - CONDITION_CODE);
		if (site->result_register)
			g_string_append_printf(text, "=%d", site->result_register);
		g_string_append(text, site->emulated ? "" : "!");
	}
	return g_string_free(text, false);
}

static void has_its_sites(void **state)
{
	const struct example *example = *state;
	g_autoptr(Binary) binary = binary_of(example->code);
	g_autoptr(GArray) sites = plan_sites_of(binary, CODE_ADDRESS, example->options);
	g_autofree char *found = describe(sites);
	assert_string_equal(found, example->sites);
}

static void a_plan_is_its_callers_to_change(void **state)
{
	g_autoptr(Binary) binary = binary_of(examples->code);
	g_autoptr(GPtrArray) patterns = patterns_create();
	patterns_add(patterns, "f", ROLE_TRACE, NULL);
	struct planner *planner = planner_create(patterns, (struct planner_options){ 0 });
	struct process_view view = { &(struct loaded_object){ binary }, 1 };
	for (int round = 0; round < 3; round++) {
		struct plan *plan = planner_plan(planner, &view);
		assert_int_equal(plan->functions->len, 1);
		assert_int_equal(plan->replan_sites->len, 0);
		g_ptr_array_set_size(plan->functions, 0);
		g_array_append_vals(plan->replan_sites, &(struct site){ binary }, 1);
		plan_destroy(plan);
	}
	planner_destroy(planner);
}

/* Were each load of sp to look through the whole function, this would take many minutes. */
static void a_huge_function_is_planned(void **state)
{
	g_autoptr(GString) code = g_string_new(NULL);
	for (int i = 0; i < 300000; i++)
		g_string_append(code, LOAD_STACK);
	g_autoptr(Binary) binary = binary_of(code->str);
	alarm(120);
	g_autoptr(GArray) sites =
		plan_sites_of(binary, CODE_ADDRESS, (struct planner_options){ 0 });
	alarm(0);
	g_autofree char *found = describe(sites);
	assert_string_equal(found, "entry@0");
}

int main(void)
{
	struct CMUnitTest tests[2 + G_N_ELEMENTS(examples)] = {
		cmocka_unit_test(a_plan_is_its_callers_to_change),
		cmocka_unit_test(a_huge_function_is_planned),
	};
	for (size_t i = 0; i < G_N_ELEMENTS(examples); i++)
		tests[2 + i] = (struct CMUnitTest){ examples[i].what, has_its_sites,
						    .initial_state = (void *)&examples[i] };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
