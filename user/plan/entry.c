/* Where to see a function begin. */
#include "plan/routine.h"

static bool obeys(const struct straight *straight, struct entry_rules rules)
{
	return !(straight->written & (rules.untouched | LINK_REGISTERS)) &&
	       straight->stack.sp != OFFSET_UNKNOWN && (!rules.at_top || !straight->stack.sp);
}

static bool is_exit(const struct routine *routine, const struct instruction *instruction)
{
	for (size_t i = 0; i < routine->sites->len; i++)
		if (g_array_index(routine->sites, struct site, i).address == instruction->address)
			return true;
	return false;
}

/* The first instruction from the entry on that is probed in this way, if it runs once a call. */
static bool find_probed_as(const struct routine *routine, struct entry_rules rules,
			   enum probing probing, struct site *site)
{
	struct module *module = routine->module;
	struct extent extent;
	if (!module_extent_at(module, routine->address, &extent))
		return false;
	struct code code = code_from(extent.code, routine->address);
	struct straight straight = STRAIGHT_START;
	struct instruction instruction;
	for (int i = 0; i < LONGEST_RUN && decode(module->decoder, code, &instruction); i++) {
		if (code.address >= routine->first_join || !obeys(&straight, rules) ||
		    module_untouchable(module, code.address) ||
		    (i && module_is_entered_from_outside(module, code.address)))
			break;
		/* On a return, a call would end as it begins. */
		if (i && instruction.flow == FLOW_RETURN && probing == PROBING_EMULATED)
			break;
		if (instruction.probing == probing &&
		    (!rules.at_exit || is_exit(routine, &instruction))) {
			*site = (struct site){ .binary = module->binary,
					       .address = code.address,
					       .frame_offset = -straight.stack.sp,
					       .kind = SITE_ENTRY,
					       .emulated = probing == PROBING_EMULATED };
			return true;
		}
		if ((rules.before_faults && instruction.uses_memory &&
		     instruction.base != STACK_POINTER) ||
		    !straight_pass(&straight, &instruction))
			break;
		code = code_from(code, instruction_end(&instruction));
	}
	return false;
}

bool find_entry(const struct routine *routine, struct entry_rules rules, struct site *site)
{
	if (routine->stack_check.binary)
		*site = routine->stack_check;
	return routine->stack_check.binary ||
	       find_probed_as(routine, rules, PROBING_EMULATED, site) ||
	       find_probed_as(routine, rules, PROBING_STEPPED, site);
}
