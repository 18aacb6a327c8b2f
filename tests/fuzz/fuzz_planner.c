/* The input is machine code, cut into functions at places that its first bytes choose. */
#include "../unit/code_file.h"
#include "binary/decode.h"
#include "plan/plan.h"

#define FUNCTIONS 4

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void check_sites(struct decoder *decoder, struct code code, const GArray *sites)
{
	for (size_t i = 0; i < sites->len; i++) {
		const struct site *site = &g_array_index(sites, struct site, i);
		struct instruction instruction;
		g_assert(code_holds(code, site->address));
		g_assert(decode(decoder, code_from(code, site->address), &instruction));
		g_assert(instruction.probing != PROBING_NEVER);
		g_assert(site->result_register < RESULT_REGISTER_LIMIT);
		g_assert(site->kind != SITE_RETURN || (!site->frame_offset && !site->condition));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	if (size <= FUNCTIONS)
		return 0;
	struct code code = { bytes + FUNCTIONS, size - FUNCTIONS, CODE_ADDRESS };
	struct code_symbol symbols[FUNCTIONS] = {
		{ "f" }, { "f.cold" }, { "f.part.0" }, { "longjmp" }
	};
	for (size_t i = 0, offset = 0; i < FUNCTIONS; offset += bytes[i++]) {
		symbols[i].offset = offset;
		symbols[i].size = bytes[i];
	}
	g_autoptr(Binary) binary = code_file_open(code.bytes, code.size, symbols, FUNCTIONS);
	g_autoptr(GPtrArray) patterns = patterns_create();
	patterns_add(patterns, "*", ROLE_TRACE | ROLE_HITS, NULL);
	struct planner *planner =
		planner_create(patterns, (struct planner_options){ .entry_at_start = size & 1,
								   .no_uretprobes = size & 2,
								   .result_anywhere = size & 4 });
	struct plan *plan = planner_plan(
		planner, &(struct process_view){ &(struct loaded_object){ binary }, 1 });
	struct decoder *decoder = decoder_create();
	for (size_t i = 0; i < plan->functions->len; i++)
		check_sites(decoder, code,
			    ((struct function_plan *)plan->functions->pdata[i])->sites);
	check_sites(decoder, code, plan->stack_sites);
	decoder_destroy(decoder);
	plan_destroy(plan);
	planner_destroy(planner);
	return 0;
}
