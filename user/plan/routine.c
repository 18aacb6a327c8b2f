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
static bool site_on_departure(const struct body *body, const struct step *step,
			      enum site_kind kind, struct site *site)
{
	if (site_on_jump(body, step, kind, site))
		return true;
	const struct step *before = body_step(body, step->previous);
	return step->instruction.flow != FLOW_BRANCH && before && !step->first_jumper &&
	       instruction_is_brief(&before->instruction) && before->before.sp != OFFSET_UNKNOWN &&
	       site_on(body, before, kind, site);
}

static bool reserves_stack_at_run_time(const struct body *body)
{
	FOR_EACH_STEP(step, body) {
		const struct instruction *instruction = &step->instruction;
		if (instruction->operation != OPERATION_ADJUST)
			continue;
		const struct step *copy = body_last_writer(body, step, instruction->destination);
		if (instruction->destination == STACK_POINTER ||
		    (copy && copy->instruction.operation == OPERATION_COPY &&
		     copy->instruction.base == STACK_POINTER))
			return true;
	}
	return false;
}

static bool is_stack_register(const struct step *step, uint8_t number)
{
	return number == STACK_POINTER ||
	       (number == FRAME_POINTER && step->before.fp != OFFSET_UNKNOWN);
}

static bool copies_stack_pointer_to(const struct body *body, uint8_t number)
{
	FOR_EACH_STEP(step, body)
		if (step->instruction.operation == OPERATION_COPY &&
		    step->instruction.destination == number &&
		    is_stack_register(step, step->instruction.base))
			return true;
	return false;
}

/*
 * Compilers restore sp from a register or a slot of their own frame, after an array of variable
 * length or a stricter alignment. So the value is traced back as far as straight code allows.
 */
bool step_loads_stack(const struct body *body, const struct step *step)
{
	const struct instruction *instruction = &step->instruction;
	if (!(instruction->written & REGISTER_BIT(STACK_POINTER)) ||
	    instruction->operation == OPERATION_ADJUST)
		return false;
	for (int i = 0; i < LONGEST_PROLOGUE; i++) {
		instruction = &step->instruction;
		uint8_t from = instruction->operation == OPERATION_ADJUST ? instruction->destination
									  : instruction->base;
		bool popped = instruction->stack_change > 0 &&
			      instruction->destination != STACK_POINTER;
		if (popped || (instruction->operation == OPERATION_LOAD && is_stack_register(step, from)))
			return !reserves_stack_at_run_time(body);
		if (instruction->operation != OPERATION_COPY &&
		    instruction->operation != OPERATION_ADJUST)
			return true;
		if (is_stack_register(step, from))
			return instruction->indexed; /* as the unwinder does */
		step = body_last_writer(body, step, from);
		if (!step)
			return !copies_stack_pointer_to(body, from) &&
			       (REGISTER_BIT(from % 32) & ARGUMENT_REGISTERS ||
				!reserves_stack_at_run_time(body));
	}
	return true;
}

#ifdef __x86_64__
static uint32_t frame_use(const struct body *body, const struct step *step)
{
	const struct instruction *instruction = &step->instruction;
	int32_t place = stack_operand(step->before, instruction);
	bool names_place = instruction->uses_memory || (instruction->operation == OPERATION_COPY &&
							instruction->destination != STACK_POINTER);
	/* `lock or $0,(%rsp)` is a fence, and has no use for what it reads. */
	bool is_fence = instruction->probing == PROBING_NEVER && !instruction->written;
	if ((names_place && !is_fence && place >= 0 && place < RETURN_ADDRESS_SIZE) ||
	    step->before.sp > 0)
		return ROUTINE_USES_RETURN_ADDRESS;
	if (step->before.fp != -8)
		return 0;
	/* The chain of frame pointers leads to every return address on the stack. */
	bool takes_chain = names_place && place == -8 && instruction->base == FRAME_POINTER &&
			   !instruction->indexed && instruction->operation != OPERATION_STORE &&
			   instruction->destination != FRAME_POINTER;
	bool stores_chain =
		instruction->operation == OPERATION_STORE && instruction->source == FRAME_POINTER;
	return takes_chain || stores_chain ? ROUTINE_WALKS_FRAMES | ROUTINE_USES_RETURN_ADDRESS : 0;
}
#else
static uint32_t frame_use(const struct body *body, const struct step *step)
{
	const struct instruction *instruction = &step->instruction;
	bool in_frame = is_stack_register(step, instruction->base);
	bool is_copy = instruction->operation == OPERATION_COPY;
	if (instruction->operation == OPERATION_STORE && !in_frame &&
	    instruction->source == LINK_REGISTER)
		return ROUTINE_USES_RETURN_ADDRESS;
	if (is_copy && instruction->base == LINK_REGISTER)
		return ROUTINE_USES_RETURN_ADDRESS;
	if (step->before.fp == OFFSET_UNKNOWN || !in_frame ||
	    (!is_copy && instruction->operation != OPERATION_LOAD) ||
	    instruction->written & (REGISTER_BIT(FRAME_POINTER) | REGISTER_BIT(STACK_POINTER)))
		return 0;
	/* The frame pointer points at the caller's frame pointer, and the return address follows. */
	int64_t place = (int64_t)stack_operand(step->before, instruction) - step->before.fp;
	return place == 0		? ROUTINE_WALKS_FRAMES | ROUTINE_USES_RETURN_ADDRESS
	       : place == 8 && !is_copy ? ROUTINE_USES_RETURN_ADDRESS
					: 0;
}
#endif

static void add_departure(struct routine *routine, const struct body *body, const struct step *step,
			  enum site_kind kind)
{
	struct site site;
	if (site_on_departure(body, step, kind, &site))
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
	struct call call = { step_callee(step), step->import, step->flags & STEP_TAIL_CALL };
	call.is_final = !call.is_tail && is_final(body, step);
	if (!site_on_departure(body, step, SITE_RETURN, &call.jump))
		call.jump.binary = NULL;
	if (call.address || call.import)
		g_array_append_val(routine->calls, call);
	else
		routine->flags |= ROUTINE_CALLS_UNKNOWN;
}

static void summarize_step(struct routine *routine, const struct body *body,
			   const struct step *step)
{
	const struct instruction *instruction = &step->instruction;
	if (step->flags & STEP_ESCAPES) {
		routine->flags |= ROUTINE_ESCAPES | ROUTINE_TAIL_CALLS | ROUTINE_CALLS_UNKNOWN;
		if (instruction_is_call(instruction))
			routine->flags |= ROUTINE_USES_RETURN_ADDRESS;
		if (step->before.sp != OFFSET_UNKNOWN)
			add_departure(routine, body, step, SITE_ESCAPE);
	} else if (step->flags & STEP_TAIL_CALL || instruction_is_call(instruction)) {
		routine->flags |= step->flags & STEP_TAIL_CALL ? ROUTINE_TAIL_CALLS : 0;
		add_call(routine, body, step);
	}
	if (instruction->flow == FLOW_RETURN)
		routine->flags |= ROUTINE_RETURNS;
	if (instruction->operation == OPERATION_SYSTEM_CALL)
		routine->flags |= ROUTINE_CALLS_SYSTEM;
	if (step_loads_stack(body, step))
		routine->flags |= ROUTINE_LOADS_STACK;
	routine->flags |= frame_use(body, step);
	if ((step->first_jumper || step->flags & STEP_ENTERED) && instruction->address > body->entry)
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
		const struct step *found = restart_after_growth(body, body_step(body, step->jumps_to));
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

static void summarize(struct routine *routine, const struct body *body)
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
		const struct symbol *symbol = g_array_index(body->parts, struct part, i).extent.symbol;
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
