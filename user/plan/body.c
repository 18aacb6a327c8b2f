#include "plan/walk.h"

#define MOST_PARTS 32
#define MOST_RESTARTS 24
#define LOOK_BACK 24

struct arrival {
	uint64_t address;
	struct stack_state state;
	uint32_t from; /* a step, or 0 */
	bool by_jump;
};

static const char never_return[] =
	"abort exit _exit _Exit quick_exit __stack_chk_fail __assert_fail __chk_fail "
	"__fortify_fail longjmp _longjmp siglongjmp __longjmp_chk pthread_exit err errx verr verrx "
	"__cxa_throw __cxa_rethrow __cxa_bad_cast __cxa_bad_typeid __cxa_call_unexpected "
	"__cxa_throw_bad_array_new_length _Unwind_Resume _ZSt9terminatev __libc_start_main";

struct part *body_part_at(const struct body *body, uint64_t address)
{
	for (size_t i = 0; i < body->parts->len; i++) {
		struct part *part = &g_array_index(body->parts, struct part, i);
		if (code_holds(part->extent.code, address))
			return part;
	}
	return NULL;
}

uint32_t body_step_covering(const struct body *body, uint64_t address)
{
	const struct part *part = body_part_at(body, address);
	return part ? part->steps[address - part->extent.code.address] : 0;
}

const struct step *body_last_writer(const struct body *body, const struct step *step,
				    uint8_t number)
{
	for (int i = 0; i < LOOK_BACK && number != NO_REGISTER; i++) {
		step = body_step(body, step->previous ?: step->first_jumper);
		if (!step || instruction_is_call(&step->instruction))
			break;
		if (step->instruction.written & REGISTER_BIT(number))
			return step;
	}
	return NULL;
}

uint64_t step_address_taken(const struct body *body, const struct step *step)
{
	const struct instruction *instruction = &step->instruction;
	if (instruction->flow != FLOW_NEXT || instruction->operation == OPERATION_LOAD ||
	    instruction->operation == OPERATION_PAGE)
		return 0;
	if (instruction->target || instruction->operation != OPERATION_COPY)
		return instruction->target;
	/* The page first, and then the rest. */
	const struct step *page = body_last_writer(body, step, instruction->base);
	return page && page->instruction.operation == OPERATION_PAGE
		       ? page->instruction.target + instruction->displacement
		       : 0;
}

bool body_is_compiled_go(const struct body *body)
{
	return symbol_is_compiled_go(body_part_at(body, body->entry)->extent.symbol);
}

static struct part *part_for(struct body *body, uint64_t address)
{
	struct part *known = body_part_at(body, address), part;
	if (known || body->parts->len == MOST_PARTS ||
	    !module_extent_at(body->module, address, &part.extent))
		return known;
	part.steps = g_new0(uint32_t, part.extent.code.size);
	g_array_append_val(body->parts, part);
	return body_part_at(body, address);
}

/* Where one instruction starts inside another, a breakpoint on either could damage the other. */
static void claim_bytes(struct body *body, struct part *part, uint32_t number)
{
	struct instruction *instruction = &body_step(body, number)->instruction;
	uint32_t *owners = part->steps + (instruction->address - part->extent.code.address);
	for (size_t i = 0; i < instruction->length; i++) {
		struct instruction *other =
			owners[i] ? &body_step(body, owners[i])->instruction : NULL;
		if (other)
			other->probing = instruction->probing = PROBING_NEVER;
		if (!other || other->address != instruction->address + i)
			owners[i] = number;
	}
}

static uint32_t add_step(struct body *body, struct part *part, const struct arrival *arrival)
{
	struct step step = { .before = arrival->state };
	if (!decode(body->module->decoder, code_from(part->extent.code, arrival->address),
		    &step.instruction)) {
		body->undecodable = true;
		return 0;
	}
	uint32_t number = g_array_append_val(body->steps, step)->len;
	claim_bytes(body, part, number);
	return number;
}

static void link_steps(struct body *body, const struct arrival *arrival, uint32_t number)
{
	struct step *step = body_step(body, number), *from = body_step(body, arrival->from);
	if (!from) {
		step->flags |= STEP_ENTERED;
	} else if (!arrival->by_jump) {
		from->next = number;
		if (step->previous && step->previous != arrival->from)
			step->flags |= STEP_ENTERED;
		step->previous = arrival->from;
	} else if (!from->jumps_to) {
		from->jumps_to = number;
		from->next_jumper = step->first_jumper;
		step->first_jumper = arrival->from;
	}
}

/* The call that control would have returned from, with only padding since; or NULL. */
static const struct step *call_before(const struct body *body, uint32_t number)
{
	const struct step *step = body_step(body, number);
	while (step && step->instruction.operation == OPERATION_NOP)
		step = body_step(body, step->previous);
	return step && instruction_is_call(&step->instruction) ? step : NULL;
}

static bool is_doubted(const struct walk *walk, const struct step *call)
{
	for (size_t i = 0; i < walk->doubted_calls->len; i++)
		if (g_array_index(walk->doubted_calls, uint64_t, i) == call->instruction.address)
			return true;
	return false;
}

/*
 * Two paths disagree on sp. Most often one runs on from a call that never returns; the compiler
 * knew that, and put unrelated code after it. Returns whether the step's state has changed.
 */
static bool merge(struct walk *walk, struct step *step, const struct arrival *arrival)
{
	struct stack_state old = step->before, new = arrival->state;
	if (walk->guessing)
		return false;
	if (old.sp != new.sp && old.sp != OFFSET_UNKNOWN &&new.sp != OFFSET_UNKNOWN) {
		const struct step *call = call_before(walk->body, step->previous);
		if (call && !arrival->by_jump)
			return false;
		if (call && walk->doubted_calls->len < MOST_RESTARTS && !is_doubted(walk, call)) {
			g_array_append_val(walk->doubted_calls, call->instruction.address);
			walk->must_restart = true;
			return false;
		}
	}
	step->before.sp = old.sp == new.sp ? old.sp : OFFSET_UNKNOWN;
	step->before.fp = old.fp == new.fp ? old.fp : OFFSET_UNKNOWN;
	return step->before.sp != old.sp || step->before.fp != old.fp;
}

static bool may_return(const struct step *call)
{
	const char *name = call->import ? call->import->name : NULL;
	if (name && g_str_has_prefix(name, "_ZSt") && strstr(name, "__throw_"))
		return false;
	return !is_listed(name, never_return);
}

static void enqueue(struct walk *walk, enum queue_kind kind, struct arrival arrival)
{
	g_array_append_val(walk->queues[kind].arrivals, arrival);
}

/* A loop stays in its frame; a function that gives that up and starts again calls itself. */
static bool follows_epilogue(const struct body *body, const struct step *step)
{
	for (int i = 0; step && i < LOOK_BACK; i++, step = body_step(body, step->previous))
		if (step->before.sp)
			return true;
	return false;
}

static void follow_jump(struct walk *walk, uint32_t number, struct stack_state state)
{
	struct body *body = walk->body;
	struct step *step = body_step(body, number);
	uint64_t target = step->instruction.target;
	if (target == body->entry && !state.sp && follows_epilogue(body, step)) {
		step->callee = target;
		step->flags |= STEP_TAIL_CALL;
		return;
	}
	if (!body_part_at(body, target)) {
		struct extent extent;
		step->import = module_stub_import(body->module, target);
		bool known = !step->import && module_extent_at(body->module, target, &extent);
		bool frame_is_gone = !state.sp || state.sp == OFFSET_UNKNOWN;
		if (step->import ||
		    (known && extent.code.address == target && frame_is_gone &&
		     (extent.symbol ? !(extent.symbol->flags & SYMBOL_COLD) : !state.sp))) {
			step->callee = target;
			step->flags |= STEP_TAIL_CALL;
			return;
		}
		if (!part_for(body, target)) {
			step->flags |= STEP_ESCAPES;
			return;
		}
	}
	enqueue(walk, QUEUE_JUMPS, (struct arrival){ target, state, number, true });
}

void step_read_slot(const struct body *body, struct step *step)
{
	uint64_t slot = step->instruction.indexed ? 0 : step->instruction.target;
	step->import = slot ? binary_import_at(body->module->binary, slot) : NULL;
	uint64_t own = slot && !step->import ? binary_fixed_pointer(body->module->binary, slot) : 0;
	step->callee = own && module_starts_function(body->module, own) ? own : 0;
}

/* Returns whether control comes back. */
static bool follow_call(struct walk *walk, struct step *step)
{
	struct body *body = walk->body;
	const struct instruction *call = &step->instruction;
	if (call->flow == FLOW_INDIRECT_CALL) {
		step_read_slot(body, step);
	} else if (call->target != body->entry &&
		   body_part_at(body, call->target) == body_part_at(body, call->address)) {
		/* A retpoline, or a way to get the address of the data that follows. */
		step->flags |= STEP_ESCAPES;
		return false;
	} else {
		step->callee = call->target;
		step->import = module_stub_import(body->module, call->target);
	}
	return may_return(step);
}

/* Control runs off the end: after a call that never returns, or into the next function. */
static void run_off(struct walk *walk, struct arrival *arrival)
{
	struct body *body = walk->body;
	struct step *last = body_step(body, arrival->from);
	if (call_before(body, arrival->from) || !last)
		return;
	struct code code = module_bytes(body->module, arrival->address);
	struct instruction padding;
	struct extent extent;
	while (!module_extent_at(body->module, code.address, &extent)) {
		if (!decode(body->module->decoder, code, &padding) ||
		    padding.operation != OPERATION_NOP || code.address - arrival->address > 64)
			return;
		code = code_from(code, instruction_end(&padding));
	}
	/* A compiler leaves such an end where it knows that control never gets. */
	if (!arrival->state.sp && extent.symbol && part_for(body, code.address)) {
		arrival->address = code.address;
		enqueue(walk, QUEUE_JUMPS, *arrival);
	}
}

static void run_on(struct walk *walk, struct arrival arrival)
{
	struct body *body = walk->body;
	const struct step *from = arrival.by_jump ? NULL : body_step(body, arrival.from);
	struct part *part = body_part_at(body, arrival.address);
	/* What follows a call at the very end of a part is not its continuation. */
	if (from && instruction_is_call(&from->instruction) &&
	    part != body_part_at(body, from->instruction.address))
		return;
	while (part && code_holds(part->extent.code, arrival.address)) {
		uint32_t number = part->steps[arrival.address - part->extent.code.address];
		bool seen =
			number && body_step(body, number)->instruction.address == arrival.address;
		if (!seen && !(number = add_step(body, part, &arrival)))
			return;
		link_steps(body, &arrival, number);
		struct step *step = body_step(body, number);
		if (seen && !merge(walk, step, &arrival))
			return;
		const struct instruction *instruction = &step->instruction;
		struct stack_state after = stack_after(step->before, instruction);
		if (instruction_is_jump(instruction)) {
			follow_jump(walk, number, after);
			part = body_part_at(body, arrival.address);
		}
		if (!instruction_falls_through(instruction))
			return;
		arrival = (struct arrival){ instruction_end(instruction), after, number };
		if (instruction_is_call(instruction)) {
			if (follow_call(walk, step))
				enqueue(walk,
					is_doubted(walk, step) ? QUEUE_DOUBTED : QUEUE_RETURNS,
					arrival);
			return;
		}
	}
	run_off(walk, &arrival);
}

void walk_from(struct walk *walk, uint64_t address, struct stack_state state)
{
	if (part_for(walk->body, address))
		run_on(walk, (struct arrival){ address, state });
	for (size_t kind = 0; kind < QUEUE_KINDS && !walk->must_restart; kind++) {
		struct queue *queue = &walk->queues[kind];
		if (queue->taken < queue->arrivals->len) {
			run_on(walk,
			       g_array_index(queue->arrivals, struct arrival, queue->taken++));
			kind = -1;
		}
	}
}

static struct stack_state state_in(const struct body *body, struct code_range calls)
{
	const struct step *last =
		body_step(body, body_step_covering(body, calls.address + calls.size - 1));
	return last ? last->before : (struct stack_state){ OFFSET_UNKNOWN, OFFSET_UNKNOWN };
}

/* Handlers can return by themselves. Returns how many parts have been seen to. */
static size_t walk_landing_pads(struct walk *walk, size_t first_part)
{
	struct body *body = walk->body;
	g_autoptr(GArray) pads = g_array_new(false, false, sizeof(struct landing_pad));
	for (size_t i = first_part; i < body->parts->len; i++) {
		g_array_set_size(pads, 0);
		module_landing_pads(body->module,
				    g_array_index(body->parts, struct part, i).extent.code.address,
				    pads);
		for (size_t j = 0; j < pads->len; j++) {
			const struct landing_pad *pad = &g_array_index(pads, struct landing_pad, j);
			walk_from(walk, pad->address, state_in(body, pad->calls));
		}
	}
	return body->parts->len;
}

static void protect_exclusive_sequence(struct body *body, const struct step *first)
{
	struct step *last = body_step(body, first->next);
	for (int i = 0; last && last->instruction.operation != OPERATION_EXCLUSIVE; i++)
		last = i < LOOK_BACK ? body_step(body, last->next) : NULL;
	for (struct step *step = body_step(body, first->next); last && step != last;
	     step = body_step(body, step->next))
		step->instruction.probing = PROBING_NEVER;
}

static void protect_steps(struct body *body)
{
	FOR_EACH_STEP(step, body) {
		struct instruction *instruction = &step->instruction;
		uint32_t read = instruction->uses_memory && instruction->base == NO_REGISTER
					? body_step_covering(body, instruction->target)
					: 0;
		if (read)
			body_step(body, read)->instruction.probing = PROBING_NEVER;
		if (instruction->operation == OPERATION_EXCLUSIVE)
			protect_exclusive_sequence(body, step);
		if (module_untouchable(body->module, instruction->address))
			instruction->probing = PROBING_NEVER;
	}
}

static void clear_part(void *part)
{
	g_free(((struct part *)part)->steps);
}

static void walk_body(struct walk *walk)
{
	struct body *body = walk->body;
	do {
		walk->must_restart = body->undecodable = false;
		for (size_t kind = 0; kind < QUEUE_KINDS; kind++)
			walk->queues[kind].taken = walk->queues[kind].arrivals->len;
		g_array_set_size(body->steps, 0);
		g_array_set_size(body->parts, 0);
		walk_from(walk, body->entry, (struct stack_state){ 0, OFFSET_UNKNOWN });
	} while (walk->must_restart);
	if (!body->steps->len)
		return;
	walk->guessing = true;
	size_t parts = walk_landing_pads(walk, 0);
	walk_dispatches(walk);
	walk_landing_pads(walk, parts);
	protect_steps(body);
}

struct body *body_read(struct module *module, uint64_t entry)
{
	g_autoptr(Body) body = g_new0(struct body, 1);
	body->module = module;
	body->entry = entry;
	body->steps = g_array_sized_new(false, false, sizeof(struct step), 128);
	body->parts = g_array_new(false, false, sizeof(struct part));
	g_array_set_clear_func(body->parts, clear_part);

	g_autoptr(GArray) doubted_calls = g_array_new(false, false, sizeof(uint64_t));
	struct walk walk = { body, doubted_calls };
	for (size_t kind = 0; kind < QUEUE_KINDS; kind++)
		walk.queues[kind].arrivals = g_array_new(false, false, sizeof(struct arrival));
	walk_body(&walk);
	for (size_t kind = 0; kind < QUEUE_KINDS; kind++)
		g_array_unref(walk.queues[kind].arrivals);
	return body->steps->len ? g_steal_pointer(&body) : NULL;
}

void body_destroy(struct body *body)
{
	g_array_unref(body->steps);
	g_array_unref(body->parts);
	id_map_clear(&body->habits.saved_at);
	g_free(body);
}
