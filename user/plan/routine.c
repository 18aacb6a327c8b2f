#include "plan/routine.h"

#define LONGEST_PROLOGUE 16
#define LONGEST_SPILL 64

bool site_on(const struct body *body, const struct step *step, enum site_kind kind,
	     struct site *site)
{
	*site = (struct site){
		.binary = body->module->binary,
		.address = step->instruction.address,
		.frame_offset = step->before.sp == OFFSET_UNKNOWN ? 0 : -step->before.sp,
		.kind = kind,
		.emulated = step->instruction.probing == PROBING_EMULATED,
	};
	return step->instruction.probing != PROBING_NEVER;
}

bool site_on_jump(const struct body *body, const struct step *step, enum site_kind kind,
		  struct site *site)
{
	bool probeable = site_on(body, step, kind, site);
	site->condition = step->instruction.condition;
	return probeable && (step->instruction.flow != FLOW_BRANCH || site->condition);
}

/* A jump with a prefix that the kernel refuses is seen from the instruction before it. */
static bool site_on_departure(const struct body *body, const struct step *step, enum site_kind kind,
			      struct site *site)
{
	if (site_on_jump(body, step, kind, site))
		return true;
	const struct step *before = body_step(body, step->previous);
	return step->instruction.flow != FLOW_BRANCH && before && !step->first_jumper &&
	       instruction_is_brief(&before->instruction) && before->before.sp != OFFSET_UNKNOWN &&
	       !(before->instruction.written & LINK_REGISTERS) && site_on(body, before, kind, site);
}

static void add_departure(struct routine *routine, const struct body *body, const struct step *step,
			  enum site_kind kind)
{
	struct site site;
	/* A round that is announced and does not come is harmless. */
	if (site_on_departure(body, step, kind, &site) ||
	    (kind == SITE_LOOP && site_on(body, step, kind, &site)))
		g_array_append_val(routine->sites, site);
	else
		routine->flags |= kind == SITE_LOOP ? ROUTINE_UNDECODABLE : ROUTINE_INCOMPLETE;
}

const char *call_name(const struct routine *caller, const struct call *call)
{
	if (call->import)
		return call->import->name;
	const struct symbol *symbol = binary_symbol_at(caller->module->binary, call->address);
	return symbol ? symbol->name : NULL;
}

static bool is_final(const struct body *body, const struct step *call)
{
	const struct step *next = body_step(body, call->next);
	for (int i = 0; i < 2 && next && next->instruction.flow == FLOW_NEXT; i++)
		next = body_step(body, next->next);
	return next && (next->instruction.flow == FLOW_TRAP ||
			(instruction_is_call(&next->instruction) && next->import && !next->next));
}

static void add_call(struct routine *routine, const struct body *body, const struct step *step)
{
	struct call call = { step->callee, step->import, step->flags & STEP_TAIL_CALL };
	call.is_final = !call.is_tail && is_final(body, step);
	if (!site_on_departure(body, step, SITE_RETURN, &call.jump))
		call.jump.binary = NULL;
	if (call.address || call.import)
		g_array_append_val(routine->calls, call);
	else
		routine->flags |= ROUTINE_CALLS_UNKNOWN;
}

static void summarize_step(struct routine *routine, struct body *body, const struct step *step)
{
	const struct instruction *instruction = &step->instruction;
	if (step->flags & STEP_ESCAPES) {
		routine->flags |= ROUTINE_ESCAPES | ROUTINE_TAIL_CALLS | ROUTINE_CALLS_UNKNOWN;
		if (instruction_is_call(instruction))
			routine->flags |= ROUTINE_USES_RETURN_ADDRESS;
		if (step->before.sp != OFFSET_UNKNOWN && instruction->flow != FLOW_INDIRECT_JUMP)
			add_departure(routine, body, step, SITE_ESCAPE);
	} else if (step->flags & STEP_TAIL_CALL || instruction_is_call(instruction)) {
		routine->flags |= step->flags & STEP_TAIL_CALL ? ROUTINE_TAIL_CALLS : 0;
		add_call(routine, body, step);
	}
	if (instruction->flow == FLOW_RETURN)
		routine->flags |= ROUTINE_RETURNS;
	if (instruction->operation == OPERATION_SYSTEM_CALL)
		routine->flags |= ROUTINE_CALLS_SYSTEM;
	enum stack_load load = step_stack_load(body, step);
	if (load)
		routine->flags |= ROUTINE_LOADS_STACK |
				  (load == STACK_LOAD_FOREIGN ? ROUTINE_LOADS_FOREIGN_STACK : 0);
	routine->flags |= step_frame_use(body, step);
	if ((step->first_jumper || step->flags & STEP_ENTERED) &&
	    instruction->address > body->entry)
		routine->first_join = MIN(routine->first_join, instruction->address);
}

/* The jump with which a block begins the function again after calling for more stack, or NULL. */
static const struct step *restart_after_growth(const struct body *body, const struct step *step)
{
	bool grows = false;
	for (int i = 0; step && i < LONGEST_SPILL; i++, step = body_step(body, step->next)) {
		const struct symbol *callee =
			step->instruction.flow == FLOW_CALL
				? binary_symbol_at(body->module->binary, step->instruction.target)
				: NULL;
		grows |= callee && g_str_has_prefix(callee->name, "runtime.morestack");
		if (instruction_is_jump(&step->instruction))
			return grows && step->jumps_to == 1 ? step : NULL;
	}
	return NULL;
}

static const struct step *find_stack_check(struct routine *routine, const struct body *body)
{
	const struct step *restart = NULL, *step = body_step(body, 1);
	for (int i = 0; step && i < LONGEST_PROLOGUE; i++, step = body_step(body, step->next)) {
		if (step->instruction.flow == FLOW_NEXT)
			continue;
		const struct step *found =
			restart_after_growth(body, body_step(body, step->jumps_to));
		if (!found || !site_on_jump(body, step, SITE_ENTRY, &routine->stack_check))
			break;
		routine->stack_check.condition ^= 1;
		restart = found;
	}
	return restart;
}

static void find_loops(struct routine *routine, const struct body *body)
{
	const struct step *jumper = body_step(body, body_step(body, 1)->first_jumper);
	if (jumper && binary_is_go(body->module->binary) && find_stack_check(routine, body))
		return;
	routine->stack_check = (struct site){ 0 };
	for (; jumper; jumper = body_step(body, jumper->next_jumper)) {
		routine->flags |= ROUTINE_LOOPS_TO_ENTRY;
		add_departure(routine, body, jumper, SITE_LOOP);
	}
}

static void summarize(struct routine *routine, struct body *body)
{
	routine->first_join = UINT64_MAX;
	FOR_EACH_STEP(step, body)
		summarize_step(routine, body, step);
	find_loops(routine, body);
	if (!find_exits(body, routine->sites) || body->incomplete)
		routine->flags |= ROUTINE_INCOMPLETE;
	if (body->undecodable)
		routine->flags |= ROUTINE_UNDECODABLE;
	/* Code that is shared with a neighbour may hold that one's entry. */
	for (size_t i = 1; i < body->parts->len; i++) {
		const struct symbol *symbol =
			g_array_index(body->parts, struct part, i).extent.symbol;
		if (symbol && !(symbol->flags & SYMBOL_COLD))
			routine->flags |= ROUTINE_TAIL_CALLS;
	}
	for (size_t i = 0; i < routine->sites->len; i++)
		if (!g_array_index(routine->sites, struct site, i).emulated)
			routine->flags |= ROUTINE_EXITS_STEPPED;
}

static void routine_destroy(void *data)
{
	struct routine *routine = data;
	if (!routine)
		return;
	g_array_unref(routine->sites);
	g_array_unref(routine->calls);
	g_free(routine);
}

struct routine *routine_at(struct module *module, uint64_t address)
{
	if (!module->routines)
		module->routines = g_hash_table_new_full(NULL, NULL, NULL, routine_destroy);
	void *key = GSIZE_TO_POINTER(address), *known;
	if (g_hash_table_lookup_extended(module->routines, key, NULL, &known))
		return known;
	struct routine *routine = NULL;
	g_autoptr(Body) body = body_read(module, address);
	if (body) {
		routine = g_new0(struct routine, 1);
		routine->module = module;
		routine->address = address;
		routine->sites = g_array_new(false, false, sizeof(struct site));
		routine->calls = g_array_new(false, false, sizeof(struct call));
		summarize(routine, body);
	}
	g_hash_table_insert(module->routines, key, routine);
	return routine;
}

void add_routine(GPtrArray *routines, struct module *module, uint64_t address)
{
	struct routine *routine = routine_at(module, address);
	if (routine && !g_ptr_array_find(routines, routine, NULL))
		g_ptr_array_add(routines, routine);
}

void add_routine_named_by(const struct body *body, const struct step *step, GPtrArray *routines)
{
	uint64_t address = step_address_taken(body, step);
	if (address && module_starts_function(body->module, address))
		add_routine(routines, body->module, address);
}
