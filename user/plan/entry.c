#include "plan/routine.h"

/* Straight code: instructions that each run exactly once when the first of them does. */
struct straight {
	struct decoder *decoder;
	struct code rest;
	struct instruction instruction; /* the present one */
	/* Since the start and before the present instruction: */
	struct stack_state stack;
	uint32_t written;
	unsigned count;
};

static struct straight straight_begin(struct decoder *decoder, struct code code)
{
	return (struct straight){ decoder, code, .stack = { 0, OFFSET_UNKNOWN } };
}

/*
 * Moves to the next instruction, at first to the one at the start. False after a branch, a call or
 * anything slow, and after so many instructions that their time would matter. It cannot know of
 * jumps into the code from elsewhere.
 */
static bool straight_next(struct straight *straight)
{
	const struct instruction *last = &straight->instruction;
	if (straight->count++) {
		if (!instruction_is_brief(last) || straight->count > LONGEST_RUN)
			return false;
		straight->stack = stack_after(straight->stack, last);
		straight->written |= last->written;
		straight->rest = code_from(straight->rest, instruction_end(last));
	}
	return decode(straight->decoder, straight->rest, &straight->instruction);
}

/* Hand-written functions jump into each other: mempcpy skips the first line of memmove. */
static bool is_entered_from_outside(struct module *module, uint64_t address)
{
	for (const struct crossing *crossing = NULL;
	     (crossing = module_next_crossing(module, address, crossing));) {
		struct extent extent;
		if (!module_extent_at(module, crossing->from, &extent))
			continue;
		g_autoptr(Body) body = body_read(module, extent.code.address);
		const struct step *step =
			body ? body_step(body, body_step_covering(body, crossing->from)) : NULL;
		if (step && step->instruction.target == address)
			return true;
	}
	return false;
}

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
	struct straight straight =
		straight_begin(module->decoder, code_from(extent.code, routine->address));
	const struct instruction *instruction = &straight.instruction;
	while (straight_next(&straight) && instruction->address < routine->first_join &&
	       obeys(&straight, rules) && !module_untouchable(module, instruction->address)) {
		if (instruction->address != routine->address &&
		    is_entered_from_outside(module, instruction->address))
			break;
		/* On a return, a call would end as it begins. */
		if (instruction->flow == FLOW_RETURN && instruction->address != routine->address &&
		    probing == PROBING_EMULATED)
			break;
		if (instruction->probing == probing &&
		    (!rules.at_exit || is_exit(routine, instruction))) {
			*site = (struct site){ .binary = module->binary,
					       .address = instruction->address,
					       .frame_offset = -straight.stack.sp,
					       .kind = SITE_ENTRY,
					       .emulated = probing == PROBING_EMULATED };
			return true;
		}
		if (rules.before_faults && instruction->uses_memory &&
		    instruction->base != STACK_POINTER)
			break;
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
